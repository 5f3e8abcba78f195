#pragma once

// A tile of up to 6 rows by 16 columns, in twelve AVX2 registers.

#include <immintrin.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "flopwatch/kernels/cpu/gemm/tile.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

namespace flopwatch::detail::cpu::avx2 {

inline constexpr Index tile_columns = 16;

/// The epilogue of a tile that is narrower than its panel.
[[gnu::noinline]] inline void store_narrow(const Tile& tile, const float* sums) {
  for (Index r = 0; r < tile.rows; ++r) {
    for (Index j = 0; j < tile.columns; ++j) {
      const Index i = tile.offsets[to_size(r)] + tile.column + j;
      float value = sums[(r * tile_columns) + j];
      if (tile.accumulate) value += tile.c[i];
      if (tile.bias != nullptr) value += tile.bias[tile.column + j];
      if (tile.residual != nullptr) value += tile.residual[i];
      const bool cut = (tile.relu && value < 0) || (tile.gate != nullptr && !(tile.gate[i] > 0));
      tile.c[i] = cut ? 0 : value;
    }
  }
}

// The loops over rows are unrolled in full, which is what keeps the sums in registers.
#define FLOPWATCH_EACH_ROW FLOPWATCH_UNROLL_BY(6) for (std::size_t r = 0; r < Rows; ++r)
#define FLOPWATCH_AVX2_INLINE [[gnu::target("avx2,fma"), gnu::always_inline]] inline

// NOLINTBEGIN(*-avoid-c-arrays): std::array would drop the vector type's attributes
template <std::size_t Rows>
struct TileSums {
  __m256 low[Rows];
  __m256 high[Rows];

  FLOPWATCH_AVX2_INLINE void add_term(const std::array<const float*, tile_rows>& a, Index at,
                                      const float* b) {
    const __m256 b_low = _mm256_loadu_ps(b);
    const __m256 b_high = _mm256_loadu_ps(b + 8);
    FLOPWATCH_EACH_ROW {
      const __m256 value = _mm256_set1_ps(a[r][at]);
      // Given intrinsics, GCC moves the sums between registers and spills some, which costs a tenth of the
      // speed.
      asm volatile("vfmadd231ps {%3, %2, %0|%0, %2, %3}\n\tvfmadd231ps {%4, %2, %1|%1, %2, %4}"
                   : "+&x"(low[r]), "+x"(high[r])
                   : "x"(value), "x"(b_low), "x"(b_high));
    }
  }

  FLOPWATCH_AVX2_INLINE void add_row(std::size_t r, const float* row) {
    low[r] = _mm256_add_ps(low[r], _mm256_loadu_ps(row));
    high[r] = _mm256_add_ps(high[r], _mm256_loadu_ps(row + 8));
  }

  FLOPWATCH_AVX2_INLINE void store_row(std::size_t r, float* row) const {
    _mm256_storeu_ps(row, low[r]);
    _mm256_storeu_ps(row + 8, high[r]);
  }

  FLOPWATCH_AVX2_INLINE void store(const Tile& tile) {
    const __m256 zero = _mm256_setzero_ps();
    float* const c = tile.c + tile.column;
    if (tile.accumulate) {
      FLOPWATCH_EACH_ROW add_row(r, c + tile.offsets[r]);
    }
    if (tile.bias != nullptr) {
      FLOPWATCH_EACH_ROW add_row(r, tile.bias + tile.column);
    }
    if (tile.residual != nullptr) {
      FLOPWATCH_EACH_ROW add_row(r, tile.residual + tile.column + tile.offsets[r]);
    }
    if (tile.relu) {
      FLOPWATCH_EACH_ROW {  // In this order of operands, NaN stays NaN.
        low[r] = _mm256_max_ps(zero, low[r]);
        high[r] = _mm256_max_ps(zero, high[r]);
      }
    }
    if (tile.gate != nullptr) {
      FLOPWATCH_EACH_ROW {
        const float* const gate = tile.gate + tile.column + tile.offsets[r];
        low[r] = _mm256_and_ps(low[r], _mm256_cmp_ps(_mm256_loadu_ps(gate), zero, _CMP_GT_OQ));
        high[r] = _mm256_and_ps(high[r], _mm256_cmp_ps(_mm256_loadu_ps(gate + 8), zero, _CMP_GT_OQ));
      }
    }
    FLOPWATCH_EACH_ROW store_row(r, c + tile.offsets[r]);
  }
};

template <std::size_t Rows, bool Strided>
[[gnu::target("avx2,fma"), gnu::noinline]] void multiply_rows(Tile& tile) {
  FLOPWATCH_EACH_ROW {
    const Index i = tile.offsets[r] + tile.column;
    __builtin_prefetch(tile.c + i);
    if (tile.residual != nullptr) __builtin_prefetch(tile.residual + i);
    if (tile.gate != nullptr) __builtin_prefetch(tile.gate + i);
  }
  TileSums<Rows> sums;  // NOLINT(*-member-init): cleared next
  FLOPWATCH_EACH_ROW sums.low[r] = sums.high[r] = _mm256_setzero_ps();
  const Index step = Strided ? tile.a_step : 1;
  std::uintptr_t first = tile.ahead[0].address;
  std::uintptr_t second = tile.ahead[1].address;
  for (const Segment& segment : tile.segments) {
    const float* b = tile.b + (segment.b_row * tile_columns);
    const Index end = segment.depth * step;
    Index at = 0;
    for (; at < end - (3 * step); at += 4 * step, b += 4 * tile_columns) {
      __builtin_prefetch(reinterpret_cast<const void*>(first), 0, 2);   // NOLINT(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(second), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      first += tile.ahead[0].step;
      second += tile.ahead[1].step;
      sums.add_term(segment.a, at, b);
      sums.add_term(segment.a, at + step, b + tile_columns);
      sums.add_term(segment.a, at + (2 * step), b + (2 * tile_columns));
      sums.add_term(segment.a, at + (3 * step), b + (3 * tile_columns));
    }
    for (; at < end; at += step, b += tile_columns) sums.add_term(segment.a, at, b);
  }
  tile.ahead[0].address = first;
  tile.ahead[1].address = second;
  if (tile.columns == tile_columns) {
    sums.store(tile);
    return;
  }
  float spilled[Rows][tile_columns];
  FLOPWATCH_EACH_ROW sums.store_row(r, &spilled[r][0]);
  store_narrow(tile, reinterpret_cast<const float*>(&spilled));
}
// NOLINTEND(*-avoid-c-arrays)

#undef FLOPWATCH_EACH_ROW
#undef FLOPWATCH_AVX2_INLINE

template <bool Strided>
void multiply_tile(Tile& tile) {
  switch (tile.rows) {
    case 1: multiply_rows<1, Strided>(tile); break;
    case 2: multiply_rows<2, Strided>(tile); break;
    case 3: multiply_rows<3, Strided>(tile); break;
    case 4: multiply_rows<4, Strided>(tile); break;
    case 5: multiply_rows<5, Strided>(tile); break;
    default: multiply_rows<6, Strided>(tile); break;
  }
}

inline constexpr Tiler tiler{.name = "avx2",
                             .columns = tile_columns,
                             .terms_per_fetch = 4,
                             .block_floats = 49152,
                             .multiply = multiply_tile<false>,
                             .multiply_strided = multiply_tile<true>};

}  // namespace flopwatch::detail::cpu::avx2
