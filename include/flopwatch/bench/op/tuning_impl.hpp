#pragma once

#include <ostream>

#include "flopwatch/bench/op/tuning.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API std::ostream& operator<<(std::ostream& stream, const Tuning& tuning) {
  for (const Result& result : tuning.ranking) stream << result << '\n';
  Result best = tuning.best;
  if (best.status == Status::ok) best.name += ": " + best.implementation;
  return stream << best;
}

}  // namespace flopwatch
