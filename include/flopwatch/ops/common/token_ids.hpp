#pragma once

// What the ops on token ids share.

#include <cmath>

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

/// How many different rows of a table `ids` uniformly random ids name, on average.
inline Index distinct_rows(Index ids, Index vocabulary) {
  if (ids == 1 || vocabulary == 1) return 1;
  const auto rows = static_cast<double>(vocabulary);
  return std::llround(-rows * std::expm1(static_cast<double>(ids) * std::log1p(-1 / rows)));
}

inline Operand ids_operand(Index batch, Index capacity, Index vocabulary, Access access) {
  require_positive("the batch", batch);
  require_between("the vocabulary", static_cast<double>(vocabulary), 1, 2e9);
  return {.name = "ids",
          .shape = {batch, capacity},
          .dtype = DType::i32,
          .access = access,
          .axes = "ns",
          .values = {0, static_cast<double>(vocabulary - 1)},
          .indices = true};
}

}  // namespace flopwatch::detail
