#pragma once

// Loops over floats that use AVX-512 or AVX2 where the CPU has them, whatever flags the program is compiled
// with.

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "flopwatch/kernels/cpu/threads.hpp"
#include "flopwatch/system/instruction_sets.hpp"

// Unrolls the next loop up to `count` times. With a sanitizer's checks in every copy, a tile would take
// minutes to compile.
#ifdef FLOPWATCH_INSTRUMENTED
#define FLOPWATCH_UNROLL_BY(count)
#else
#define FLOPWATCH_PRAGMA(text) _Pragma(#text)
#define FLOPWATCH_UNROLL_BY(count) FLOPWATCH_PRAGMA(GCC unroll count)
#endif

// Between these stands code that `vectorized` calls. Clang's `flatten` inlines only one level of calls, and
// a function that is left out of line would be compiled for the program's own target alone.
#if defined(__clang__) && defined(__OPTIMIZE__) && !defined(FLOPWATCH_INSTRUMENTED)
#define FLOPWATCH_BEGIN_VECTOR_CODE \
  _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define FLOPWATCH_END_VECTOR_CODE _Pragma("clang attribute pop")
#else
#define FLOPWATCH_BEGIN_VECTOR_CODE
#define FLOPWATCH_END_VECTOR_CODE
#endif

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

inline constexpr Index lanes = 8;
using Lanes [[gnu::vector_size(lanes * sizeof(float))]] = float;
using WideLanes [[gnu::vector_size(2 * lanes * sizeof(float))]] = float;

/// How many parts to cut `rows` of `width` elements into. Little work is not worth waking a thread for.
inline Index part_count(int threads, Index rows, Index width) {
  constexpr Index least_elements = 8192;
  return std::clamp<Index>(rows * width / least_elements, 1, std::min(rows, Index{4} * threads));
}

/// Calls `body(span, part)` in parallel, for each of part_count spans of rows.
template <class Body>
void for_spans(int threads, Index rows, Index width, const Body& body) {
  const Index parts = part_count(threads, rows, width);
  parallel_for(threads, parts, [&](Index part, Index) { body(share(rows, parts, part), part); });
}

/// The same, vectorized.
template <class Body>
void for_rows(int threads, Index rows, Index width, const Body& body) {
  for_spans(threads, rows, width, [&](Span span, Index part) { vectorized([&] { body(span, part); }); });
}

/// A piece of this many floats stays in the first-level cache between two loops over it.
inline constexpr Index chunk_elements = 1024;

/// Calls `body(first, count)` on chunks that cover `elements`.
template <class Body>
void for_chunks(int threads, Index elements, const Body& body) {
  for_rows(threads, divide_up(elements, chunk_elements), chunk_elements, [&](Span chunks, Index) {
    for (Index first = chunks.begin * chunk_elements; first < chunks.end * chunk_elements;
         first += chunk_elements) {
      body(first, std::min(chunk_elements, elements - first));
    }
  });
}

/// Asks for the line that lies `bytes` on, which may be past the end of the array.
inline void prefetch_ahead(const void* address, std::uintptr_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(address) + bytes));
  asm volatile("");  // Or GCC finds that the function has no effect, and drops its calls.
}

/// How far ahead of its use a stream of weights is fetched.
inline constexpr std::uintptr_t stream_ahead_bytes = 2048;

/// `condition ? yes : no` on the bits, since compilers will not vectorize a branch around arithmetic that may
/// trap.
inline float select(bool condition, float yes, float no) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  const auto bits = std::bit_cast<std::uint32_t>(no);
  return std::bit_cast<float>(bits ^ ((bits ^ std::bit_cast<std::uint32_t>(yes)) & mask));
}

/// As std::isnan, which -ffast-math makes false. Unlike is_nan, it can be vectorized.
inline bool has_nan_bits(float value) {
  return (std::bit_cast<std::int32_t>(value) & 0x7fffffff) > 0x7f800000;
}

/// As std::min, in which GCC sees a branch.
template <std::integral T>
T smaller(T a, T b) {
  return a < b ? a : b;
}

/// e^x within 2 units in the last place. It gives 0 below -87, where subnormals begin, and saturates
/// above 88.
inline float exponential(float x) {
  // As integers, the positive floats keep their order, and so do the magnitudes of the negative ones.
  const std::uint32_t above = smaller(std::bit_cast<std::uint32_t>(x), std::bit_cast<std::uint32_t>(-87.0F));
  const auto clamped =
      std::bit_cast<float>(smaller(static_cast<std::int32_t>(above), std::bit_cast<std::int32_t>(88.0F)));
  const auto biased = static_cast<std::int32_t>((clamped * 1.442695041F) + 127.5F);
  const auto n = static_cast<float>(biased - 127);
  const float r =
      (clamped - (n * 0.693145752F)) - (n * 1.42860682e-6F);  // ln 2 in two parts; the first is exact
  float series = (r * 0.00138145604F) + 0.0083687352F;        // A minimax fit, within 4e-9.
  series = (series * r) + 0.041668389F;
  series = (series * r) + 0.166665211F;
  series = (((((series * r) + 0.49999994F) * r) + 1) * r) + 1;
  const auto power = std::bit_cast<float>(biased << 23);
  return select(has_nan_bits(x), x, select(x >= -87.0F, series * power, 0.0F));
}

/// In place. A loop over std::sqrt is not vectorized, because that may set errno.
inline void square_roots(float* values, Index count) {
  Index i = 0;
#if FLOPWATCH_X86
  for (; i + 4 <= count; i += 4) _mm_storeu_ps(values + i, _mm_sqrt_ps(_mm_loadu_ps(values + i)));
#endif
  for (; i < count; ++i) values[i] = std::sqrt(values[i]);
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
