#pragma once

// A few rows times weights that are read once, as they are stored: a decoder's step with float weights.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/kernels/cpu/row_sums.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::cpu {

/// Every other kernel must first convert a b of another type, so streaming then pays for more rows.
inline bool suits_streaming(const Matmul& op) {
  return op.m <= (op.b_dtype ? 64 : 16) && op.k % 8 == 0 && op.batch == 1 && op.transpose_b &&
         !op.transpose_a && !op.accumulate && op.lda + op.ldb + op.ldc == 0 &&
         op.epilogue == Epilogue{.residual = op.epilogue.residual};
}

/// Up to three rows of a with four rows of b.
struct Dots {
  const float* a = nullptr;
  Index rows = 0;
  Index depth = 0;
  std::array<const std::byte*, 4> b{};
  DType b_dtype = DType::f32;
  std::array<std::array<float, 4>, 3> sums{};
};

inline void dot_portably(Dots& dots) {
  Buffers<256> buffers;
  dots.sums = {};
  for (Index first = 0; first < dots.depth; first += 256) {
    const Index count = std::min<Index>(256, dots.depth - first);
    for (std::size_t j = 0; j < 4; ++j) {
      // NOLINTNEXTLINE(*-const-cast): it is only read
      const float* const b =
          Stored(const_cast<std::byte*>(dots.b[j]), dots.b_dtype).read(first, count, buffers.first());
      for (Index r = 0; r < dots.rows; ++r) {
        const float* const a = dots.a + (r * dots.depth) + first;
        dots.sums[to_size(r)][j] += sum_row(count, [=](Index k) { return a[k] * b[k]; });
      }
    }
  }
}

#if FLOPWATCH_X86
template <DType Type>
[[gnu::target("avx2,fma,f16c"), gnu::always_inline]] inline __m256 load_eight(const std::byte* address) {
  static_assert(Type == DType::f32 || Type == DType::f16 || Type == DType::bf16);
  if constexpr (Type == DType::f32) return _mm256_loadu_ps(reinterpret_cast<const float*>(address));
  const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(address));
  if constexpr (Type == DType::f16) return _mm256_cvtph_ps(halves);
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
}

template <DType Type, Index Rows>
[[gnu::target("avx2,fma,f16c"), gnu::noinline]] void dot_with_avx2(Dots& dots) {
  // NOLINTNEXTLINE(*-avoid-c-arrays): std::array would drop the type's attributes
  __m256 sums[to_size(4 * Rows)] = {};
  for (Index k = 0; k < dots.depth; k += 8) {
    FLOPWATCH_UNROLL_BY(4)
    for (Index j = 0; j < 4; ++j) {
      const std::byte* const address = dots.b[to_size(j)] + (k * size_of(Type));
      if (k * size_of(Type) % 64 == 0) prefetch_ahead(address, stream_ahead_bytes);
      const __m256 b = load_eight<Type>(address);
      FLOPWATCH_UNROLL_BY(3)
      for (Index r = 0; r < Rows; ++r)
        sums[(4 * r) + j] =
            _mm256_fmadd_ps(_mm256_loadu_ps(dots.a + (r * dots.depth) + k), b, sums[(4 * r) + j]);
    }
  }
  FLOPWATCH_UNROLL_BY(3)
  for (Index r = 0; r < Rows; ++r) {
    const __m256 both = _mm256_hadd_ps(_mm256_hadd_ps(sums[4 * r], sums[(4 * r) + 1]),
                                       _mm256_hadd_ps(sums[(4 * r) + 2], sums[(4 * r) + 3]));
    _mm_storeu_ps(dots.sums[to_size(r)].data(),
                  _mm256_castps256_ps128(both) + _mm256_extractf128_ps(both, 1));
  }
}

template <DType Type>
void dot_any_rows(Dots& dots) {
  constexpr std::array by_rows{&dot_with_avx2<Type, 1>, &dot_with_avx2<Type, 2>, &dot_with_avx2<Type, 3>};
  by_rows[to_size(dots.rows - 1)](dots);
}
#endif

using DotFunction = void (*)(Dots&);

inline DotFunction best_dot([[maybe_unused]] DType dtype) {
#if FLOPWATCH_X86
  if (has_avx2_fma())
    return by_kernel_type<DotFunction>(dtype, dot_any_rows<DType::f32>, dot_any_rows<DType::f16>,
                                       dot_any_rows<DType::bf16>);
#endif
  return dot_portably;
}

/// The four rows of b lie a quarter of the matrix apart, so that a thread reads four unbroken streams.
inline Kernel streamed_kernel(const Matmul& op, int threads, DotFunction dot) {
  const DType dtype = float_type(op.dtype);
  const DType b_dtype = op.b_dtype.value_or(dtype);
  const Index strands = divide_up(op.n, 4);
  const Index cuts = std::clamp<Index>(strands * op.k / 8192, 1, std::min(strands, Index{32} * threads));
  const auto run = [=](const Arguments& arguments) {
    const float* const a =
        Stored(arguments, "a").read(0, op.m * op.k, static_cast<float*>(arguments.workspace));
    const std::byte* const b = arguments.get<std::byte>("b");
    const Stored residual(arguments, "residual");
    const Stored c(arguments, "c");
    const auto multiply = [&](Index strand, Index row) {
      Dots dots{a + (row * op.k), std::min<Index>(3, op.m - row), op.k, {}, b_dtype};
      for (Index j = 0; j < 4; ++j)
        dots.b[to_size(j)] = b + (std::min(strand + (j * strands), op.n - 1) * op.k * size_of(b_dtype));
      dot(dots);
      for (Index i = 0; i < 4 * dots.rows; ++i) {
        const Index column = strand + (i % 4 * strands);
        if (column >= op.n) continue;
        const Index at = ((row + (i / 4)) * op.n) + column;
        float sum = dots.sums[to_size(i / 4)][to_size(i % 4)];
        if (float buffer = 0; op.epilogue.residual) sum += *residual.read(at, 1, &buffer);
        c.write(at, 1, &sum);
      }
    };
    parallel_for(threads, cuts, [&](Index cut, Index) {
      const Span own = share(strands, cuts, cut);
      const Index tiles = divide_up(op.m, 3);
      for (Index i = own.begin * tiles; i < own.end * tiles; ++i) multiply(i / tiles, i % tiles * 3);
    });
  };
  return {.name = "flopwatch streamed",
          .run = run,
          .workspace_bytes = dtype == DType::f32 ? 0 : product({op.m, op.k, size_of(DType::f32)}),
          .arithmetic = DType::f32};
}

}  // namespace flopwatch::detail::cpu
