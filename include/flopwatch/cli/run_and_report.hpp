#pragma once

// How every verb and the ready main run their cases and end, so that no finished case is lost.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/cli/console.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/cli/repeating.hpp"

namespace flopwatch::detail {

struct Reporting {
  Libraries libraries{};  ///< Beside those that the results name.
  std::string label{};
  const std::atomic<bool>* stop{};
  Ranks ranks{};
  std::string Result::* shown = &Result::name;  ///< What the status line calls a case.
  Repeating repeating{};
  /// Completes a result before it is kept, and again once it has been repeated. It returns false for one that
  /// is to be left out.
  std::function<bool(Result&)> complete{};
  /// Writes what only a run may leave that has neither failed nor been cut short.
  std::function<void(Errors&)> save{};
  /// Prints the results, of which there is at least one, and writes whatever else the verb has.
  std::function<void(std::span<const Result>, Errors&)> report{};
};

/// Writes and prints the results of a run, which `errors` may have cut short. Then it throws those and its
/// own, or gives the exit status. With no results, it leaves the files as they were.
inline int finish_run(std::span<const Result> results, bool interrupted, Errors errors, Console& console,
                      const Reporting& reporting) {
  const int status = exit_status_of(results, interrupted);
  if (!results.empty()) {
    const bool is_whole = !interrupted && !errors.kind() && status != exit_status::failed;
    console.outputs().write_files(reporting.libraries, results, errors);
    if (is_whole && reporting.save) reporting.save(errors);
    errors.attempt([&] { reporting.report(results, errors); });
    console.outputs().write_streams(reporting.libraries, results, errors);
  }
  errors.throw_if_any(status == exit_status::failed);
  return status;
}

inline int run_and_report(const std::vector<Case>& cases, Console& console, const Reporting& reporting) {
  std::vector<Result> results;
  const auto before = [&](std::size_t number) {
    // Here, and not after each case, so that the last is written only once.
    console.outputs().keep(reporting.libraries, results);
    console.show_case(number, cases.size(), cases[number].header.*reporting.shown);
  };
  const auto complete = [&](Result& result) {
    if (!reporting.label.empty()) result.label = reporting.label;
    return !reporting.complete || reporting.complete(result);
  };
  const auto after = [&](Result result) {
    if (complete(result)) results.push_back(std::move(result));
  };
  bool interrupted = false;
  Errors errors;
  errors.attempt([&] {
    // Several ranks heed the flag within a case, where they can agree on it.
    run_cases(cases, reporting.ranks.size() == 1 ? reporting.stop : nullptr, before, after);
    // Written first, in case another rank never answers.
    if (reporting.ranks.size() > 1) console.outputs().keep(reporting.libraries, results);
    interrupted = stop_agreed(reporting.ranks, reporting.stop);
  });
  const auto has_faulted = [](const Result& result) {
    return result.warnings.has(WarningCode::device_fault);
  };
  const Repeating& repeating = reporting.repeating;
  if (!repeating.is_once() && !interrupted && !errors.kind() && std::ranges::none_of(results, has_faulted)) {
    errors.attempt([&] { console.outputs().keep(reporting.libraries, results); });
    results = with_further_passes(std::move(results), cases, repeating, reporting.stop, console, errors);
    if (repeating.processes > 1)
      results = with_further_processes(std::move(results), repeating, reporting.stop, console, errors);
    std::ranges::for_each(results, complete);
    interrupted = is_raised(reporting.stop);
  }
  return finish_run(results, interrupted, std::move(errors), console, reporting);
}

}  // namespace flopwatch::detail
