#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// y = softmax(scale x x) along each row of [batch, rows, width]. A column whose mask is 0 counts for nothing
/// and gets 0, also in a row that has no other.
///
/// Operands: x, [mask (i32, [batch, width])], y. Backward, which needs no mask: y, dy, dx.
struct Softmax {
  Index batch = 1;
  Index rows = 0;
  Index width = 0;
  double scale = 1;
  bool masked = false;
  bool backward = false;
  std::optional<DType> dtype{};

  using BuiltIn = Softmax;
  static constexpr std::string_view kind = "softmax";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("the batch", batch);
    detail::require_positive("rows", rows);
    detail::require_positive("width", width);
    detail::require_between("scale", scale, 1e-3, 1e3);
    if (masked && backward) detail::bad_input("the backward pass takes no mask; leave it out");
    const Operand x{.name = "x",
                    .shape = {batch, rows, width},
                    .dtype = detail::float_type(dtype),
                    .axes = "nrc",
                    .values = {-4 / scale, 4 / scale}};
    const double share = 1 / static_cast<double>(width);
    Operands all{x};
    if (masked)
      all.push_back(
          {.name = "mask", .shape = {batch, width}, .dtype = DType::i32, .axes = "nc", .values = {0, 1}});
    // Without a mean in dy, the sum over the row would count for nothing.
    if (backward) all = {detail::input_like(x, "y", {0, 2 * share}), detail::input_like(x, "dy", {-0.5, 1})};
    all.push_back(backward ? detail::output_like(x, "dx", "dy") : detail::output_like(x, "y", "x"));
    all.back().values = {0, backward ? scale * share : share};
    all.back().terms = width;
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"batch", batch},   {"rows", rows},         {"width", width}, {"scale", scale},
            {"masked", masked}, {"backward", backward}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] HardCases hard_cases() const {
    if (backward) return {};
    HardCases cases = detail::logit_cases("x", scale);
    // With a mask and minus infinity together, a row could be left with no finite logit that counts.
    HardInput input{"x", {}, HardPattern::masked};
    if (masked) input = {"mask", {0, 0}};
    cases.push_back({"masked", {input}});
    return cases;
  }

  void slice(Slicer& slicer) { slicer.cut({{'n', &batch, 2}, {'r', &rows, 8}}, 16 * width); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

namespace detail {

template <class S, ReferenceArguments A>
void softmax_row(const Softmax& op, const A& arguments, Index r) {
  const auto x = reading<S>(arguments, "x");
  const auto mask = reading<std::int32_t>(arguments, "mask");
  const auto y = writing<S>(arguments, "y");
  const Index row = r * op.width;
  const Index mask_row = r / op.rows * op.width;
  const auto counts = [&](Index c) { return !op.masked || mask[mask_row + c] != 0; };
  double largest = std::numeric_limits<double>::lowest();
  for (Index c = 0; c < op.width; ++c) {
    if (counts(c)) largest = std::max<double>(largest, x[row + c]);
  }
  const auto weight = [&](Index c) { return counts(c) ? std::exp(op.scale * (x[row + c] - largest)) : 0; };
  const double total = sum_of(op.width, weight);
  for (Index c = 0; c < op.width; ++c) y[row + c] = static_cast<S>(counts(c) ? weight(c) / total : 0);
}

}  // namespace detail

template <class S, detail::ReferenceArguments A>
void Softmax::reference(const A& arguments) const {
  const auto y = detail::reading<S>(arguments, "y");
  const auto dy = detail::reading<S>(arguments, "dy");
  const auto dx = detail::writing<S>(arguments, "dx");
  for (Index r = 0, row = 0; r < batch * rows; ++r, row += width) {
    if (!backward) {
      detail::softmax_row<S>(*this, arguments, r);
      continue;
    }
    const double shared = detail::sum_of(width, [&](Index c) { return double{y[row + c]} * dy[row + c]; });
    for (Index i = row; i < row + width; ++i) dx[i] = static_cast<S>(scale * y[i] * (dy[i] - shared));
  }
}

}  // namespace flopwatch
