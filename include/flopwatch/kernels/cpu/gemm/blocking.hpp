#pragma once

// How a product is cut up among threads.

#include <algorithm>
#include <array>
#include <cstddef>

#include "flopwatch/kernels/cpu/threads.hpp"

namespace flopwatch::detail::cpu {

/// How many parts to cut each extent into, for at least `parts` in all. The longest remaining side is cut
/// first, which keeps the data that several threads read small.
template <std::size_t N>
std::array<Index, N> cut_sides(std::array<Index, N> extents, Index parts) {
  std::array<Index, N> cuts{};
  cuts.fill(1);
  for (Index factor = 2; parts > 1;) {
    if (parts % factor != 0) {
      ++factor;
      continue;
    }
    const auto longest = static_cast<std::size_t>(std::ranges::max_element(extents) - extents.begin());
    cuts[longest] *= factor;
    extents[longest] = divide_up(extents[longest], factor);
    parts /= factor;
  }
  return cuts;
}

/// Share number `part` of `count` things, in whole units but for the very last.
constexpr Span share_units(Index count, Index unit, Index parts, Index part) {
  const Span units = share(divide_up(count, unit), parts, part);
  return {std::min(units.begin * unit, count), std::min(units.end * unit, count)};
}

}  // namespace flopwatch::detail::cpu
