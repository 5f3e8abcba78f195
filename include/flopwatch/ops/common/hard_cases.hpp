#pragma once

// The hard cases that several ops share.

#include <algorithm>
#include <cmath>
#include <string_view>

#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/hard_case.hpp"

namespace flopwatch::detail {

/// Beyond where an exponential overflows in float64, and within the range of f16.
inline constexpr double large_logit = 1000;

/// For the input of an activation. Libraries differ on the ReLU of NaN, and GELU and SiLU multiply minus
/// infinity by 0, so those are left open.
inline HardCases activation_cases(std::string_view operand, Activation activation) {
  HardCases cases{{"saturating", {{operand, {0x1p-12, large_logit}, HardPattern::magnitudes}}}};
  if (!saves_input(activation)) cases.push_back({"infinite", {{operand, {}, HardPattern::infinities}}});
  if (activation != Activation::relu && activation != Activation::relu6)
    cases.push_back({"NaN", {{operand, {}, HardPattern::nans}}});
  return cases;
}

/// For a product, whose sums then reach far into the flat parts of a smooth activation.
inline HardCases product_cases(std::string_view factor, const Epilogue& epilogue, Index terms) {
  if (epilogue.activation <= Activation::relu6) return {};
  const double reach = large_logit / std::sqrt(static_cast<double>(terms));
  return {{"saturating", {{factor, {-reach, reach}}}}};
}

/// For logits that are multiplied by `scale`, and go into a softmax.
inline HardCases logit_cases(std::string_view operand, double scale) {
  const double large = large_logit / scale;
  const double spread = 8 / scale;
  return {{"large logit", {{operand, {large - spread, large + spread}}}},
          {"large negative logit", {{operand, {-large - spread, -large + spread}}}},
          {"late maximum", {{operand, {0, large}, HardPattern::late_peak}}},
          {"early maximum", {{operand, {0, large}, HardPattern::early_peak}}}};
}

/// For an input whose squares are averaged, and then meet `epsilon`.
inline HardCases epsilon_cases(std::string_view operand, double epsilon) {
  return {{"near-zero", {{operand, {-std::sqrt(epsilon), std::sqrt(epsilon)}}}}};
}

/// For an input whose mean and variance are taken. The large mean is a power of two, which a long sum adds
/// without bias. It is so large that the mean of the squares keeps no digit of the variance, if the type can
/// hold such data.
inline HardCases variance_cases(std::string_view operand, double epsilon, DType dtype) {
  const int bits =
      std::min({facts(dtype).significand_bits - 4, facts(accumulator_of(dtype)).significand_bits / 2, 20});
  const double mean = std::ldexp(1.0, bits);
  HardCases cases = epsilon_cases(operand, epsilon);
  cases.push_back({"constant", {{operand, {3, 3}}}});
  cases.push_back({"large-mean", {{operand, {mean - 1.5, mean + 1.5}}}});
  return cases;
}

}  // namespace flopwatch::detail
