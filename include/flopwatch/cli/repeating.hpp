#pragma once

// How the command and the ready main time their cases again: in further passes, and in fresh processes.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/bench/gate/program_results.hpp"
#include "flopwatch/bench/repeats.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/cli/console.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/cli/run_flags.hpp"
#include "flopwatch/core/autotune_cache.hpp"

namespace flopwatch::detail {

struct Repeating {
  Index passes = 1;
  double case_seconds = 0;  ///< A case gets no pass that would take it beyond this.
  Index processes = 1;      ///< This one included.
  std::vector<std::string> command_line{};
  AutotuneCache choices{};  ///< The further processes get a copy.

  [[nodiscard]] bool is_once() const { return passes == 1 && processes == 1; }
};

inline constexpr Index most_repeats = 1000;

/// Returns the folder in which a further process that writes to `output` finds the first one's kernels.
inline std::filesystem::path choices_beside(const std::string& output) {
  return std::filesystem::path(output).parent_path() / "kernels";
}

/// Returns what --repeat asks for.
inline Repeating repeating_of(const RunFlags& flags) {
  if (flags.repeat < 1 || flags.repeat > most_repeats)
    bad_input("--repeat is ", flags.repeat, "; it must be from 1 to ", most_repeats);
  if (flags.repeat > 1 && flags.once) bad_input("--once makes a single call, so it takes no --repeat");
  return {.processes = flags.repeat, .command_line = flags.command_line};
}

/// Runs the cases again, pass after pass. Each must give one result. An error ends the passes, and keeps
/// those so far.
inline std::vector<Result> with_further_passes(std::vector<Result> first, const std::vector<Case>& cases,
                                               const Repeating& repeating, const std::atomic<bool>* stop,
                                               Console& console, Errors& errors) {
  struct Budget {
    double spent = 0;
    double last = 0;
  };
  std::map<std::string, Budget> budgets;
  for (const Result& result : first) {
    if (is_whole_timing(result))
      budgets[result.id] = {sampled_seconds(result.seconds), sampled_seconds(result.seconds)};
  }
  RunsById runs(std::move(first));
  CaseRunner runner;
  const auto run_again = [&](const Case& one, Index pass) {
    const auto budget = budgets.find(one.header.id);
    if (budget == budgets.end() || budget->second.spent + budget->second.last > repeating.case_seconds)
      return;
    console.show_case(concat("pass ", pass, " of ", repeating.passes, ": ", one.header.name));
    const auto began = std::chrono::steady_clock::now();
    const std::vector<Result> again = runner.run(one);
    budget->second.last = seconds_since(began);
    budget->second.spent += budget->second.last;
    if (again.empty() || !is_whole_timing(again.front())) budgets.erase(budget);
    if (!again.empty()) runs.add(again.front());
  };
  errors.attempt([&] {
    for (Index pass = 2; pass <= repeating.passes; ++pass) {
      for (const Case& one : cases) {
        if (is_raised(stop) || runner.has_faulted()) return;
        run_again(one, pass);
      }
    }
  });
  return runs.middle_runs(true);
}

/// Runs this program's command line again in each further process. An error ends them, and keeps those so
/// far.
inline std::vector<Result> with_further_processes(std::vector<Result> own, const Repeating& repeating,
                                                  const std::atomic<bool>* stop, Console& console,
                                                  Errors& errors) {
  RunsById runs(std::move(own));
  errors.attempt([&] {
    const TemporaryFolder folder;
    const std::string json = folder.file("results.json");
    if (ChoiceStore* const store = repeating.choices.store()) store->copy_to(choices_beside(json).string());
    std::vector<std::string> words = repeating.command_line;
    // The name may be an alias, or belong to a newer build by now.
    constexpr const char* this_program = "/proc/self/exe";
    if (std::error_code error; std::filesystem::is_symlink(this_program, error)) words.front() = this_program;
    // After a "--" it would be no flag.
    words.insert(std::ranges::find(words, "--"), {"--repeat-output", json});
    for (Index process = 2; process <= repeating.processes && !is_raised(stop); ++process) {
      console.show_case(concat("process ", process, " of ", repeating.processes));
      try {
        for (Result& result : results_of_program(words, json, folder, stop).results)
          runs.add(std::move(result));
      } catch (Error& error) {
        add_context(error, concat("process ", process, " of --repeat"));
        if (!is_raised(stop)) throw;
      }
    }
  });
  std::vector<Result> results = runs.middle_runs(false);
  for (Result& result : results) {
    const Index timed = std::max<Index>(std::ssize(result.repeats), 1);
    if (is_whole_timing(result) && timed < repeating.processes) {
      result.warnings.add(WarningCode::missing_repeats,
                          concat("it was timed in only ", timed, " of the ", repeating.processes,
                                 " processes, since the others were ended, skipped it or had other work"));
    }
  }
  return results;
}

}  // namespace flopwatch::detail
