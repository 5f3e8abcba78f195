#pragma once

#include <ostream>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/harness/print.hpp"

namespace flopwatch {

/// What `tune` gives.
struct Tuning {
  /// The winner, timed afresh, since the best of many timings is partly luck. Failed if no candidate is
  /// right.
  Result best{};
  std::vector<Result>
      ranking{};  ///< Fastest first, and last those that failed. `implementation` is each one's name.
};

/// A line for each candidate, then one for the winner, with no newline at the end.
inline std::ostream& operator<<(std::ostream& stream, const Tuning& tuning) {
  for (const Result& result : tuning.ranking) stream << result << '\n';
  Result best = tuning.best;
  if (best.status == Status::ok) best.name += ": " + best.implementation;
  return stream << best;
}

}  // namespace flopwatch
