#pragma once

// Where a decoder's kernels find their place in the cache.

#include <cstdint>

#include "flopwatch/kernels/gpu/vectors.hpp"

namespace flopwatch::detail::gpu {

/// The place of the first new token. It is read on the device, so one captured launch serves every step.
struct Position {
  const std::int32_t* value = nullptr;
  int last = 0;

  [[nodiscard]] FLOPWATCH_DEVICE int read() const { return lesser(greater(*value, 0), last); }
};

/// A cache is that of one KV head of one sequence. Its queries count through the heads that share it, and
/// then through tokens.
struct AttentionProblem {
  const void* q = nullptr;
  const void* keys = nullptr;
  const void* values = nullptr;
  Position position{};
  void* y = nullptr;
  KernelType dtype = KernelType::f32;
  KernelType cache_dtype = KernelType::f32;
  int tokens = 0;
  int queries = 0;
  int capacity = 0;
  int head_size = 0;
  Divisor share{};
  Divisor kv_heads{};
  float scale = 1;  ///< It makes scores powers of two.

  /// The row of q and of y. Here and below, a query beyond the last repeats it.
  [[nodiscard]] FLOPWATCH_DEVICE Index row(int cache, int query) const {
    const Divisor::Division sequence = kv_heads.divide(cache);
    const Divisor::Division token = share.divide(lesser(query, queries - 1));
    const Index step = (Index{sequence.quotient} * tokens) + token.quotient;
    return (((step * kv_heads.value()) + sequence.remainder) * share.value()) + token.remainder;
  }

  /// How many keys a query sees.
  [[nodiscard]] FLOPWATCH_DEVICE int seen(int first_place, int query) const {
    return first_place + share.divide(lesser(query, queries - 1)).quotient + 1;
  }

  [[nodiscard]] FLOPWATCH_DEVICE Index key_at(int cache, int key) const {
    return ((Index{cache} * capacity) + key) * head_size;
  }
};

}  // namespace flopwatch::detail::gpu
