#pragma once

// Activations of a thread's vector. The choice is made once for the vector, and NaN stays NaN.

#include "flopwatch/kernels/gpu/portable.hpp"
#include "flopwatch/ops/common/epilogue.hpp"

namespace flopwatch::detail::gpu {

FLOPWATCH_DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }
FLOPWATCH_DEVICE float normal_cdf(float x) { return 0.5F + (0.5F * erff(x * 0.70710678F)); }

FLOPWATCH_DEVICE float gelu_tanh_logit(float x) {
  return static_cast<float>(gelu_tanh_scale) * x * (1 + (static_cast<float>(gelu_tanh_cubic) * x * x));
}

/// sigmoid(-logit) is 1 - sigmoid(logit) without its cancellation. The weight is 0 long before x^2 overflows,
/// and so is multiplied first.
FLOPWATCH_DEVICE float gelu_tanh_derivative(float x) {
  const float logit = gelu_tanh_logit(x);
  const float weight = x * sigmoid(logit) * sigmoid(-logit) * static_cast<float>(gelu_tanh_scale);
  return sigmoid(logit) + weight + (weight * x * x * static_cast<float>(3 * gelu_tanh_cubic));
}

// With a branch for gelu_tanh alone, the large tiles spill a register on gfx906. With one that it shares with
// sigmoid and silu, kernels spill on gfx90a and sm_80.
#ifdef __gfx906__
inline constexpr bool gelu_tanh_shares_branch = true;
#else
inline constexpr bool gelu_tanh_shares_branch = false;
#endif

template <int N, class Function>
FLOPWATCH_DEVICE void transform(Floats<N>& values, Function function) {
  FLOPWATCH_UNROLL
  for (int i = 0; i < N; ++i) values[i] = function(values[i]);
}

template <int N>
FLOPWATCH_DEVICE void activate(Activation activation, Floats<N>& values) {
  if (activation == Activation::none) return;
  if (activation <= Activation::relu6) {
    transform(values, [](float x) { return greater(x, 0.0F); });
    if (activation == Activation::relu6) transform(values, [](float x) { return lesser(x, 6.0F); });
  } else if (activation == Activation::gelu) {
    transform(values, [](float x) { return x * normal_cdf(x); });
  } else if (activation == Activation::tanh) {
    transform(values, [](float x) { return tanhf(x); });
  } else if (activation == Activation::gelu_tanh && !gelu_tanh_shares_branch) {
    transform(values, [](float x) { return x * sigmoid(gelu_tanh_logit(x)); });
  } else if constexpr (gelu_tanh_shares_branch) {
    transform(values, [=](float x) {
      return sigmoid(activation == Activation::gelu_tanh ? gelu_tanh_logit(x) : x) *
             (activation == Activation::sigmoid ? 1.0F : x);
    });
  } else {
    transform(values, [=](float x) { return sigmoid(x) * (activation == Activation::silu ? x : 1.0F); });
  }
}

/// Multiplies by the activation's derivative at what its forward pass has saved.
template <int N>
FLOPWATCH_DEVICE void apply_derivative(Activation activation, Floats<N> saved, Floats<N>& values) {
  if (activation <= Activation::relu6) {
    transform(saved,
              [=](float y) { return y > 0 && (y < 6 || activation == Activation::relu) ? 1.0F : 0.0F; });
  } else if (activation == Activation::sigmoid) {
    transform(saved, [](float y) { return y * (1 - y); });
  } else if (activation == Activation::tanh) {
    transform(saved, [](float y) { return 1 - (y * y); });
  } else if (activation == Activation::gelu) {
    transform(saved, [](float x) { return normal_cdf(x) + (x * expf(-0.5F * x * x) * 0.39894228F); });
  } else if (activation == Activation::silu) {
    transform(saved, [](float x) { return sigmoid(x) * (1 + (x * (1 - sigmoid(x)))); });
  } else {
    transform(saved, [](float x) { return gelu_tanh_derivative(x); });
  }
  FLOPWATCH_UNROLL
  for (int i = 0; i < N; ++i) values[i] *= saved[i];
}

}  // namespace flopwatch::detail::gpu
