#pragma once

// One timing cannot show how far the next would differ from it. So a case is timed in several passes, each on
// fresh allocations and with the other cases in between, or in several processes.

#include <algorithm>
#include <cstddef>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/sorting.hpp"

namespace flopwatch::detail {

inline bool is_whole_timing(const Result& result) {
  return result.status == Status::ok && result.seconds.stopped != StopReason::interrupted &&
         !is_nan(result.seconds.median) && result.seconds.median > 0;
}

/// Returns the time that the samples took.
inline double sampled_seconds(const Timing& timing) {
  return std::accumulate(timing.samples.begin(), timing.samples.end(), 0.0) *
         static_cast<double>(timing.calls_per_sample);
}

/// Returns the run with the middle median, so that all of a result's figures belong together. Its `repeats`
/// are those of all. Any run that failed stands for them all, and one that was not timed whole is left out.
inline Result middle_run(const std::vector<Result>& runs, bool of_one_process) {
  const auto failed = std::ranges::find(runs, Status::failed, &Result::status);
  if (failed != runs.end()) return *failed;
  std::vector<const Result*> whole;
  for (const Result& run : runs) {
    if (is_whole_timing(run)) whole.push_back(&run);
  }
  if (whole.size() < 2) return runs.front();
  std::vector<const Result*> sorted = whole;
  sort_by(sorted, [](const Result* run) { return run->seconds.median; });
  Result middle = *sorted[(sorted.size() - 1) / 2];
  middle.preparation_seconds = runs.front().preparation_seconds;  // Only the first has searched.
  middle.repeats.assign(of_one_process ? 1 : 0, {});
  for (const Result* const run : whole) {
    if (!of_one_process) middle.repeats.emplace_back();
    for (const double pass : run->repeats.empty() ? std::vector{1.0} : run->repeats.front())
      middle.repeats.back().push_back(pass * run->seconds.median / middle.seconds.median);
  }
  return middle;
}

/// Collects the runs of each result.
class RunsById {
 public:
  explicit RunsById(std::vector<Result> first) {
    for (Result& result : first) {
      numbers_[result.id] = runs_.size();
      runs_.emplace_back().push_back(std::move(result));
    }
  }

  /// Ignores a result that the first run did not have, and a timing of other work under the same id.
  void add(Result result) {
    const auto found = numbers_.find(result.id);
    if (found == numbers_.end()) return;
    std::vector<Result>& runs = runs_[found->second];
    if (!is_whole_timing(result) || result.flops == runs.front().flops) runs.push_back(std::move(result));
  }

  /// Returns the middle run of each, in the first run's order.
  [[nodiscard]] std::vector<Result> middle_runs(bool of_one_process) const {
    std::vector<Result> results;
    results.reserve(runs_.size());
    for (const std::vector<Result>& runs : runs_) results.push_back(middle_run(runs, of_one_process));
    return results;
  }

 private:
  std::map<std::string, std::size_t> numbers_;
  std::vector<std::vector<Result>> runs_;
};

}  // namespace flopwatch::detail
