#pragma once

// `flopwatch suite`: says what is to come, shows the progress, and reports.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "devices.hpp"
#include "flopwatch/cli/energy_options.hpp"
#include "flopwatch/cli/run_and_report.hpp"
#include "flopwatch/harness/print.hpp"
#include "flopwatch/suite.hpp"
#include "overview.hpp"
#include "request.hpp"

namespace flopwatch::command {

/// The file that a suite resumes from. Empty for another verb, or if the results go to a stream, which cannot
/// be read back.
inline std::string suite_file(const Request& request) {
  const std::string& path = request.flags.outputs.json;
  return request.verb != "suite" || path == "-" || detail::is_written_in_place(path) ? "" : path;
}

class SuiteJob {
 public:
  SuiteJob(const Request& request, const std::atomic<bool>& stop, Console& console)
      : request_(&request),
        stop_(&stop),
        console_(&console),
        device_(one_device(request)),
        suite_(device_, request.subjects.at(0), options()),
        cases_(suite_.cases()) {
    for (std::size_t i = 0; i < cases_.size(); ++i) numbers_[cases_[i].header.id] = i;
    finished_ = suite_.results();
    std::erase_if(finished_, [&](const Result& result) {
      return numbers_.contains(result.id) && !cases_[numbers_.at(result.id)].finished;
    });
  }
  SuiteJob(const SuiteJob&) = delete;
  SuiteJob& operator=(const SuiteJob&) = delete;
  ~SuiteJob() = default;

  int run() {
    if (request_->list) return list();
    console_->print(announcement());
    detail::Errors errors;
    const bool ran = errors.attempt([&] {
      try {
        suite_.run();
      } catch (const detail::UnwrittenJournal&) {
        console_->outputs().lose_journal();
        throw;
      }
    });
    const auto print = [&](std::span<const Result> results, detail::Errors&) {
      console_->print('\n' + device_line(device_.info(), true) + '\n' + results_table(results));
    };
    const int status = detail::finish_run(ran || started_ ? suite_.results() : std::vector<Result>{}, *stop_,
                                          std::move(errors), *console_,
                                          {.libraries = device_.info().libraries, .report = print});
    if (*stop_ && !file().empty()) console_->print("Interrupted. The same command resumes the suite.\n");
    return status;
  }

 private:
  static AnyBackend one_device(const Request& request) {
    if (request.threads.size() > 1) detail::bad_input("--threads takes one count for a suite");
    return make_devices(request).front();
  }

  [[nodiscard]] std::string file() const { return suite_file(*request_); }

  void add_result(const Result& result) {
    finished_.push_back(result);
    console_->outputs().keep(device_.info().libraries, finished_);
    console_->print(result_line(result));
  }

  SuiteOptions options() {
    const detail::RunFlags& flags = request_->flags;
    return {.quick = request_->quick,
            .file = file(),
            .dtypes = request_->dtypes,
            .only = flags.only,
            .max_seconds = flags.max_seconds,
            .seed = flags.seed,
            .roofline = !flags.no_roofline,
            .stop = stop_,
            .on_case =
                [this](const SuiteCase& one) {
                  started_ = true;
                  console_->show_case(position(one.header.id) + one.header.name);
                },
            .on_progress = [this](const Progress& progress) { console_->show_progress(progress, false); },
            .on_result = [this](const Result& result) { add_result(result); },
            .label = flags.label,
            .energy = detail::energy_from(flags.energy),
            .autotune_cache = request_->autotune_cache};
  }

  [[nodiscard]] std::string position(const std::string& id) const {
    return detail::concat('[', numbers_.at(id) + 1, '/', cases_.size(), "] ");
  }

  [[nodiscard]] std::string result_line(const Result& result) const {
    return detail::concat(position(result.id), result.dtype, ' ', detail::result_line(result), '\n');
  }

  [[nodiscard]] int list() const {
    std::vector<Result> headers;
    detail::TextTable table({"id", ">expected"});
    for (const SuiteCase& one : cases_) {
      std::string expected = one.expected_seconds ? detail::format_time_left(*one.expected_seconds) : "n/a";
      if (one.expected_seconds == 0) expected = "cannot run";
      table.add({one.header.id, one.finished ? "finished" : expected});
      headers.push_back(one.header);
    }
    console_->print(table.text() + announcement());
    console_->outputs().write_results(device_.info().libraries, headers);
    return detail::exit_status::done;
  }

  [[nodiscard]] std::string announcement() const {
    const auto finished = std::ranges::count(cases_, true, &SuiteCase::finished);
    const std::string text = detail::concat(
        "suite ", request_->subjects.at(0), request_->quick ? ", quick: " : ": ", cases_.size(),
        cases_.size() == 1 ? " case" : " cases",
        finished > 0 ? detail::concat(", ", finished, " finished in ", detail::quoted_path(file())) : "");
    if (finished == std::ssize(cases_)) return text + ". Name another file to run it afresh.\n";
    const std::optional<double> seconds = suite_.expected_seconds();
    return detail::concat(
        text,
        seconds ? "; expected to take about " + detail::format_time_left(*seconds)
                : "; how long it takes is unknown, since this backend has no roofs",
        ".\n", !request_->quick && seconds > 600 ? "--quick takes a few minutes.\n" : "",
        file().empty() ? "With --json FILE, an interrupted suite resumes from that file.\n" : "");
  }

  const Request* request_;
  const std::atomic<bool>* stop_;
  Console* console_;
  AnyBackend device_;
  Suite suite_;
  std::vector<SuiteCase> cases_;
  std::map<std::string, std::size_t> numbers_;  ///< Of the cases, by id.
  std::vector<Result> finished_;                ///< Those of the file, then those of this run.
  bool started_ = false;  ///< A suite that is refused before its first case reports nothing.
};

}  // namespace flopwatch::command
