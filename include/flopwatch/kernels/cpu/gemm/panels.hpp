#pragma once

// Copies a strided matrix into the panels that a tile reads.

#include <immintrin.h>

#include <algorithm>

#include "flopwatch/kernels/cpu/gemm/tile.hpp"

namespace flopwatch::detail::cpu {

/// A tile reads columns in groups of this many: one cache line.
inline constexpr Index line_floats = 16;

/// Eight rows of four floats become four rows of eight.
[[gnu::target("avx2"), gnu::always_inline]] inline void transpose_8x4(const float* from, Index from_pitch,
                                                                      float* to, Index to_pitch) {
  const __m256 first = _mm256_loadu2_m128(from + (4 * from_pitch), from);
  const __m256 second = _mm256_loadu2_m128(from + (5 * from_pitch), from + from_pitch);
  const __m256 third = _mm256_loadu2_m128(from + (6 * from_pitch), from + (2 * from_pitch));
  const __m256 fourth = _mm256_loadu2_m128(from + (7 * from_pitch), from + (3 * from_pitch));
  const __m256 low_12 = _mm256_unpacklo_ps(first, second);
  const __m256 low_34 = _mm256_unpacklo_ps(third, fourth);
  const __m256 high_12 = _mm256_unpackhi_ps(first, second);
  const __m256 high_34 = _mm256_unpackhi_ps(third, fourth);
  _mm256_storeu_ps(to, _mm256_shuffle_ps(low_12, low_34, 0x44));
  _mm256_storeu_ps(to + to_pitch, _mm256_shuffle_ps(low_12, low_34, 0xee));
  _mm256_storeu_ps(to + (2 * to_pitch), _mm256_shuffle_ps(high_12, high_34, 0x44));
  _mm256_storeu_ps(to + (3 * to_pitch), _mm256_shuffle_ps(high_12, high_34, 0xee));
}

/// Copies `depth` x `columns` into a panel that is `width` wide, with zeros up to the end of the last line.
[[gnu::target("avx2")]] inline void pack_panel(const float* source, Index row_stride, Index column_stride,
                                               Index depth, Index columns, float* panel, Index width) {
  const Index whole = columns / line_floats * line_floats;
  Index done = 0;  // Rows whose whole lines are copied.
  for (; column_stride == 1 && done < depth; ++done) {
    for (Index j = 0; j < whole; j += 8)
      _mm256_storeu_ps(panel + (done * width) + j, _mm256_loadu_ps(source + (done * row_stride) + j));
  }
  if (column_stride != 1 && row_stride == 1) {
    done = depth / 4 * 4;
    for (Index j = 0; j < whole; j += 8) {
      for (Index k = 0; k < done; k += 4)
        transpose_8x4(source + (j * column_stride) + k, column_stride, panel + (k * width) + j, width);
    }
  }
  const Index end = divide_up(columns, line_floats) * line_floats;
  for (Index k = whole == end ? done : 0; k < depth; ++k) {
    for (Index j = k < done ? whole : 0; j < end; ++j)
      panel[(k * width) + j] = j < columns ? source[(k * row_stride) + (j * column_stride)] : 0;
  }
}

}  // namespace flopwatch::detail::cpu
