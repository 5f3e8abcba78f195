#pragma once

// The innermost product: up to 6 rows by one panel's columns, summed in registers.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "flopwatch/kernels/cpu/threads.hpp"

namespace flopwatch::detail::cpu {

inline constexpr Index tile_rows = 6;

/// A stretch of the sum. Each row of a has a pointer of its own, so that a convolution needs no copy of its
/// input.
struct Segment {
  std::array<const float*, tile_rows> a{};
  Index b_row = 0;  ///< Where it starts in the panel.
  Index depth = 0;
};

/// Memory that will be needed soon, fetched bit by bit while the tile computes. It may run past its array.
struct Lookahead {
  std::uintptr_t address = 0;
  std::uintptr_t step = 0;  ///< Bytes from one fetch to the next.

  Lookahead() = default;

  /// Covers `bytes` in so many fetches, as far as one cache line for each allows.
  Lookahead(const void* first, Index bytes, Index fetches)
      : address(reinterpret_cast<std::uintptr_t>(first)),
        step(
            static_cast<std::uintptr_t>(std::min<Index>(divide_up(bytes, std::max<Index>(fetches, 1)), 64))) {
  }
};

/// c = gate(relu(a b + c + bias + residual)), where each part but the product is optional.
struct Tile {
  std::span<const Segment> segments{};
  const float* b = nullptr;  ///< A panel: a row of Tiler::columns floats for each term.
  Index rows = 0;
  Index columns = 0;
  std::array<Index, tile_rows> offsets{};  ///< Of each row, in c, residual and gate alike.
  Index column = 0;                        ///< Added to the offsets, and to bias.
  float* c = nullptr;
  bool accumulate = false;
  const float* bias = nullptr;
  const float* residual = nullptr;
  bool relu = false;
  const float* gate = nullptr;  ///< The result is 0 wherever this is not positive.
  std::array<Lookahead, 2> ahead{};
  Index a_step = 1;  ///< From one term of a to the next.
};

/// The tile of one instruction set, and the blocks that suit the processors which have it.
struct Tiler {
  std::string_view name;
  Index columns;            ///< Of a panel: 16 times a power of two.
  Index terms_per_fetch;    ///< How often a tile advances its lookaheads.
  Index block_floats;       ///< How much of b stays in the second-level cache.
  void (*multiply)(Tile&);  ///< For an `a_step` of 1.
  void (*multiply_strided)(Tile&);
};

}  // namespace flopwatch::detail::cpu
