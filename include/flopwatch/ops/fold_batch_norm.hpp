#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// Folds an inference BatchNorm into the [channels, width] weights, and the bias, of the product before it.
///
/// Operands: w, [bias], gamma, beta, running_mean, running_variance, folded_w, folded_bias.
struct FoldBatchNorm {
  Index channels = 0;
  Index width = 0;
  bool bias = false;
  double epsilon = 1e-5;
  std::optional<DType> dtype{};

  using BuiltIn = FoldBatchNorm;
  static constexpr std::string_view kind = "fold-batch-norm";

  [[nodiscard]] Operands operands() const {
    const detail::ChannelOperands make(1, channels, dtype);
    detail::require_positive("width", width);
    detail::require_between("epsilon", epsilon, 1e-30, 1);
    const DType type = detail::float_type(dtype);
    Operands all{{.name = "w", .shape = {channels, width}, .dtype = type, .axes = "cw"},
                 make.vector("gamma", Access::read, detail::near_one),
                 make.vector("beta"),
                 make.vector("running_mean"),
                 make.vector("running_variance", Access::read, detail::near_one),
                 {.name = "folded_w",
                  .shape = {channels, width},
                  .dtype = type,
                  .access = Access::write,
                  .axes = "cw"},
                 make.vector("folded_bias", Access::write)};
    if (bias) all.insert(all.begin() + 1, make.vector("bias"));
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"channels", channels}, {"width", width}, {"bias", bias}, {"epsilon", epsilon}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'c', &channels, 4}}, 16 * width); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void FoldBatchNorm::reference(const A& arguments) const {
  const auto w = detail::reading<S>(arguments, "w");
  const auto folded = detail::writing<S>(arguments, "folded_w");
  for (Index c = 0; c < channels; ++c) {
    const auto value = [&](std::string_view name) -> double {
      return detail::reading<S>(arguments, name)[c];
    };
    const double scale = value("gamma") / std::sqrt(value("running_variance") + epsilon);
    const double own_bias = bias ? value("bias") : 0;
    detail::writing<S>(arguments, "folded_bias")[c] =
        static_cast<S>(((own_bias - value("running_mean")) * scale) + value("beta"));
    for (Index i = c * width; i < (c + 1) * width; ++i) folded[i] = static_cast<S>(w[i] * scale);
  }
}

}  // namespace flopwatch
