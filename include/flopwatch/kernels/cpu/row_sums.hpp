#pragma once

// Sums and maxima along a row.

#include <algorithm>
#include <array>

#include "flopwatch/kernels/cpu/stored.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Combines `term(c)` for each c below `width`, in a fixed order and in 32 lanes. The terms read elements of
/// type T. Each lane begins with `start`.
template <LoopElement T = float, class Term, class Combine>
float reduce_row(Index width, float start, Term term, Combine combine) {
  constexpr int ways = 32;
  if (width < ways) {
    for (Index c = 0; c < width; ++c) start = combine(start, term(c));
    return start;
  }
  // GCC keeps the lanes in registers only in a loop of one vector, and clang only in a single loop.
  const auto each_lane = [=](const auto& body) {
#if defined(__clang__)
    constexpr int vector = ways;
#else
    constexpr int vector = 64 / sizeof(T);
#endif
    FLOPWATCH_SIMD
    for (int i = 0; i < vector; ++i) body(i);
    if constexpr (vector < ways) {
      FLOPWATCH_SIMD
      for (int i = vector; i < ways; ++i) body(i);
    }
  };
  std::array<float, ways> storage;  // NOLINT(*-member-init): filled next
  float* const parts = storage.data();
  // The last 32 terms come first, without those that the others cover.
  const auto covered = static_cast<int>(round_up(width, ways) - width);
  each_lane([=](int i) { parts[i] = combine(start, select(i >= covered, term(width - ways + i), start)); });
  for (Index c = 0; c + ways < width; c += ways)
    each_lane([=](int i) { parts[i] = combine(parts[i], term(c + i)); });
  const auto halve = [=](int half) {
    FLOPWATCH_SIMD
    for (int i = 0; i < half; ++i) parts[i] = combine(parts[i], parts[half + i]);
  };
  halve(16);
  halve(8);
  halve(4);
  return combine(combine(parts[0], parts[1]), combine(parts[2], parts[3]));
}

/// A long row is summed in blocks, since an f32 sum of millions of terms loses the small ones.
template <LoopElement T = float, class Term>
float sum_row(Index width, Term term) {
  constexpr Index block = Index{1} << 16;
  double total = 0;
  for (Index first = 0; first < width; first += block) {
    total += reduce_row<T>(
        std::min(block, width - first), 0, [=](Index c) { return term(first + c); },
        [](float a, float b) { return a + b; });
  }
  return static_cast<float>(total);
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
