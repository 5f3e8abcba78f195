#pragma once

// Where a run's text, progress and results go.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "flopwatch/cli/run_flags.hpp"
#include "flopwatch/core/system.hpp"
#include "flopwatch/io/files.hpp"
#include "flopwatch/io/google_json.hpp"
#include "flopwatch/io/result_csv.hpp"
#include "flopwatch/io/result_json.hpp"
#include "flopwatch/io/trace_json.hpp"
#include "flopwatch/probes/machine.hpp"
#include "flopwatch/report/html.hpp"
#include "flopwatch/report/status_line.hpp"
#include "flopwatch/report/step_log.hpp"
#include "flopwatch/report/tables.hpp"

namespace flopwatch::detail {

class Console {
 public:
  /// Prints and writes nothing, as befits every rank but the first.
  Console() : text_(nullptr), status_(std::cerr, false) {}

  /// Throws now if a file could not be written later.
  explicit Console(OutputPaths paths) : paths_(std::move(paths)) {
    const auto named = paths_.named();
    for (std::size_t i = 0; i < named.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j)
        require_apart(named[i].second, named[j].first, named[j].second, named[i].first);
      if (named[i].second == "-") {
        text_ = &std::cerr;
      } else {
        require_writable(named[i].second);
      }
    }
  }
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { status_.clear(); }

  /// Text for people. It gives way to a file on standard output.
  void print(const std::string& text) {
    status_.clear();
    if (text_ != nullptr) *text_ << text << std::flush;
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
    if (const std::optional<std::string> line = with_step_lines ? step_line(progress) : std::nullopt) {
      if (progress.done == 1) print(progress.loss ? "Step\tImg/sec\ttotal_loss\n" : "Step\tImg/sec\n");
      print(*line + '\n');
    }
    // Redrawing after each of many tiny steps would disturb them.
    const auto now = std::chrono::steady_clock::now();
    if (now - drawn_ < std::chrono::milliseconds(100) && progress.done > 0) return;
    drawn_ = now;
    status_.show(label_ + ": " + progress_text(progress));
  }

  void write(const std::string& path, const std::string& text) {
    status_.clear();
    if (path == "-") {
      make_output_binary();
      std::cout << text;
    } else {
      write_file_atomically(path, text);
    }
  }

  /// In each format that was asked for. One that fails does not keep the others from being written.
  void write_results(const std::map<std::string, std::string>& libraries, std::span<const Result> results) {
    if (paths_.named().empty()) return;
    Machine machine = probe_machine();
    machine.libraries = libraries;
    for (const Result& result : results)
      machine.libraries.insert(result.libraries.begin(), result.libraries.end());
    std::exception_ptr failure;
    const auto save = [&](const std::string& path,
                          std::string (*format)(const Machine&, std::span<const Result>)) {
      try {
        if (!path.empty()) write(path, format(machine, results));
      } catch (const Error&) {
        if (!failure) failure = std::current_exception();
      }
    };
    save(paths_.json, results_json);
    save(paths_.csv, results_csv);
    save(paths_.markdown, results_markdown);
    save(paths_.google_json, results_google_json);
    save(paths_.html,
         [](const Machine& where, std::span<const Result> all) { return results_html(where, all); });
    // A run that failed or was interrupted has no profile, and leaves the file as it was.
    if (std::ranges::any_of(results, has_timeline))
      save(paths_.trace, [](const Machine&, std::span<const Result> all) { return results_trace_json(all); });
    if (failure) std::rethrow_exception(failure);
  }

 private:
  OutputPaths paths_;
  std::ostream* text_ = &std::cout;
  StatusLine status_{std::cerr, is_terminal(2)};
  std::string label_;
  std::chrono::steady_clock::time_point began_;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace flopwatch::detail
