#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"
#include "flopwatch/ops/common/linear_algebra.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

namespace detail {

/// Of the two products, without the scores that causality leaves out.
inline Index attention_flops(const AttentionShape& shape, Index position) {
  return product(
      {2, shape.batch, shape.heads, shape.head_size, shape.tokens, (2 * position) + shape.tokens + 1});
}

}  // namespace detail

/// y = softmax(q keys' / sqrt(head_size)) values, where new token t sees the cache up to place position + t.
/// Its counts are those of a full cache.
///
/// Operands: q, keys, values, position and y, shaped as Rope's.
struct CausalAttention {
  AttentionShape shape{};
  std::optional<DType> dtype{};
  std::optional<DType> cache_dtype{};  ///< Unset, it follows `dtype`.

  using BuiltIn = CausalAttention;
  static constexpr std::string_view kind = "causal-attention";

  [[nodiscard]] Operands operands() const {
    detail::require_valid(shape);
    const DType type = detail::float_type(dtype);
    const DType cached = detail::float_type(cache_dtype.value_or(type));
    Operands all{detail::heads_operand(shape, "q", 0, type, Access::read),
                 detail::cache_operand(shape, "keys", cached, Access::read),
                 detail::cache_operand(shape, "values", cached, Access::read),
                 detail::position_operand(shape.tokens, shape.capacity),
                 detail::heads_operand(shape, "y", 0, type, Access::write)};
    all[0].values = {-4, 4};  // With flat weights, a wrong score would hardly show.
    all[1].weights = all[2].weights = true;
    all.back().terms = shape.capacity + shape.head_size;
    return all;
  }

  [[nodiscard]] Index flops() const { return detail::attention_flops(shape, shape.capacity - shape.tokens); }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return detail::attention_fields(*this); }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  /// The cache is full. The scores spread over hundreds, so that any block of keys may bring a new maximum,
  /// or they all lie near -1,000.
  [[nodiscard]] HardCases hard_cases() const {
    const HardInput full = detail::full_cache(shape);
    const double key = -detail::large_logit / 8 / std::sqrt(static_cast<double>(shape.head_size));
    return {{"full-cache", {full}},
            {"large score", {full, {"q", {-512, 512}}}},
            {"large negative score", {{"q", {7, 9}}, {"keys", {1.01 * key, 0.99 * key}}}}};
  }

  void slice(Slicer& slicer) { detail::slice_caches(slicer, shape, 2 * shape.tokens * shape.share()); }

  [[nodiscard]] Index reference_scratch() const {
    return detail::product({2, shape.batch, shape.kv_heads, shape.capacity, shape.head_size});
  }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

namespace detail {

/// One query against the first `seen` keys and values.
inline std::vector<double> attend(const std::vector<double>& query, const std::vector<double>& keys,
                                  const std::vector<double>& values, Index seen) {
  const Index size = std::ssize(query);
  std::vector<double> scores(to_size(seen));
  for (Index s = 0; s < seen; ++s)
    scores[to_size(s)] =
        dot(query.data(), keys.data() + (s * size), size) / std::sqrt(static_cast<double>(size));
  const double largest = std::ranges::max(scores);
  for (double& score : scores) score = std::exp(score - largest);
  const double total = sum_of(seen, [&](Index s) { return scores[to_size(s)]; });
  std::vector<double> mix(to_size(size));
  for (Index s = 0; s < seen; ++s)
    add_scaled(scores[to_size(s)] / total, values.data() + (s * size), mix.data(), size);
  return mix;
}

}  // namespace detail

template <class S>
void CausalAttention::reference(const Arguments& arguments) const {
  const Index size = shape.head_size;
  const Index position = detail::position_of(arguments, shape.tokens, shape.capacity);
  const auto copy = [&](std::string_view name, Index first, Index rows) {
    const S* const begin = arguments.get<S>(name) + (first * size);
    return std::vector<double>(begin, begin + (rows * size));
  };
  for (Index cache = 0; cache < shape.batch * shape.kv_heads; ++cache) {
    const std::vector<double> keys = copy("keys", cache * shape.capacity, position + shape.tokens);
    const std::vector<double> values = copy("values", cache * shape.capacity, position + shape.tokens);
    for (Index i = 0; i < shape.tokens * shape.share(); ++i) {
      const Index token = i / shape.share();
      const Index row = (((cache / shape.kv_heads * shape.tokens) + token) * shape.heads) +
                        (cache % shape.kv_heads * shape.share()) + (i % shape.share());
      std::ranges::transform(detail::attend(copy("q", row, 1), keys, values, position + token + 1),
                             arguments.get<S>("y") + (row * size),
                             [](double value) { return static_cast<S>(value); });
    }
  }
}

}  // namespace flopwatch
