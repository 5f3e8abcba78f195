#pragma once

// Judges two results of separate runs, as pure functions. A result's own interval does not cover what differs
// between processes and minutes, so the spread comes from its passes or processes. It is all in logarithms.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/harness/statistics.hpp"

namespace flopwatch::detail {

struct RunVerdict {
  Verdict verdict = Verdict::unsure;
  double spread = 0;         ///< The share by which unchanged runs may differ.
  std::string_view doubt{};  ///< Why it is unsure.
};

/// Returns the logarithms of the positive values, in ascending order.
inline std::vector<double> sorted_logarithms(const std::vector<double>& values) {
  std::vector<double> logarithms;
  for (const double value : values) {
    if (value > 0 && is_finite(value)) logarithms.push_back(std::log(value));
  }
  return sorted_copy(logarithms);
}

/// Returns the standard error of the median of two or more sorted values, times their number.
inline double scatter_of(const std::vector<double>& sorted) {
  const double middle = median_of_sorted(sorted);
  std::vector<double> distances = sorted;
  for (double& distance : distances) distance = std::abs(distance - middle);
  distances = sorted_copy(distances);
  // One outlier hardly moves the median of so many.
  if (sorted.size() >= 5) distances.back() = std::min(distances.back(), 3 * distances[sorted.size() - 2]);
  double squares = 0;
  for (const double distance : distances) squares += distance * distance;
  // A median scatters about 1.2 times as much as a mean. Few values may agree by chance, as in Student's t.
  const auto freedom = static_cast<double>(sorted.size() - 1);
  return 1.2 * (1 + (2 / (freedom * freedom))) * std::sqrt(squares);
}

/// Returns the standard error of the logarithm of a result's median, as an estimate of another run's.
inline double error_between_runs(const Result& result) {
  // The least that is assumed of a process, since its own passes share its memory layout and its minute.
  constexpr double of_process = 0.045;
  constexpr double of_single_pass = 0.06;

  std::vector<double> medians;
  medians.reserve(result.repeats.size());
  for (const std::vector<double>& passes : result.repeats) medians.push_back(median(passes));
  if (const std::vector<double> processes = sorted_logarithms(medians); processes.size() > 1) {
    return std::hypot(of_process, scatter_of(processes)) / static_cast<double>(processes.size());
  }

  const std::vector<double> passes =
      result.repeats.empty() ? std::vector<double>() : sorted_logarithms(result.repeats.front());
  if (passes.size() < 2) {
    const auto samples = static_cast<double>(result.seconds.samples.size());
    const double without_interval = samples > 0 ? 0.5 / samples : 0;
    return std::hypot(of_single_pass, relative_half_width(result.seconds).value_or(without_interval) / 2);
  }
  const std::size_t quartile = passes.size() / 4;
  return std::hypot(of_process, (passes[passes.size() - 1 - quartile] - passes[quartile]) / 4);
}

/// Returns the logarithms of the times of all passes, in ascending order. Empty for a result of one process.
inline std::vector<double> passes_of_all_processes(const Result& result) {
  if (result.repeats.size() < 2) return {};
  std::vector<double> seconds;
  for (const std::vector<double>& passes : result.repeats) {
    for (const double pass : passes) add_sample(seconds, pass * result.seconds.median);
  }
  return sorted_logarithms(seconds);
}

/// Interpolates between the values, of which there must be some.
inline double quantile_of_sorted(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

/// Returns the least error that is assumed of a result that waits for main memory. Other tenants of a host
/// take its bandwidth for longer than a run lasts. So one process need not show that, and what several
/// processes show does not average out over them.
inline double error_of_shared_memory(const Result& result) {
  const double bytes = result.bytes.value_or(0);
  const bool streams = result.device_cache_bytes && bytes > static_cast<double>(*result.device_cache_bytes) &&
                       result.flops.value_or(0) <= 8 * bytes;
  if (!streams || result.device_memory_bytes) return 0;
  constexpr double most = 0.17;
  const std::vector<double> passes = passes_of_all_processes(result);
  return passes.empty() ? most : std::min(most, passes.back() - passes.front());
}

/// Returns the logarithm of the ratio of the fastest passes, if each result is of one process in passes.
inline std::optional<double> change_at_best(const Result& before, const Result& after) {
  if (before.repeats.size() != 1 || after.repeats.size() != 1) return std::nullopt;
  const std::vector<double> old_passes = sorted_logarithms(before.repeats.front());
  const std::vector<double> new_passes = sorted_logarithms(after.repeats.front());
  if (old_passes.empty() || new_passes.empty()) return std::nullopt;
  return std::log(after.seconds.median / before.seconds.median) + new_passes.front() - old_passes.front();
}

/// The same for the slow passes of two results of several processes. A machine may switch between two speeds
/// for a minute at a time, as when a host moves a guest's CPUs apart. The median then jumps, but a run at the
/// higher speed mostly has some passes at the lower.
inline std::optional<double> change_at_worst(const Result& before, const Result& after) {
  const std::vector<double> old_passes = passes_of_all_processes(before);
  const std::vector<double> new_passes = passes_of_all_processes(after);
  if (old_passes.empty() || new_passes.empty()) return std::nullopt;
  return quantile_of_sorted(new_passes, 0.95) - quantile_of_sorted(old_passes, 0.95);
}

/// Returns the median of the logarithms of the ratios of a file's results, if there are enough of them to
/// tell one result's change from the machine's.
inline std::optional<double> common_change(const std::vector<double>& ratios) {
  const std::vector<double> changes = sorted_logarithms(ratios);
  return changes.size() >= 4 ? std::optional(median_of_sorted(changes)) : std::nullopt;
}

/// What a verdict needs to know of the files' other results.
struct OtherResults {
  std::size_t count = 1;  ///< With this one. They share a risk of 5% of a false alarm.
  std::optional<double> common_change{};
};

/// Both medians must be positive.
inline RunVerdict judge_between_runs(const Result& before, const Result& after, double threshold,
                                     const OtherResults& others) {
  const bool is_same_run = before.seconds.median == after.seconds.median &&
                           before.seconds.samples == after.seconds.samples && before.repeats == after.repeats;
  if (is_same_run) return {.verdict = Verdict::same};

  const double change = std::log(after.seconds.median / before.seconds.median);
  const double error = std::hypot(error_between_runs(before), error_between_runs(after));
  const double shared = std::hypot(error_of_shared_memory(before), error_of_shared_memory(after));
  const double deviations = std::sqrt(2 * std::log(static_cast<double>(others.count) / 0.05));
  const std::optional<double> at_worst = change_at_worst(before, after);
  double spread = std::hypot(error, shared) * deviations;
  if (at_worst) {
    // A run's processes share their minute, in which the whole machine may be slower. The other results show
    // by how much at most.
    constexpr double of_minutes = 0.028;
    const double alone = std::hypot(spread, of_minutes * deviations);
    const std::optional<double> common = others.common_change;
    spread = common ? std::min(alone, spread + std::max(change > 0 ? *common : -*common, 0.0)) : alone;
  }
  const double at_best = change_at_best(before, after).value_or(change);
  const double allowed = std::log1p(threshold);
  const auto verdict = [&](Verdict decided, std::string_view doubt = {}) {
    return RunVerdict{decided, std::expm1(spread), doubt};
  };

  if (before.warnings.has(WarningCode::single_call) || after.warnings.has(WarningCode::single_call))
    return verdict(Verdict::unsure, "a single call is no measurement");
  // Other work can only slow a run, so it could have made up a slowdown in the new one, or hidden one in the
  // old.
  if (std::min(change, at_best) > std::max(allowed, spread)) {
    if (at_worst.value_or(change) <= allowed)
      return verdict(Verdict::unsure, "some passes of the old run were as slow");
    return after.warnings.has(WarningCode::busy_machine)
               ? verdict(Verdict::unsure, "the machine was busy in the new run")
               : verdict(Verdict::slower);
  }
  if (before.warnings.has(WarningCode::busy_machine))
    return verdict(Verdict::unsure, "the machine was busy in the old run");
  if (-std::max(change, at_best) > std::max(allowed, spread) && -at_worst.value_or(change) > allowed)
    return verdict(Verdict::faster);

  const bool is_small = change <= std::clamp(error * deviations / 2, allowed, 2 * allowed);
  const bool rules_out_large = change + (2 * error) <= std::log(1.5 + threshold);
  return is_small && rules_out_large ? verdict(Verdict::same)
                                     : verdict(Verdict::unsure, "runs differ by as much");
}

}  // namespace flopwatch::detail
