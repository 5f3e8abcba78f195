#pragma once

// What the ops on a cache of keys and values share. How far the cache is filled is a tensor, `position`, so
// one prepared kernel serves every step of a generation.

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/slicer.hpp"

namespace flopwatch {

namespace detail {

/// The place of the first of `tokens` new ones. Kernels clamp it to this range. It is timed at its last.
inline Operand position_operand(Index tokens, Index capacity) {
  require_positive("tokens", tokens);
  require_between("the capacity", static_cast<double>(capacity), static_cast<double>(tokens), 1e9);
  const auto last = static_cast<double>(capacity - tokens);
  return {.name = "position",
          .shape = {1},
          .dtype = DType::i32,
          .values = {0, last},
          .timed_values = ValueRange{last, last}};
}

/// For a kernel whose memory the host can read.
inline Index position_of(const Arguments& arguments, Index tokens, Index capacity) {
  return std::clamp<Index>(*arguments.get<std::int32_t>("position"), 0, capacity - tokens);
}

}  // namespace detail

struct AttentionShape {
  Index batch = 1;
  Index tokens = 1;  ///< New ones, of each sequence.
  Index heads = 0;
  Index kv_heads = 0;   ///< Each serves heads / kv_heads neighbouring query heads.
  Index head_size = 0;  ///< Even, and at most 256.
  Index capacity = 0;   ///< Tokens that the cache holds of each sequence.

  [[nodiscard]] constexpr Index share() const { return heads / kv_heads; }
};

namespace detail {

inline constexpr Index largest_head_size = 256;

inline void require_valid(const AttentionShape& shape) {
  require_positive("the batch", shape.batch);
  require_positive("heads", shape.heads);
  require_positive("kv_heads", shape.kv_heads);
  if (shape.heads % shape.kv_heads != 0)
    bad_input(shape.heads, " heads cannot share ", shape.kv_heads, " KV heads evenly; use a divisor");
  if (shape.head_size < 2 || shape.head_size > largest_head_size || shape.head_size % 2 != 0)
    bad_input("the head size is ", shape.head_size, "; it must be even, and from 2 to ", largest_head_size);
  position_operand(shape.tokens, shape.capacity);
}

/// Puts the new tokens at the end of the cache.
inline HardInput full_cache(const AttentionShape& shape) {
  const auto last = static_cast<double>(shape.capacity - shape.tokens);
  return {"position", {last, last}};
}

/// For each token and KV head, its query heads and then `more`.
inline Operand heads_operand(const AttentionShape& shape, std::string_view name, Index more, DType dtype,
                             Access access) {
  return {name,
          {shape.batch, shape.tokens, shape.kv_heads, sum({shape.share(), more}), shape.head_size},
          dtype,
          access,
          "ntghc"};
}

inline Operand cache_operand(const AttentionShape& shape, std::string_view name, DType dtype, Access access) {
  return {name, {shape.batch, shape.kv_heads, shape.capacity, shape.head_size}, dtype, access, "ngsc"};
}

template <class D>
Fields attention_fields(D& op) {
  return {{"batch", op.shape.batch},
          {"tokens", op.shape.tokens},
          {"heads", op.shape.heads},
          {"kv_heads", op.shape.kv_heads},
          {"head_size", op.shape.head_size},
          {"capacity", op.shape.capacity},
          {"dtype", op.dtype},
          {"cache_dtype", op.cache_dtype}};
}

/// Takes some sequences and some KV heads, each with all of its queries.
inline void slice_caches(Slicer& slicer, AttentionShape& shape, Index cost_of_element) {
  const Index share = shape.share();
  slicer.cut({{'n', &shape.batch, 2}, {'g', &shape.kv_heads, 2}},
             product({cost_of_element, shape.capacity, shape.head_size}));
  shape.heads = shape.kv_heads * share;
}

}  // namespace detail
}  // namespace flopwatch
