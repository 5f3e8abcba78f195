#pragma once

#include <cstdint>

#include "flopwatch/core/shape.hpp"

namespace flopwatch {

struct CheckOptions {
  std::uint64_t seed = 1;
  /// About how many float64 multiply-adds the slice of each fill may cost.
  Index budget = Index{1} << 34;
  /// Also runs the kernel with each output in the memory of the input that it may replace.
  bool in_place = false;
  /// Runs on each fill, with the same input. More find rarer races.
  int repeats = 3;
  /// Also checks all of the output outside the slice, and tries hard data and the least alignment.
  bool thorough = true;
};

}  // namespace flopwatch
