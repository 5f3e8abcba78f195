#pragma once

#include <ostream>
#include <vector>

#include "flopwatch/core/linkage.hpp"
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
FLOPWATCH_API std::ostream& operator<<(std::ostream& stream, const Tuning& tuning);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/op/tuning_impl.hpp"
#endif
