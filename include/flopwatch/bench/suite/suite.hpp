#pragma once

// Runs a named set of benchmarks, and can take it up again after an interruption.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/bench/suite/cases.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/io/journal.hpp"
#include "flopwatch/probes/machine.hpp"

namespace flopwatch {

/// A backend that was passed by reference must outlive it.
class Suite {
 public:
  /// `name` is "cnn", "mixed", "mlp", "kernels" or "llm". Runs and writes nothing. Throws for bad options,
  /// and for a file from other settings or another device.
  Suite(const AnyBackend& device, std::string_view name, SuiteOptions options = {})
      : Suite(device, detail::suite_recipe(name), std::move(options)) {}

  /// Of any recipe. This form is internal, as its argument is.
  Suite(const AnyBackend& device, const detail::SuiteRecipe& recipe, SuiteOptions options)
      : options_(std::move(options)),
        planned_(detail::SuitePlanner(device, options_).plan(recipe)),
        journal_(options_.file, machine_of(device), detail::headers_of(planned_.cases)) {
    std::vector<detail::Case> chosen = planned_.cases;
    if (!options_.only.empty()) detail::keep_only(chosen, options_.only);
    for (std::size_t i = 0; i < planned_.cases.size(); ++i) {
      if (options_.only.empty() || planned_.cases[i].header.id == chosen.front().header.id)
        chosen_.push_back(i);
    }
  }

  /// In the order in which they run. The first call measures the device's idle power and its roofs, in about
  /// a second each.
  [[nodiscard]] std::vector<SuiteCase> cases() const {
    std::vector<SuiteCase> all;
    all.reserve(chosen_.size());
    for (const std::size_t number : chosen_) all.push_back(case_at(number));
    return all;
  }

  /// For the cases that are not finished. It is rough, and absent if the backend has no roofs.
  [[nodiscard]] std::optional<double> expected_seconds() const {
    double seconds = 0;
    for (const SuiteCase& one : cases()) {
      if (one.finished) continue;
      if (!one.expected_seconds) return std::nullopt;
      seconds += *one.expected_seconds;
    }
    return seconds;
  }

  /// Runs the cases that are not finished, until the stop flag is raised or the device has a fault. Gives all
  /// results so far. Throws Error if another run is writing the file, or at the end if the file could not be
  /// written.
  std::vector<Result> run() {
    detail::Journal::Writer file(journal_);
    std::optional<detail::TypeSpeedups> speedups;  // Of the results that this call has written.
    for (const std::size_t number : chosen_) {
      const detail::Case& one = planned_.cases[number];
      if (detail::is_raised(options_.stop) || !runner_.may_run(one.header)) break;
      if (journal_.is_finished(number)) continue;
      if (options_.on_case) options_.on_case(case_at(number));
      std::vector<Result> given = runner_.run(one);
      if (given.empty()) break;
      const bool appends = speedups && file.is_complete() && journal_.comes_last(number);
      journal_.set(number, given.front());
      if (appends) {
        speedups->add(given.front());
        file.append(given.front());
      } else {
        file.write(results_with(speedups.emplace(first_type())));
      }
      if (options_.on_result) options_.on_result(given.front());
    }
    file.require_complete();
    return results();
  }

  /// All results so far, those from the file included. They are here even if `run` has thrown.
  [[nodiscard]] std::vector<Result> results() const {
    detail::TypeSpeedups speedups(first_type());
    return results_with(speedups);
  }

 private:
  static Machine machine_of(const AnyBackend& device) {
    Machine machine = probe_machine();
    machine.libraries = device.info().libraries;
    return machine;
  }

  [[nodiscard]] SuiteCase case_at(std::size_t number) const {
    return {planned_.cases[number].header, journal_.is_finished(number), planned_.durations[number]()};
  }

  [[nodiscard]] const std::string& first_type() const { return planned_.cases.front().header.dtype; }

  [[nodiscard]] std::vector<Result> results_with(detail::TypeSpeedups& speedups) const {
    std::vector<Result> all = journal_.results();
    for (Result& result : all) speedups.add(result);
    return all;
  }

  SuiteOptions options_;
  detail::PlannedSuite planned_;
  detail::Journal journal_;
  std::vector<std::size_t> chosen_;
  detail::CaseRunner runner_;
};

}  // namespace flopwatch
