#pragma once

// A dropout mask is a hash of its item's key and the element's place. So it is never stored, the backward
// pass is the same op on the gradient, and every backend drops the same elements.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

namespace detail {

/// A Weyl sequence from `key`, through the finaliser of MurmurHash3.
constexpr std::uint32_t random_word(std::uint32_t key, std::uint32_t place) {
  std::uint32_t word = key + (place * 0x9e3779b9U);
  word = (word ^ (word >> 16U)) * 0x85ebca6bU;
  word = (word ^ (word >> 13U)) * 0xc2b2ae35U;
  return word ^ (word >> 16U);
}

constexpr std::int32_t random_key(std::int64_t number) {
  const auto bits = static_cast<std::uint64_t>(number);
  const std::uint32_t high = random_word(1, static_cast<std::uint32_t>(bits >> 32U));
  return static_cast<std::int32_t>(random_word(high, static_cast<std::uint32_t>(bits)) >> 1U);
}

}  // namespace detail

/// Writes `count` random keys, and advances `counter` by as many.
///
/// Operands: counter (i64), keys (i32).
struct DrawKeys {
  Index count = 0;
  std::optional<DType> dtype{};

  using BuiltIn = DrawKeys;
  static constexpr std::string_view kind = "draw-keys";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("count", count);
    return {{.name = "counter", .dtype = DType::i64, .access = Access::update, .values = {0, 1e15}},
            {.name = "keys", .shape = {count}, .dtype = DType::i32, .access = Access::write}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"count", count}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

/// y = residual + x / (1 - rate), where a share of `rate` of the elements of x count as 0.
///
/// Operands: x, keys (i32, one per item), [residual], y.
struct Dropout {
  Index batch = 1;
  Index width = 0;  ///< The elements of one item.
  double rate = 0.5;
  bool residual = false;
  std::optional<DType> dtype{};

  using BuiltIn = Dropout;
  static constexpr std::string_view kind = "dropout";
  static constexpr double highest_rate = 0.99;

  /// An element stays if its random word is at least this.
  [[nodiscard]] std::uint32_t threshold() const { return static_cast<std::uint32_t>(rate * 0x1p32); }

  [[nodiscard]] Operands operands() const {
    detail::require_positive("the batch", batch);
    detail::require_positive("width", width);
    detail::require_between("the dropout rate", rate, 0, highest_rate);
    const Operand x{.name = "x", .shape = {batch, width}, .dtype = detail::float_type(dtype), .axes = "ne"};
    Operands all{x, {.name = "keys", .shape = {batch}, .dtype = DType::i32, .axes = "n", .values = {0, 2e9}}};
    if (residual) all.push_back(detail::input_like(x, "residual"));
    all.push_back(detail::output_like(x, "y", "x"));
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"batch", batch}, {"width", width}, {"rate", rate}, {"residual", residual}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'n', &batch, 2}}, 16 * width); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void DrawKeys::reference(const A& arguments) const {
  const std::int64_t counter = detail::reading<std::int64_t>(arguments, "counter")[0];
  const auto keys = detail::writing<std::int32_t>(arguments, "keys");
  for (Index i = 0; i < count; ++i) keys[i] = detail::random_key(counter + i);
  detail::writing<std::int64_t>(arguments, "counter")[0] = counter + count;
}

template <class S, detail::ReferenceArguments A>
void Dropout::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto keys = detail::reading<std::int32_t>(arguments, "keys");
  const auto added = detail::reading<S>(arguments, "residual");
  const auto y = detail::writing<S>(arguments, "y");
  for (Index i = 0; i < batch * width; ++i) {
    const bool stays = detail::random_word(static_cast<std::uint32_t>(keys[i / width]),
                                           static_cast<std::uint32_t>(i % width)) >= threshold();
    y[i] = static_cast<S>((stays ? x[i] / (1 - rate) : 0) + (residual ? added[i] : 0));
  }
}

}  // namespace flopwatch
