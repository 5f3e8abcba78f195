#pragma once

// The speedup between two results that were timed one after the other.

#include <optional>
#include <string_view>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/text.hpp"

namespace flopwatch {

namespace detail {

/// Ends the baseline's name, so that every format tells such a figure from a paired one.
inline constexpr std::string_view timed_apart = ", timed apart";

/// A machine's speed drifts between two runs, which neither's interval shows. Less than this is no finding.
inline constexpr double drift_allowance = 0.05;

}  // namespace detail

/// `candidate` against the same work in another element type. The interval spans the worst and the best
/// pairing of the two intervals' ends, and the verdict is unsure unless it clears 5%. Absent unless both were
/// timed.
[[nodiscard]] inline std::optional<Versus> unpaired_speedup(const Result& baseline, const Result& candidate) {
  const Timing& before = baseline.seconds;
  const Timing& after = candidate.seconds;
  const auto is_timed = [](const Result& result) {
    return result.status == Status::ok && !detail::is_nan(result.seconds.median) && result.seconds.median > 0;
  };
  if (!is_timed(baseline) || !is_timed(candidate)) return std::nullopt;
  Versus versus{.baseline = detail::concat(baseline.dtype, detail::timed_apart),
                .speedup = {before.median / after.median},
                .paired = false};
  if (!before.low || !before.high || !after.low || !after.high || *after.low <= 0) return versus;
  const double low = *before.low / *after.high;
  const double high = *before.high / *after.low;
  versus.speedup.low = low;
  versus.speedup.high = high;
  if (low > 1 + detail::drift_allowance) versus.verdict = Verdict::faster;
  if (high * (1 + detail::drift_allowance) < 1) versus.verdict = Verdict::slower;
  return versus;
}

}  // namespace flopwatch
