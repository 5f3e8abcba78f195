#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/loss_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// The mean of |x - labels|. Where the two are equal, the gradient is 0.
///
/// Operands: x, labels, scale, loss, dx.
struct MeanAbsoluteError {
  Index count = 0;
  std::optional<DType> dtype{};

  using BuiltIn = MeanAbsoluteError;
  static constexpr std::string_view kind = "mean-absolute-error";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("count", count);
    const DType type = detail::float_type(dtype);
    return detail::loss_operands({.name = "x", .shape = {count}, .dtype = type, .axes = "e"},
                                 {.name = "labels", .shape = {count}, .dtype = type, .axes = "e"});
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"count", count}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void MeanAbsoluteError::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto labels = detail::reading<S>(arguments, "labels");
  const auto dx = detail::writing<S>(arguments, "dx");
  const double scale = detail::reading<S>(arguments, "scale")[0] / static_cast<double>(count);
  double total = 0;
  for (Index i = 0; i < count; ++i) {
    const double difference = double{x[i]} - labels[i];
    total += std::fabs(difference);
    dx[i] = static_cast<S>(difference == 0 ? 0 : std::copysign(1.0, difference) * scale);
  }
  detail::writing<S>(arguments, "loss")[0] = static_cast<S>(total / static_cast<double>(count));
}

}  // namespace flopwatch
