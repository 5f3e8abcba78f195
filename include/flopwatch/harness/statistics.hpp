#pragma once

// From samples to figures and warnings, as pure functions.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/harness/interval.hpp"
#include "flopwatch/harness/options.hpp"

namespace flopwatch::detail {

// These few keep the vector's own code from being compiled again at each use.

[[gnu::noinline]] inline void add_sample(std::vector<double>& samples, double sample) {
  samples.push_back(sample);
}

[[gnu::noinline]] inline std::vector<double> copy_of(const double* values, std::size_t count) {
  return {values, values + count};
}

[[gnu::noinline]] inline std::vector<double> sorted_copy(const double* values, std::size_t count) {
  std::vector<double> sorted = copy_of(values, count);
  const auto order = [](const void* left, const void* right) {
    const double first = *static_cast<const double*>(left);
    const double second = *static_cast<const double*>(right);
    return static_cast<int>(first > second) - static_cast<int>(first < second);
  };
  if (count > 1) std::qsort(sorted.data(), count, sizeof(double), order);  // std::sort is slow to compile.
  return sorted;
}

inline std::vector<double> sorted_copy(const std::vector<double>& values) {
  return sorted_copy(values.data(), values.size());
}

inline double median_of_sorted(const std::vector<double>& sorted) {
  if (sorted.empty()) return not_a_number();
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

/// The mean of the middle two if the count is even, and NaN if it is 0. No value may be NaN.
[[gnu::noinline]] inline double median(const double* values, std::size_t count) {
  return median_of_sorted(sorted_copy(values, count));
}
inline double median(const std::vector<double>& values) { return median(values.data(), values.size()); }

/// The median of the first (0), middle (1) or last (2) third.
inline double median_of_third(const std::vector<double>& values, std::size_t third) {
  const std::size_t length = values.size() / 3;
  const double* begin = values.data() + ((values.size() - length) * third / 2);
  return median(begin, length);
}

/// The least of the slowest one in `one_in`, so that one slow sample among exactly that many shows.
inline std::optional<double> tail_of_sorted(const std::vector<double>& sorted, std::size_t one_in) {
  if (sorted.size() < one_in) return std::nullopt;
  return sorted[sorted.size() - (sorted.size() / one_in)];
}

/// `samples` are seconds, in the order taken.
[[gnu::noinline]] inline Timing summarize(const std::vector<double>& samples) {
  Timing timing;
  timing.samples = copy_of(samples.data(), samples.size());
  if (samples.empty()) return timing;
  double total = 0;
  for (const double sample : samples) {
    if (!is_finite(sample)) bad_input("a timing is ", sample, " seconds; check the clock that gave it");
    total += sample;
  }
  const std::vector<double> sorted = sorted_copy(samples);
  timing.median = median_of_sorted(sorted);
  timing.mean = total / static_cast<double>(samples.size());
  timing.min = sorted.front();
  timing.p90 = tail_of_sorted(sorted, 10);
  timing.p99 = tail_of_sorted(sorted, 100);
  timing.max = sorted.back();
  if (const std::optional<Bounds> bounds = median_interval(samples, sorted)) {
    timing.low = bounds->low;
    timing.high = bounds->high;
  }
  return timing;
}

/// Half the interval's width, as a share of the median.
inline std::optional<double> relative_half_width(const Timing& timing) {
  if (!timing.low || !timing.high || timing.median <= 0) return std::nullopt;
  return (*timing.high - *timing.low) / 2 / timing.median;
}

/// Spearman's correlation of the samples with their order. They must not all be equal.
inline double rank_trend(const std::vector<double>& samples) {
  const std::vector<double> sorted = sorted_copy(samples);
  const double center = static_cast<double>(samples.size() - 1) / 2;
  double cross = 0;
  double rank_squares = 0;
  double place_squares = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), samples[i]);
    const double rank =
        (static_cast<double>((first - sorted.begin()) + (last - sorted.begin()) - 1) / 2) - center;
    const double place = static_cast<double>(i) - center;
    cross += rank * place;
    rank_squares += rank * rank;
    place_squares += place * place;
  }
  return cross / std::sqrt(rank_squares * place_squares);
}

/// The change from the first third to the last, as a share, if it is over 5% and too orderly for noise.
inline std::optional<double> drift(const std::vector<double>& samples) {
  if (samples.size() < samples_for_interval) return std::nullopt;
  const double first = median_of_third(samples, 0);
  if (first <= 0) return std::nullopt;
  const double change = (median_of_third(samples, 2) / first) - 1;
  if (std::fabs(change) <= 0.05) return std::nullopt;
  // The trend's t statistic must exceed 4. Squared and multiplied out, a perfect trend divides by nothing.
  const double trend = rank_trend(samples);
  if (trend * trend * static_cast<double>(samples.size() - 2) <= 16 * (1 - (trend * trend)))
    return std::nullopt;
  return change;
}

/// Reasons to distrust a timing. There are none if nothing was timed.
inline void add_timing_warnings(Warnings& warnings, const Timing& timing) {
  const std::size_t count = timing.samples.size();
  if (count > 0 && count < samples_for_interval) {
    add_warning(warnings, WarningCode::few_samples,
                {"too few samples for an interval: ", count, " of the ", samples_for_interval,
                 " needed; allow more time or more steps"});
  }
  if (const std::optional<double> change = drift(timing.samples)) {
    add_warning(warnings, WarningCode::drift,
                {"timings drifted: the last third took ", format_fixed(std::fabs(*change) * 100, 0),
                 *change > 0 ? "% longer than the first; suspect heat, another program or growing state"
                             : "% less than the first; suspect too short a warm-up or another program"});
  }
  if (const double half_width = relative_half_width(timing).value_or(0); half_width > 0.05) {
    add_warning(warnings, WarningCode::wide_interval,
                {"wide interval: the median is known only to +-", format_fixed(half_width * 100, 0),
                 "%, as the ", count, " samples vary; run for longer or on a quieter machine"});
  }
}

inline std::optional<double> per_second(std::optional<double> amount, double seconds) {
  if (!amount || is_nan(seconds) || seconds <= 0) return std::nullopt;
  return *amount / seconds;
}

/// For a new result, timed by the wall clock.
inline void set_name(Result& result, std::string_view name) {
  append_all(result.id, {name});
  append_all(result.name, {name});
  append_all(result.clock, {"wall"});
}

/// Records the work, and its rates at the median time. Without a time above 0 there are no rates.
inline void set_rates(Result& result, const Work& work) {
  result.flops = work.flops;
  result.bytes = work.bytes;
  result.item_unit = concat(work.item_unit, work.items && work.item_unit.empty() ? "items" : "");
  result.flops_per_second = per_second(work.flops, result.seconds.median);
  result.bytes_per_second = per_second(work.bytes, result.seconds.median);
  result.items_per_second = per_second(work.items, result.seconds.median);
}

}  // namespace flopwatch::detail
