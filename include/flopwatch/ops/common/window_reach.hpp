#pragma once

// What a sliding window really touches. A stride or a dilation skips inputs, and some taps and some outputs
// meet only padding.

#include <algorithm>
#include <numeric>
#include <utility>

#include "flopwatch/ops/common/window.hpp"

namespace flopwatch::detail {

/// The offsets 0, step, 2 x step and so on. An input's place is the sum of an output's offset and a tap's,
/// less the padding before the input.
struct Offsets {
  Index count = 1;
  Index step = 1;

  /// How many of them lie from `begin` up to `end`.
  [[nodiscard]] Index within(Index begin, Index end) const {
    const auto below = [&](Index limit) {
      return std::min(divide_up(std::max<Index>(limit, 0), step), count);
    };
    return below(end) - below(begin);
  }
};

/// How many of `input` places, which follow `before` of padding, are a sum of one offset of each.
inline Index reached_inputs(Offsets one, Offsets other, Index before, Index input) {
  const Index common = std::gcd(one.step, other.step);
  if (std::min(other.count, one.step / common) > std::min(one.count, other.step / common))
    std::swap(one, other);
  const Index remainders = one.step / common;
  const Index period = other.step / common;
  const Index run = std::min(one.count, period);
  Index reached = 0;
  // Offsets of `other` that have the same remainder by one.step reach runs of places, a period apart.
  for (Index first = 0; first < std::min(other.count, remainders); ++first) {
    const Offsets places{((divide_up(other.count - first, remainders) - 1) * period) + one.count, one.step};
    const auto reached_below = [&](Index limit) {
      const Index count = places.within(0, limit - (first * other.step));
      return (count / period * run) + std::min(count % period, run);
    };
    reached += reached_below(before + input) - reached_below(before);
  }
  return reached;
}

/// How many of `own` fall on the input together with some offset of `other`.
inline Index reaching_offsets(Offsets own, Offsets other, Index before, Index input) {
  if (other.step <= input) return own.within(before - ((other.count - 1) * other.step), before + input);
  // No two offsets of `other` now meet the input with the same one of `own`, so the pairs can be counted.
  if (own.count < other.count) std::swap(own, other);
  constexpr Index most_terms = Index{1} << 20;  // Counting fewer keeps the bytes a lower bound.
  Index pairs = 0;
  for (Index i = 0; i < std::min(other.count, most_terms); ++i)
    pairs += own.within(before - (i * other.step), before + input - (i * other.step));
  return pairs;
}

/// Pixels of the input, of the kernel and of the output that take part in some product.
struct WindowReach {
  Index inputs = 1;
  Index taps = 1;
  Index outputs = 1;
};

inline WindowReach window_reach(Size2 input, Size2 kernel, Size2 stride, Size2 dilation, Padding padding) {
  const Size2 output = window_output(input, kernel, stride, dilation, padding);
  WindowReach reach;
  for (const auto& [side, before] :
       {std::pair(&Size2::height, padding.top), std::pair(&Size2::width, padding.left)}) {
    const Offsets outputs{output.*side, stride.*side};
    const Offsets taps{kernel.*side, dilation.*side};
    reach.inputs *= reached_inputs(outputs, taps, before, input.*side);
    reach.taps *= reaching_offsets(taps, outputs, before, input.*side);
    reach.outputs = product({reach.outputs, reaching_offsets(outputs, taps, before, input.*side)});
  }
  return reach;
}

}  // namespace flopwatch::detail
