#pragma once

// The activations and their derivatives in float64, for the references.

#include <cmath>
#include <numbers>

#include "flopwatch/ops/common/epilogue.hpp"

namespace flopwatch::detail {

inline double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

inline double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

inline double gelu_tanh_logit(double x) { return gelu_tanh_scale * x * (1 + (gelu_tanh_cubic * x * x)); }

/// NaN stays NaN.
inline double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return x < 0 ? 0 : x;
    case Activation::relu6: return x > 6 ? 6 : activate(Activation::relu, x);
    case Activation::sigmoid: return sigmoid(x);
    case Activation::tanh: return std::tanh(x);
    case Activation::gelu: return x * normal_cdf(x);
    case Activation::silu: return x * sigmoid(x);
    case Activation::gelu_tanh: return x * sigmoid(gelu_tanh_logit(x));
  }
  return x;
}

inline double derivative(Activation activation, double saved) {
  switch (activation) {
    case Activation::none: break;
    case Activation::relu: return saved > 0 ? 1 : 0;
    case Activation::relu6: return saved > 0 && saved < 6 ? 1 : 0;
    case Activation::sigmoid: return saved * (1 - saved);
    case Activation::tanh: return 1 - (saved * saved);
    case Activation::gelu:
      return normal_cdf(saved) + (saved * std::exp(-saved * saved / 2) / std::sqrt(2 * std::numbers::pi));
    case Activation::silu: return sigmoid(saved) * (1 + (saved * (1 - sigmoid(saved))));
    case Activation::gelu_tanh: {
      const double logit = gelu_tanh_logit(saved);
      const double weight = saved * sigmoid(logit) * sigmoid(-logit) * gelu_tanh_scale;
      return sigmoid(logit) + weight + (weight * saved * saved * 3 * gelu_tanh_cubic);
    }
  }
  return 1;
}

}  // namespace flopwatch::detail
