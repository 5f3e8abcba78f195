#pragma once

// A run of equally slow calls looks like a steady state while it lasts. Only its end shows it, so timing goes
// on for long enough to see that end, and then leaves out all that came before.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "flopwatch/core/text.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/harness/statistics.hpp"

namespace flopwatch::detail {

/// How long timing looks for the end of a slow start, if the options do not say.
inline constexpr double usual_slow_start_seconds = 0.75;

/// A start that is slower by less than this factor is not told from noise.
inline constexpr double least_slow_start = 1.05;

/// Returns how many leading samples are on a higher level than the rest, or 0. Nine in ten of each part must
/// lie on their own side of the midpoint between the two levels.
[[gnu::noinline]] inline std::size_t slow_start_length(const std::vector<double>& samples) {
  const std::size_t count = samples.size();
  if (count < 3 * samples_for_interval) return 0;
  const std::size_t end = std::max(count / 8, samples_for_interval);
  const double first = median(samples.data(), end);
  const double last = median(samples.data() + (count - end), end);
  if (first <= least_slow_start * last) return 0;
  std::size_t slow = 0;
  std::size_t length = 0;
  std::size_t slow_in_start = 0;
  for (std::size_t i = 1; i <= count; ++i) {
    slow += 2 * samples[i - 1] > first + last ? 1U : 0U;
    // The start ends where the slow samples lead the others by most.
    if ((2 * slow) + length <= (2 * slow_in_start) + i) continue;
    length = i;
    slow_in_start = slow;
  }
  const bool is_step = 10 * slow_in_start >= 9 * length && 10 * (slow - slow_in_start) <= count - length;
  return is_step && count - length >= samples_for_interval ? length : 0;
}

[[gnu::noinline]] inline void drop_first(std::vector<double>& samples, std::size_t count) {
  samples = copy_of(samples.data() + count, samples.size() - count);
}

inline void add_slow_start_warning(Warnings& warnings, std::size_t length) {
  if (length == 0) return;
  add_warning(warnings, WarningCode::slow_start,
              {"the first ", length, " samples were slower than the rest, and were left out as warm-up"});
}

}  // namespace flopwatch::detail
