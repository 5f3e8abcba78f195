#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/common/loss_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// The mean over rows of -log softmax(x)[label]. A label outside 0 to classes - 1 makes the loss NaN.
///
/// Operands: x, labels (i32), scale, loss, dx.
struct SoftmaxCrossEntropy {
  Index rows = 0;
  Index classes = 0;
  std::optional<DType> dtype{};

  using BuiltIn = SoftmaxCrossEntropy;
  static constexpr std::string_view kind = "softmax-cross-entropy";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("rows", rows);
    detail::require_between("classes", static_cast<double>(classes), 1, 0x1p31);
    Operands all = detail::loss_operands({.name = "x",
                                          .shape = {rows, classes},
                                          .dtype = detail::float_type(dtype),
                                          .axes = "rc",
                                          .values = {-4, 4}},
                                         {.name = "labels",
                                          .shape = {rows},
                                          .dtype = DType::i32,
                                          .axes = "r",
                                          .values = {0, static_cast<double>(classes - 1)}});
    all.back().terms = classes;
    // At the label the gradient is p - 1, which keeps the rounding error of p however small it gets.
    const double usual = all[2].values.high / static_cast<double>(rows) / static_cast<double>(classes);
    all.back().values = {-usual, usual};
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"rows", rows}, {"classes", classes}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] static HardCases hard_cases() { return detail::logit_cases("x", 1); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void SoftmaxCrossEntropy::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto labels = detail::reading<std::int32_t>(arguments, "labels");
  const auto dx = detail::writing<S>(arguments, "dx");
  const double scale = detail::reading<S>(arguments, "scale")[0] / static_cast<double>(rows);
  double total = 0;
  for (Index r = 0, row = 0; r < rows; ++r, row += classes) {
    double largest = x[row];
    for (Index c = 0; c < classes; ++c) largest = std::max<double>(largest, x[row + c]);
    double exponentials = 0;
    for (Index c = 0; c < classes; ++c) exponentials += std::exp(x[row + c] - largest);
    const double log_sum = std::log(exponentials);
    const Index label = labels[r];
    total += label >= 0 && label < classes ? log_sum - (x[row + label] - largest) : detail::not_a_number();
    for (Index c = 0; c < classes; ++c)
      dx[row + c] =
          static_cast<S>(scale * (std::exp((x[row + c] - largest) - log_sum) - (c == label ? 1 : 0)));
  }
  detail::writing<S>(arguments, "loss")[0] = static_cast<S>(total / static_cast<double>(rows));
}

}  // namespace flopwatch
