#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/kv_cache.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// Rotary position embedding. Turns the queries and keys of the new tokens, pairing element i with
/// i + head_size / 2, and puts their keys and values into the cache from `position` on.
///
/// Operands: qkv [batch, tokens, kv_heads, share + 2, head_size], which has each KV head's queries, key and
/// value; rotations [capacity, head_size], the cosines and then the sines of each position; position (i32);
/// keys and values [batch, kv_heads, capacity, head_size]; q [batch, tokens, heads, head_size].
struct Rope {
  AttentionShape shape{};
  std::optional<DType> dtype{};
  std::optional<DType> cache_dtype{};  ///< Unset, it follows `dtype`.

  using BuiltIn = Rope;
  static constexpr std::string_view kind = "rope";

  [[nodiscard]] Operands operands() const {
    detail::require_valid(shape);
    const DType type = detail::float_type(dtype);
    Operands all{detail::heads_operand(shape, "qkv", 2, type, Access::read),
                 {.name = "rotations",
                  .shape = {shape.capacity, shape.head_size},
                  .dtype = accumulator_of(type),
                  .axes = "sc",
                  .used = shape.tokens * shape.head_size},
                 detail::position_operand(shape.tokens, shape.capacity)};
    for (const std::string_view name : {"keys", "values"}) {
      all.push_back(
          detail::cache_operand(shape, name, detail::float_type(cache_dtype.value_or(type)), Access::update));
      // An update counts as a read and a write, and these are only written.
      all.back().used = detail::product({shape.batch, shape.tokens, shape.kv_heads, shape.head_size / 2});
    }
    all.push_back(detail::heads_operand(shape, "q", 0, type, Access::write));
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return detail::attention_fields(*this); }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] HardCases hard_cases() const { return {{"full-cache", {detail::full_cache(shape)}}}; }

  void slice(Slicer& slicer) { detail::slice_caches(slicer, shape, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Rope::reference(const Arguments& arguments) const {
  const Index size = shape.head_size;
  const Index position = detail::position_of(arguments, shape.tokens, shape.capacity);
  for (Index row = 0; row < shape.batch * shape.tokens * shape.kv_heads; ++row) {
    const Index place = position + (row / shape.kv_heads % shape.tokens);
    const Index cache = ((row / shape.kv_heads / shape.tokens * shape.kv_heads) + (row % shape.kv_heads));
    const Index cached = ((cache * shape.capacity) + place) * size;
    const S* const cosines = arguments.get<S>("rotations") + (place * size);
    const S* const sines = cosines + (size / 2);
    const S* x = arguments.get<S>("qkv") + (row * (shape.share() + 2) * size);
    for (Index head = 0; head <= shape.share(); ++head, x += size) {
      S* const y = head < shape.share() ? arguments.get<S>("q") + (((row * shape.share()) + head) * size)
                                        : arguments.get<S>("keys") + cached;
      for (Index i = 0, j = size / 2; j < size; ++i, ++j) {
        y[i] = static_cast<S>((double{x[i]} * cosines[i]) - (double{x[j]} * sines[i]));
        y[j] = static_cast<S>((double{x[j]} * cosines[i]) + (double{x[i]} * sines[i]));
      }
    }
    std::copy_n(x, size, arguments.get<S>("values") + cached);
  }
}

}  // namespace flopwatch
