#pragma once

// The innermost 4-bit product: a few rows of 8-bit activations by four panels of weights. Within a group the
// sums are exact integers, so every instruction set gives the same up to the rounding of the floats.

#include <array>
#include <cstdint>
#include <string_view>

#include "flopwatch/core/float16.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

namespace flopwatch::detail::cpu {

inline constexpr Index int4_panels = 4;
inline constexpr Index int4_rows = 8;

/// Of one group of one row.
struct Int8Group {
  float scale;
  std::int32_t minus_sum;  ///< Of its integers. It fits in 16 bits.
};

struct Int4Panel {
  const std::uint8_t* codes = nullptr;  ///< 64 bytes for each 8 terms.
  const Half* scales = nullptr;
  const std::uint8_t* zeros = nullptr;
};

struct Int4Tile {
  std::array<Int4Panel, int4_panels> panels{};
  Index groups = 0;
  Index group = 0;
  Index rows = 0;
  const std::int8_t* a = nullptr;       ///< [terms / 4, rows, 4]
  const Int8Group* a_groups = nullptr;  ///< [groups, rows]
  float* sums = nullptr;                ///< [rows, panels, 16], aligned to 64 bytes. The tile adds to them.
};

struct Int4Tiler {
  std::string_view name;
  Index rows;  ///< The most in a tile.
  void (*multiply)(const Int4Tile&);
};

inline int zero_of(const std::uint8_t* zeros, Index column) {
  return column < 8 ? zeros[column] % 16 : zeros[column - 8] / 16;
}

inline void add_group_portably(const Int4Tile& tile, Index panel, Index group, Index row) {
  const Int4Panel& weights = tile.panels[to_size(panel)];
  std::array<std::int32_t, 64> storage{};
  std::int32_t* const dots = storage.data();
  for (Index step = group * tile.group / 8; step < (group + 1) * tile.group / 8; ++step) {
    const std::uint8_t* const codes = weights.codes + (64 * step);
    const std::int8_t* const low = tile.a + (((2 * step * tile.rows) + row) * 4);
    const std::int8_t* const high = low + (4 * tile.rows);
    for (Index j = 0; j < 64; j += 4) {
      for (Index i = 0; i < 4; ++i)
        dots[j + i] += ((codes[j + i] % 16) * low[i]) + ((codes[j + i] / 16) * high[i]);
    }
  }
  const Int8Group& own = tile.a_groups[(group * tile.rows) + row];
  for (Index j = 0; j < 16; ++j) {
    const std::int32_t dot = dots[4 * j] + dots[(4 * j) + 1] + dots[(4 * j) + 2] + dots[(4 * j) + 3] +
                             (zero_of(weights.zeros + (8 * group), j) * own.minus_sum);
    tile.sums[(((row * int4_panels) + panel) * 16) + j] +=
        static_cast<float>(dot) * static_cast<float>(weights.scales[(16 * group) + j]) * own.scale;
  }
}

inline void multiply_int4_portably(const Int4Tile& tile) {
  for (Index group = 0; group < tile.groups; ++group) {
    for (Index i = 0; i < int4_panels * tile.rows; ++i)
      add_group_portably(tile, i / tile.rows, group, i % tile.rows);
  }
}

inline constexpr Int4Tiler portable_int4_tiler{"portable", int4_rows, multiply_int4_portably};

}  // namespace flopwatch::detail::cpu
