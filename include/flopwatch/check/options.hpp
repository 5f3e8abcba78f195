#pragma once

#include <cstdint>

#include "flopwatch/core/shape.hpp"

namespace flopwatch {

struct CheckOptions {
  std::uint64_t seed = 1;
  /// About how many float64 multiply-adds each fill may cost. A larger op has its outputs sampled.
  Index budget = Index{1} << 34;
  /// Also runs the kernel with each output in the memory of the input that it may replace.
  bool in_place = false;
  /// Runs on each fill, with the same input. More find rarer races.
  int repeats = 3;
};

}  // namespace flopwatch
