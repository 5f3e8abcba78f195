#pragma once

// Activations and their derivatives over arrays, which may be the same array. NaN stays NaN.
// The two dispatchers stay out of line, or each vectorized caller would compile all their loops again.

#include <cmath>
#include <numbers>

#include "flopwatch/kernels/cpu/simd.hpp"
#include "flopwatch/ops/common/epilogue.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Exactly 0 where the exponential saturates, since silu multiplies it by x.
inline float sigmoid(float x) { return select(x < -87.0F, 0, 1) / (1 + exponential(-x)); }

inline float hyperbolic_tangent(float x) {
  // Near 0 the exponential form loses its leading digits, and the Taylor series takes over.
  const float s = x * x;
  const float series =
      x * (1 + (s * ((-1.0F / 3) + (s * ((2.0F / 15) + (s * ((-17.0F / 315) + (s * (62.0F / 2835)))))))));
  return select(s < 0.0625F, series, 1 - (2 / (1 + exponential(2 * x))));
}

/// From formula 7.1.26 of Abramowitz and Stegun, whose error in erf is at most 1.5e-7.
inline float normal_cdf(float x) {
  const float t = 1 / (1 + (0.3275911F / std::numbers::sqrt2_v<float> * std::fabs(x)));
  const float series =
      t * (0.254829592F +
           (t * (-0.284496736F + (t * (1.421413741F + (t * (-1.453152027F + (t * 1.061405429F))))))));
  const float tail = 0.5F * series * exponential(-0.5F * x * x);
  return select(x < 0, tail, 1 - tail);
}

inline float gelu_tanh_logit(float x) {
  return static_cast<float>(gelu_tanh_scale) * x * (1 + (static_cast<float>(gelu_tanh_cubic) * x * x));
}

/// It works from the smaller of s = sigmoid(logit) and 1 - s, so neither tail cancels. That is 0 long before
/// x^2 overflows, and so is multiplied first.
inline float gelu_tanh_derivative(float x) {
  const float odds = exponential(-std::fabs(gelu_tanh_logit(x)));
  const float larger = 1 / (1 + odds);
  const float lesser = odds * larger;
  const float weight = x * lesser * larger * static_cast<float>(gelu_tanh_scale);
  return select(x < 0, lesser, larger) + weight + (weight * x * x * static_cast<float>(3 * gelu_tanh_cubic));
}

[[gnu::noinline]] inline void activate(Activation activation, const float* x, float* y, Index count) {
  const auto each = [&](const auto& function) {
    vectorized([=] {
      FLOPWATCH_SIMD
      for (Index i = 0; i < count; ++i) y[i] = function(x[i]);
    });
  };
  switch (activation) {
    case Activation::none:
      if (x != y) std::copy_n(x, count, y);
      break;
    case Activation::relu: each([](float v) { return select(v < 0, 0, v); }); break;
    case Activation::relu6: each([](float v) { return select(v < 0, 0, select(v > 6, 6, v)); }); break;
    case Activation::sigmoid: each([](float v) { return sigmoid(v); }); break;
    case Activation::tanh: each([](float v) { return hyperbolic_tangent(v); }); break;
    case Activation::gelu: each([](float v) { return v * normal_cdf(v); }); break;
    case Activation::silu: each([](float v) { return v * sigmoid(v); }); break;
    case Activation::gelu_tanh: each([](float v) { return v * sigmoid(gelu_tanh_logit(v)); }); break;
  }
}

[[gnu::noinline]] inline void activate_backward(Activation activation, const float* dy, const float* saved,
                                                float* dx, Index count) {
  const auto each = [&](const auto& function) {
    vectorized([=] {
      FLOPWATCH_SIMD
      for (Index i = 0; i < count; ++i) dx[i] = function(dy[i], saved[i]);
    });
  };
  constexpr float density_at_zero = std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float>;
  switch (activation) {
    case Activation::none: activate(activation, dy, dx, count); break;
    case Activation::relu: each([](float g, float y) { return select(y > 0, g, 0); }); break;
    case Activation::relu6:
      each([](float g, float y) { return select(y > 0, select(y < 6, g, 0), 0); });
      break;
    case Activation::sigmoid: each([](float g, float y) { return g * y * (1 - y); }); break;
    case Activation::tanh: each([](float g, float y) { return g * (1 - (y * y)); }); break;
    case Activation::gelu:
      each([](float g, float x) {
        return g * (normal_cdf(x) + (x * density_at_zero * exponential(-0.5F * x * x)));
      });
      break;
    case Activation::silu:
      each([](float g, float x) {
        const float s = sigmoid(x);
        return g * s * (1 + (x * (1 - s)));
      });
      break;
    case Activation::gelu_tanh: each([](float g, float x) { return g * gelu_tanh_derivative(x); }); break;
  }
}

/// y[i] = activation(value(i)). ReLU is cheap and common enough to have a loop of its own.
template <class Value>
void store_activated(Activation activation, float* y, Index count, Value value) {
  if (activation == Activation::relu) {
    FLOPWATCH_SIMD
    for (Index i = 0; i < count; ++i) {
      const float sum = value(i);
      y[i] = select(sum < 0, 0, sum);
    }
    return;
  }
  FLOPWATCH_SIMD
  for (Index i = 0; i < count; ++i) y[i] = value(i);
  if (activation != Activation::none) activate(activation, y, y, count);
}

/// y = a + b
inline void add(const float* a, const float* b, float* y, Index count) {
  FLOPWATCH_SIMD
  for (Index i = 0; i < count; ++i) y[i] = a[i] + b[i];
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
