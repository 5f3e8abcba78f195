#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/flat_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

namespace detail {

/// 1 - beta^steps, without the underflow that the power comes to in a long run.
inline double adam_bias(double beta, double steps) {
  return beta > 0 && steps * std::log(beta) > -40 ? 1 - std::pow(beta, steps) : 1;
}

}  // namespace detail

/// Adam with bias correction. `steps` counts the updates made so far.
///
/// Operands: gradient, learning_rate, [unscale], parameters, first_moment, second_moment, steps (i64).
struct Adam {
  Index count = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  bool decoupled = false;  ///< AdamW: weight decay shrinks the parameters, and stays out of the moments.
  bool scaled = false;
  std::optional<DType> dtype{};

  using BuiltIn = Adam;
  static constexpr std::string_view kind = "adam";

  [[nodiscard]] Operands operands() const {
    detail::require_between("beta1", beta1, 0, 0.999999);
    detail::require_between("beta2", beta2, 0, 0.999999);
    detail::require_between("epsilon", epsilon, 1e-30, 1);
    Operands all = detail::optimizer_operands(count, weight_decay, scaled, dtype);
    all.push_back(detail::flat_operand("first_moment", count, dtype, {}, Access::update));
    all.push_back(detail::flat_operand("second_moment", count, dtype, {0.01, 0.02}, Access::update));
    // A beta that is rounded to f32 leaves 1 - beta with an error that many times as large.
    for (Operand& operand : all) {
      if (operand.name == "parameters") operand.extra_roundings = (1 / (1 - beta1)) + (0.5 / (1 - beta2));
    }
    all.push_back({.name = "steps", .dtype = DType::i64, .access = Access::update, .values = {1, 9}});
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"count", count},
            {"beta1", beta1},
            {"beta2", beta2},
            {"epsilon", epsilon},
            {"weight_decay", weight_decay},
            {"decoupled", decoupled},
            {"scaled", scaled},
            {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  /// The gradient and the root of the second moment are about epsilon, but not so small that a square
  /// underflows.
  [[nodiscard]] HardCases hard_cases() const {
    const double tiny = std::max(epsilon, 1e-15);
    return {{"near-zero",
             {{"gradient", {-tiny, tiny}},
              {"first_moment", {-tiny, tiny}},
              {"second_moment", {0, tiny * tiny}}}}};
  }

  void slice(Slicer& slicer) { slicer.cut({{'e', &count, 1024}}, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Adam::reference(const Arguments& arguments) const {
  const double unscale = scaled ? *arguments.get<S>("unscale") : 1;
  if (unscale == 0) return;
  const S* const gradient = arguments.get<S>("gradient");
  const double rate = *arguments.get<S>("learning_rate");
  S* const parameters = arguments.get<S>("parameters");
  S* const first = arguments.get<S>("first_moment");
  S* const second = arguments.get<S>("second_moment");
  const auto steps = static_cast<double>(++*arguments.get<std::int64_t>("steps"));
  const double first_bias = detail::adam_bias(beta1, steps);
  const double second_bias = detail::adam_bias(beta2, steps);
  for (Index i = 0; i < count; ++i) {
    const double decay = weight_decay * parameters[i];
    const double g = (unscale * gradient[i]) + (decoupled ? 0 : decay);
    const double m = (beta1 * first[i]) + ((1 - beta1) * g);
    const double v = (beta2 * second[i]) + ((1 - beta2) * g * g);
    first[i] = static_cast<S>(m);
    second[i] = static_cast<S>(v);
    const double step = (m / first_bias) / (std::sqrt(v / second_bias) + epsilon);
    parameters[i] = static_cast<S>(parameters[i] - (rate * (step + (decoupled ? decay : 0))));
  }
}

}  // namespace flopwatch
