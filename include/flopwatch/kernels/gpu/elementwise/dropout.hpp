#pragma once

#include <cstdint>

#include "flopwatch/kernels/gpu/vectors.hpp"

namespace flopwatch::detail::gpu {

/// As random_word, which device code cannot call.
FLOPWATCH_DEVICE std::uint32_t mask_word(std::uint32_t key, std::uint32_t place) {
  std::uint32_t word = key + (place * 0x9e3779b9U);
  word = (word ^ (word >> 16U)) * 0x85ebca6bU;
  word = (word ^ (word >> 13U)) * 0xc2b2ae35U;
  return word ^ (word >> 16U);
}

/// For one block.
struct Keys {
  using Shared = NoShared;

  Index count = 0;
  std::int64_t* counter = nullptr;
  std::int32_t* keys = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const std::int64_t first = *counter;
    Isa::sync();
    if (Isa::thread() == 0) *counter = first + count;
    for (Index i = Isa::thread(); i < count; i += block_threads) {
      const auto number = static_cast<std::uint64_t>(first + i);
      const std::uint32_t high = mask_word(1, static_cast<std::uint32_t>(number >> 32U));
      keys[i] = static_cast<std::int32_t>(mask_word(high, static_cast<std::uint32_t>(number)) >> 1U);
    }
  }
};

/// A chunk to each thread.
template <class T>
struct Drop {
  using Shared = NoShared;

  Index width = 0;
  Divisor item_chunks{};
  int chunks = 0;
  std::uint32_t threshold = 0;
  float gain = 1;
  const void* x = nullptr;
  const std::int32_t* keys = nullptr;
  const void* residual = nullptr;
  void* y = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    constexpr int size = per_chunk<T>;
    const int chunk = (Isa::block() * block_threads) + Isa::thread();
    if (chunk >= chunks) return;
    const Divisor::Division item = item_chunks.divide(chunk);
    const Index place = Index{item.remainder} * size;
    const Index at = (item.quotient * width) + place;
    const Extent extent = extent_of(width - place, size, width % size == 0);
    const Chunk first = load_words<T>(x, at, extent);
    const Chunk second = residual != nullptr ? load_words<T>(residual, at, extent) : Chunk{};
    const auto key = static_cast<std::uint32_t>(keys[item.quotient]);
    Floats<size> values = widen<Isa, T>(first);
    FLOPWATCH_UNROLL
    for (int i = 0; i < size; ++i)
      values[i] =
          mask_word(key, static_cast<std::uint32_t>(place + i)) >= threshold ? gain * values[i] : 0.0F;
    add_to(values, widen<Isa, T>(second));
    store_words<T>(y, at, extent, narrow<Isa, T>(values));
  }
};

}  // namespace flopwatch::detail::gpu
