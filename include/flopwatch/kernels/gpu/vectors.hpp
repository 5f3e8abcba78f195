#pragma once

// Vector loads and stores, and the conversions between stored elements and float.

#include <cstdint>
#include <type_traits>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/kernels/gpu/portable.hpp"

namespace flopwatch::detail::gpu {

/// An element that is stored as a float and multiplied with 11 significant bits.
struct Tf32 {
  float value;
};

template <int N>
struct alignas(N < 4 ? 4 * N : 16) Words : Array<std::uint32_t, N> {};

/// The widest access that a thread can make.
using Chunk = Words<4>;

template <class T>
inline constexpr int per_word = 4 / static_cast<int>(sizeof(T));

template <class T>
inline constexpr int per_chunk = 4 * per_word<T>;

template <class T>
using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t>;

/// How much of a vector exists. Only a whole and aligned one moves in one access.
struct Extent {
  int count = 0;
  bool whole = false;
};

/// For a vector of `width` at a place with `left` elements from there on.
FLOPWATCH_DEVICE Extent extent_of(Index left, int width, bool aligned) {
  return {static_cast<int>(lesser<Index>(left, width)), aligned && left >= width};
}

/// What does not exist reads as 0. `step` is for a vector that is not whole.
template <class T, int N = 4>
FLOPWATCH_DEVICE Words<N> load_words(const void* base, Index at, Extent extent, Index step = 1) {
  const Bits<T>* const first = static_cast<const Bits<T>*>(base) + at;
  if (extent.whole) return *reinterpret_cast<const Words<N>*>(first);
  Words<N> words{};
  FLOPWATCH_UNROLL
  for (int i = 0; i < N * per_word<T>; ++i) {
    if (i < extent.count)
      words[i / per_word<T>] |= std::uint32_t{first[i * step]} << (16 * (i % per_word<T>));
  }
  return words;
}

template <class T, int N>
FLOPWATCH_DEVICE Bits<T> element_of(const Words<N>& words, int i) {
  return static_cast<Bits<T>>(words[i / per_word<T>] >> (16 * (i % per_word<T>)));
}

template <class T, int N>
FLOPWATCH_DEVICE void store_words(void* base, Index at, Extent extent, const Words<N>& words) {
  Bits<T>* const first = static_cast<Bits<T>*>(base) + at;
  if (extent.whole) {
    *reinterpret_cast<Words<N>*>(first) = words;
    return;
  }
  FLOPWATCH_UNROLL
  for (int i = 0; i < N * per_word<T>; ++i) {
    if (i < extent.count) first[i] = element_of<T>(words, i);
  }
}

template <class Isa, class T>
FLOPWATCH_DEVICE Floats<per_word<T>> widen_word(std::uint32_t word) {
  if constexpr (std::is_same_v<T, Half>) {
    return Isa::from_f16(word);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return {{same_bits<float>(word << 16U), same_bits<float>(word & 0xffff0000U)}};
  } else {
    return {{same_bits<float>(word)}};
  }
}

template <class Isa, class T, int N>
FLOPWATCH_DEVICE Floats<N * per_word<T>> widen(const Words<N>& words) {
  Floats<N * per_word<T>> values{};
  FLOPWATCH_UNROLL
  for (int i = 0; i < N; ++i) {
    const Floats<per_word<T>> some = widen_word<Isa, T>(words[i]);
    FLOPWATCH_UNROLL
    for (int j = 0; j < per_word<T>; ++j) values[(i * per_word<T>)+j] = some[j];
  }
  return values;
}

/// For a target that has no instruction for it.
FLOPWATCH_DEVICE std::uint32_t rounded_to_bf16(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  return (bits & 0x7fffffffU) > 0x7f800000U ? 0x7fc0U : (bits + 0x7fffU + ((bits >> 16U) & 1U)) >> 16U;
}

/// Likewise. Ties go away from zero, as with NVIDIA's instruction.
FLOPWATCH_DEVICE std::uint32_t rounded_to_tf32(std::uint32_t word) {
  return (word & 0x7fffffffU) >= 0x7f800000U ? word : (word + 0x1000U) & ~0x1fffU;
}

/// Rounds to nearest even.
template <class Isa, class T, int N>
FLOPWATCH_DEVICE Words<N / per_word<T>> narrow(const Floats<N>& values) {
  Words<N / per_word<T>> words{};
  FLOPWATCH_UNROLL
  for (int i = 0; i < N / per_word<T>; ++i) {
    if constexpr (std::is_same_v<T, Half>) {
      words[i] = Isa::to_f16(values[2 * i], values[(2 * i) + 1]);
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      words[i] = Isa::to_bf16(values[2 * i], values[(2 * i) + 1]);
    } else {
      words[i] = same_bits<std::uint32_t>(values[i]);
    }
  }
  return words;
}

/// Whether an element takes 32 bits. The others take 16.
FLOPWATCH_DEVICE bool is_wide(KernelType dtype) {
  switch (dtype) {
    case KernelType::f32: return true;
    case KernelType::f16:
    case KernelType::bf16: break;
  }
  return false;
}

/// Tells the two 16-bit types apart.
FLOPWATCH_DEVICE bool is_f16(KernelType dtype) {
  switch (dtype) {
    case KernelType::f16: return true;
    case KernelType::f32:
    case KernelType::bf16: break;
  }
  return false;
}

template <class Isa, int N>
FLOPWATCH_DEVICE auto widen_from(KernelType dtype, const Words<N>& words) {
  return is_f16(dtype) ? widen<Isa, Half>(words) : widen<Isa, BFloat16>(words);
}

template <class Isa, int N>
FLOPWATCH_DEVICE auto narrow_to(KernelType dtype, const Floats<N>& values) {
  return is_f16(dtype) ? narrow<Isa, Half>(values) : narrow<Isa, BFloat16>(values);
}

/// Four elements of a type that is known only at run time. That saves a kernel for each type, where the
/// branch costs nothing.
FLOPWATCH_DEVICE Chunk fetch_four(const void* base, KernelType dtype, Index at, Extent extent,
                                  Index step = 1) {
  if (is_wide(dtype)) return load_words<float>(base, at, extent, step);
  const Words<2> words = load_words<Half, 2>(base, at, extent, step);
  return {{{words[0], words[1]}}};
}

template <class Isa>
FLOPWATCH_DEVICE Floats<4> widen_four(const Chunk& fetched, KernelType dtype) {
  if (is_wide(dtype)) return widen<Isa, float>(fetched);
  const Words<2> words{{{fetched[0], fetched[1]}}};
  return widen_from<Isa>(dtype, words);
}

template <class Isa>
FLOPWATCH_DEVICE Floats<4> load_four(const void* base, KernelType dtype, Index at, Extent extent,
                                     Index step = 1) {
  return widen_four<Isa>(fetch_four(base, dtype, at, extent, step), dtype);
}

template <class Isa>
FLOPWATCH_DEVICE void store_four(void* base, KernelType dtype, Index at, Extent extent,
                                 const Floats<4>& values) {
  if (is_wide(dtype)) {
    store_words<float>(base, at, extent, narrow<Isa, float>(values));
  } else {
    store_words<Half>(base, at, extent, narrow_to<Isa>(dtype, values));
  }
}

/// Eight elements of a type that is known only at run time. `at` and the extent's count are even.
FLOPWATCH_DEVICE Array<Chunk, 2> fetch_eight(const void* base, KernelType dtype, Index at,
                                             Extent extent = {8, true}) {
  const int halve = is_wide(dtype) ? 0 : 1;
  Array<Chunk, 2> fetched{{load_words<float>(base, at >> halve, {extent.count >> halve, extent.whole})}};
  if (is_wide(dtype)) fetched[1] = load_words<float>(base, at + 4, {extent.count - 4, extent.whole});
  return fetched;
}

template <class Isa>
FLOPWATCH_DEVICE Floats<8> widen_eight(const Array<Chunk, 2>& fetched, KernelType dtype) {
  if (is_wide(dtype)) return same_bits<Floats<8>>(fetched);
  return widen_from<Isa>(dtype, fetched[0]);
}

template <int N>
FLOPWATCH_DEVICE float plus_dot(float sum, const Floats<N>& a, const Floats<N>& b) {
  FLOPWATCH_UNROLL
  for (int i = 0; i < N; ++i) sum += a[i] * b[i];
  return sum;
}

/// A block starts to bring `bytes` into L2.
template <class Isa>
FLOPWATCH_DEVICE void prefetch_bytes(const void* first, int bytes) {
  constexpr int line = 128;
  FLOPWATCH_NO_UNROLL
  for (int at = line * Isa::thread(); at < bytes; at += line * block_threads)
    Isa::prefetch(static_cast<const char*>(first) + at);
}

/// A value for each of N channels.
template <int N>
FLOPWATCH_DEVICE Floats<N> load_floats(const float* base, Index at, Extent extent) {
  const Words<N> words = load_words<float, N>(base, at, extent);
  Floats<N> values{};
  FLOPWATCH_UNROLL
  for (int i = 0; i < N; ++i) values[i] = same_bits<float>(words[i]);
  return values;
}

template <int N>
FLOPWATCH_DEVICE void add_to(Floats<N>& values, const Floats<N>& more) {
  FLOPWATCH_UNROLL
  for (int i = 0; i < N; ++i) values[i] += more[i];
}

}  // namespace flopwatch::detail::gpu
