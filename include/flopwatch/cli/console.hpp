#pragma once

// Where a run's text, progress and results go.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include "flopwatch/cli/outputs.hpp"
#include "flopwatch/report/status_line.hpp"
#include "flopwatch/report/step_log.hpp"
#include "flopwatch/report/tables.hpp"
#include "flopwatch/system/all.hpp"

namespace flopwatch::detail {

class Console {
 public:
  /// Prints and writes nothing, as befits every rank but the first.
  Console() : text_(nullptr), status_(std::cerr, false) {}

  /// Throws now if a file could not be written later.
  explicit Console(const OutputPaths& paths, const OutputOptions& options = {})
      : outputs_(paths, options), text_(outputs_.uses_standard_output() ? &std::cerr : &std::cout) {}
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { status_.clear(); }

  /// Text for people. It gives way to a file on standard output.
  void print(const std::string& text) {
    status_.clear();
    if (text_ == nullptr || *text_ << text << std::flush) return;
    // With nobody left to read the text, the run goes on only for the sake of other outputs.
    if (outputs_.empty() && is_closed_pipe(1)) SignalScope::flag() = true;
  }

  void show_status(const std::string& text) { status_.show(text); }

  /// "[3/12] name", and the time left at the pace so far.
  void show_case(std::size_t number, std::size_t count, const std::string& name) {
    const auto now = std::chrono::steady_clock::now();
    if (number == 0) began_ = now;
    const double each = std::chrono::duration<double>(now - began_).count() /
                        static_cast<double>(std::max<std::size_t>(number, 1));
    label_ = count > 1 ? concat('[', number + 1, '/', count, "] ", name) : name;
    status_.show(number < 2 ? label_
                            : concat(label_, ", about ",
                                     format_time_left(each * static_cast<double>(count - number)), " left"));
  }

  /// For a caller that knows better than the pace so far how long the rest takes.
  void show_case(std::string label) {
    label_ = std::move(label);
    status_.show(label_);
  }

  /// Within the case that was shown last.
  void show_progress(const Progress& progress, bool with_step_lines) {
    if (const std::optional<std::string> line = with_step_lines ? step_log_.line(progress) : std::nullopt) {
      if (progress.done == 1) print(progress.loss ? "Step\tImg/sec\ttotal_loss\n" : "Step\tImg/sec\n");
      print(*line + '\n');
    }
    // Redrawing after each of many tiny steps would disturb them.
    const auto now = std::chrono::steady_clock::now();
    if (now - drawn_ < std::chrono::milliseconds(100) && progress.done > 0) return;
    drawn_ = now;
    status_.show(label_ + ": " + progress_text(progress));
  }

  /// The files and streams that the command line names.
  Outputs& outputs() {
    status_.clear();
    return outputs_;
  }

 private:
  Outputs outputs_;
  std::ostream* text_;
  StatusLine status_{std::cerr, is_terminal(2)};
  StepLog step_log_;
  std::string label_;
  std::chrono::steady_clock::time_point began_;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace flopwatch::detail
