#pragma once

// A tile of up to 6 rows by 64 columns, in 24 AVX-512 registers. A narrower tile takes fewer vectors, and
// masks its last one.

#include <immintrin.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "flopwatch/kernels/cpu/gemm/tile.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

namespace flopwatch::detail::cpu::avx512 {

inline constexpr Index lanes = 16;
inline constexpr Index tile_columns = 64;

// These loops are unrolled in full, which is what keeps the sums in registers.
#define FLOPWATCH_EACH_ROW FLOPWATCH_UNROLL_BY(6) for (std::size_t r = 0; r < Rows; ++r)
#define FLOPWATCH_EACH_VECTOR FLOPWATCH_UNROLL_BY(4) for (std::size_t v = 0; v < Vectors; ++v)
#define FLOPWATCH_AVX512_INLINE [[gnu::target("avx512f"), gnu::always_inline]] inline

// NOLINTBEGIN(*-avoid-c-arrays): std::array would drop the vector type's attributes
template <std::size_t Rows, std::size_t Vectors>
struct TileSums {
  __m512 sums[Rows][Vectors];

  FLOPWATCH_AVX512_INLINE void add_term(const std::array<const float*, tile_rows>& a, Index at,
                                        const float* b) {
    __m512 row[Vectors];
    FLOPWATCH_EACH_VECTOR row[v] = _mm512_loadu_ps(b + (v * lanes));
    FLOPWATCH_EACH_ROW {
      const __m512 value = _mm512_set1_ps(a[r][at]);
      FLOPWATCH_EACH_VECTOR {  // Given intrinsics, GCC moves the sums between registers and spills some.
        asm volatile("vfmadd231ps {%2, %1, %0|%0, %1, %2}" : "+v"(sums[r][v]) : "v"(value), "v"(row[v]));
      }
    }
  }

  FLOPWATCH_AVX512_INLINE static __m512 load(const float* row, std::size_t v, __mmask16 last) {
    return v + 1 < Vectors ? _mm512_loadu_ps(row + (v * lanes))
                           : _mm512_maskz_loadu_ps(last, row + (v * lanes));
  }

  FLOPWATCH_AVX512_INLINE void store_row(const Tile& tile, std::size_t r, __mmask16 last) {
    const Index i = tile.offsets[r] + tile.column;
    const __m512 zero = _mm512_setzero_ps();
    __m512* const row = &sums[r][0];
    if (tile.accumulate) {
      FLOPWATCH_EACH_VECTOR row[v] += load(tile.c + i, v, last);
    }
    if (tile.bias != nullptr) {
      FLOPWATCH_EACH_VECTOR row[v] += load(tile.bias + tile.column, v, last);
    }
    if (tile.residual != nullptr) {
      FLOPWATCH_EACH_VECTOR row[v] += load(tile.residual + i, v, last);
    }
    if (tile.relu) {  // NaN stays NaN.
      FLOPWATCH_EACH_VECTOR row[v] =
          _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(row[v], zero, _CMP_NLT_UQ), row[v]);
    }
    if (tile.gate != nullptr) {
      FLOPWATCH_EACH_VECTOR {
        row[v] =
            _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(load(tile.gate + i, v, last), zero, _CMP_GT_OQ), row[v]);
      }
    }
    float* const c = tile.c + i;
    FLOPWATCH_EACH_VECTOR _mm512_mask_storeu_ps(c + (v * lanes), v + 1 < Vectors ? 0xffff : last, row[v]);
  }
};

template <std::size_t Rows, std::size_t Vectors, bool Strided>
[[gnu::target("avx512f"), gnu::noinline]] void multiply_rows(Tile& tile) {
  for (const float* const operand : {static_cast<const float*>(tile.c), tile.residual, tile.gate}) {
    for (std::size_t r = 0; r < Rows && operand != nullptr; ++r) {
      FLOPWATCH_EACH_VECTOR __builtin_prefetch(operand + tile.offsets[r] + tile.column + (v * lanes));
    }
  }
  TileSums<Rows, Vectors> all;  // NOLINT(*-member-init): cleared next
  FLOPWATCH_EACH_ROW FLOPWATCH_EACH_VECTOR all.sums[r][v] = _mm512_setzero_ps();
  const Index step = Strided ? tile.a_step : 1;
  std::uintptr_t first = tile.ahead[0].address;
  std::uintptr_t second = tile.ahead[1].address;
  for (const Segment& segment : tile.segments) {
    const float* b = tile.b + (segment.b_row * tile_columns);
    const Index end = segment.depth * step;
    Index at = 0;
    for (; at < end - step; at += 2 * step, b += 2 * tile_columns) {
      __builtin_prefetch(reinterpret_cast<const void*>(first), 0, 2);   // NOLINT(performance-no-int-to-ptr)
      __builtin_prefetch(reinterpret_cast<const void*>(second), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      first += tile.ahead[0].step;
      second += tile.ahead[1].step;
      all.add_term(segment.a, at, b);
      all.add_term(segment.a, at + step, b + tile_columns);
    }
    if (at < end) all.add_term(segment.a, at, b);
  }
  tile.ahead[0].address = first;
  tile.ahead[1].address = second;
  const auto last = static_cast<__mmask16>(0xffffU >> ((Vectors * lanes) - to_size(tile.columns)));
  FLOPWATCH_EACH_ROW all.store_row(tile, r, last);
}
// NOLINTEND(*-avoid-c-arrays)

#undef FLOPWATCH_EACH_ROW
#undef FLOPWATCH_EACH_VECTOR
#undef FLOPWATCH_AVX512_INLINE

template <bool Strided>
void multiply_tile(Tile& tile) {
  static constexpr auto shapes = []<std::size_t... I>(std::index_sequence<I...>) {
    return std::array{&multiply_rows<(I / 4) + 1, (I % 4) + 1, Strided>...};
  }(std::make_index_sequence<4 * tile_rows>{});
  shapes[to_size((4 * (tile.rows - 1)) + ((tile.columns - 1) / lanes))](tile);
}

inline constexpr Tiler tiler{.name = "avx512",
                             .columns = tile_columns,
                             .terms_per_fetch = 2,
                             .block_floats = 131072,
                             .multiply = multiply_tile<false>,
                             .multiply_strided = multiply_tile<true>};

}  // namespace flopwatch::detail::cpu::avx512
