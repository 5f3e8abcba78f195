#pragma once

// Which tiles this processor runs.

#include <array>
#include <vector>

#include "flopwatch/kernels/cpu/gemm/tile.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

#if FLOPWATCH_X86
#include "flopwatch/kernels/cpu/gemm/tile_avx2.hpp"
#include "flopwatch/kernels/cpu/gemm/tile_avx512.hpp"
#endif

namespace flopwatch::detail::cpu {

/// The fastest first. There may be none.
inline std::vector<Tiler> usable_tilers() {
  std::vector<Tiler> tilers;
#if FLOPWATCH_X86
  if (has_avx512()) tilers.push_back(avx512::tiler);
  if (has_avx2_fma()) tilers.push_back(avx2::tiler);
#endif
  return tilers;
}

inline void multiply_portably(Tile& tile) {
  for (Index r = 0; r < tile.rows; ++r) {
    std::array<float, 16> storage{};
    float* const sums = storage.data();
    for (const Segment& segment : tile.segments) {
      for (Index k = 0; k < segment.depth; ++k) {
        const float a = segment.a[to_size(r)][k * tile.a_step];
        const float* const b = tile.b + ((segment.b_row + k) * 16);
        FLOPWATCH_SIMD
        for (Index j = 0; j < 16; ++j) sums[j] += a * b[j];
      }
    }
    float* const c = tile.c + tile.offsets[to_size(r)] + tile.column;
    for (Index j = 0; j < tile.columns; ++j) c[j] = tile.accumulate ? c[j] + sums[j] : sums[j];
  }
}

/// For the ops that oneDNN has no kernel for. Of the epilogue it knows only `accumulate`.
inline constexpr Tiler portable_tiler{"portable", 16, 1, 16384, multiply_portably, multiply_portably};

inline Tiler best_tiler() {
  const std::vector<Tiler> tilers = usable_tilers();
  return tilers.empty() ? portable_tiler : tilers.front();
}

/// A matrix whose element (i, k) lies at i x row + k x term.
struct LeftFactor {
  const float* data;
  Index rows;
  Index depth;
  Index row;
  Index term;
};

/// c = a b, or c += a b. The rows of b and of c are one panel wide.
inline void multiply_panel(const Tiler& tiler, const LeftFactor& a, const float* b, Index columns, float* c,
                           bool accumulate) {
  Segment segment{.depth = a.depth};
  Tile tile{.segments = {&segment, 1}, .b = b, .columns = columns, .accumulate = accumulate};
  tile.c = c;
  tile.ahead = {{{b, 0, 0}, {b, 0, 0}}};
  tile.a_step = a.term;
  const Index tiles = divide_up(a.rows, tile_rows);
  for (Index t = 0; t < tiles; ++t) {
    const Span own = share(a.rows, tiles, t);
    tile.rows = own.size();
    for (Index r = 0; r < own.size(); ++r) {
      segment.a[to_size(r)] = a.data + ((own.begin + r) * a.row);
      tile.offsets[to_size(r)] = (own.begin + r) * tiler.columns;
    }
    (a.term == 1 ? tiler.multiply : tiler.multiply_strided)(tile);
  }
}

}  // namespace flopwatch::detail::cpu
