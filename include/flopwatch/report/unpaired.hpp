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

}  // namespace detail

/// `candidate` against the same work in another element type. Neither timing shows what the machine did
/// between the two, so the ratio has no interval and the verdict is unsure. Absent unless both were timed.
[[nodiscard]] inline std::optional<Versus> unpaired_speedup(const Result& baseline, const Result& candidate) {
  const Timing& before = baseline.seconds;
  const Timing& after = candidate.seconds;
  const auto is_timed = [](const Result& result) {
    return result.status == Status::ok && !detail::is_nan(result.seconds.median) && result.seconds.median > 0;
  };
  if (!is_timed(baseline) || !is_timed(candidate)) return std::nullopt;
  return Versus{.baseline = detail::concat(baseline.dtype, detail::timed_apart),
                .speedup = {before.median / after.median},
                .paired = false};
}

}  // namespace flopwatch
