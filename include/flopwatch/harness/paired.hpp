#pragma once

// From paired timings to a speedup and a verdict, as pure functions.
//
// The two sides of a pair run in random order, so where they are equal, which of them is the faster is a toss
// of a coin, however the machine drifts. If k of n ratios lie below the true median, then
// 2^n / ((n + 1) C(n, k)) is the worth of a fair bet against that coin, averaged over every bias. By Ville's
// inequality it ever reaches 1 / risk with a chance of at most `risk`. The interval holds each value for
// which it has not, so one may look after every pair and stop at will.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/harness/statistics.hpp"

namespace flopwatch::detail {

/// The chance that any interval of one comparison, ranking or gate ever misses.
inline constexpr double usual_risk = 0.05;

/// Returns the risk for each pair, such that all intervals hold together whichever candidate turns out to
/// lead.
inline double risk_among(std::size_t candidates) {
  const auto count = static_cast<double>(candidates);
  return usual_risk / std::max(1.0, count * (count - 1) / 2);
}

/// How many values the interval leaves out at each end; absent if even none is too many.
[[gnu::noinline]] inline std::optional<std::size_t> values_left_out(std::size_t count, double risk) {
  const auto n = static_cast<double>(count);
  double evidence = (n * std::log(2.0)) - std::log(n + 1) + std::log(risk);
  if (evidence < 0) return std::nullopt;
  for (std::size_t k = 0;; ++k) {
    evidence -= std::log((n - static_cast<double>(k)) / static_cast<double>(k + 1));
    if (evidence < 0) return k;
  }
}

inline std::size_t pairs_for_interval(double risk) {
  std::size_t count = 1;
  while (!values_left_out(count, risk)) ++count;
  return count;
}

/// The baseline's time over the candidate's, in the rounds that both have.
inline Ratio paired_speedup(const std::vector<double>& baseline, const std::vector<double>& candidate,
                            double risk) {
  constexpr double least = 1e-13;  // A body that was optimized away can read 0.
  std::vector<double> ratios = copy_of(baseline.data(), std::min(baseline.size(), candidate.size()));
  for (std::size_t i = 0; i < ratios.size(); ++i)
    ratios[i] = std::max(baseline[i], least) / std::max(candidate[i], least);
  const std::vector<double> sorted = sorted_copy(ratios);
  Ratio speedup{median_of_sorted(sorted)};
  if (const std::optional<std::size_t> left_out = values_left_out(sorted.size(), risk)) {
    speedup.low = sorted[*left_out];
    speedup.high = sorted[sorted.size() - 1 - *left_out];
  }
  return speedup;
}

inline Verdict verdict_of(const Ratio& speedup, double margin) {
  if (!speedup.low || !speedup.high) return Verdict::unsure;
  if (*speedup.low * (1 + margin) >= 1 && *speedup.high <= 1 + margin) return Verdict::same;
  if (*speedup.low > 1) return Verdict::faster;
  return *speedup.high < 1 ? Verdict::slower : Verdict::unsure;
}

/// Whether more pairs could change neither the verdict nor, by much, the figure. An interval that reaches
/// into the margin may yet shrink into it.
inline bool is_decided(const Ratio& speedup, double margin, double precision) {
  if (!speedup.low || !speedup.high) return false;
  if (verdict_of(speedup, margin) == Verdict::same) return true;
  const bool outside = *speedup.low > 1 + margin || *speedup.high * (1 + margin) < 1;
  return outside && *speedup.high - *speedup.low <= 2 * precision * speedup.median;
}

}  // namespace flopwatch::detail
