#pragma once

// What matmul and convolution have in common: the math mode, and the work fused behind the product.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/operand.hpp"

namespace flopwatch {

/// `gelu` is the exact form, with erf. `gelu_tanh` is its approximation by tanh, which PyTorch calls
/// `approximate="tanh"`.
enum class Activation : std::uint8_t { none, relu, relu6, sigmoid, tanh, gelu, silu, gelu_tanh };

/// What a backward pass must save of the forward pass: the input if this is true, else the output.
constexpr bool saves_input(Activation activation) {
  return activation == Activation::gelu || activation == Activation::silu ||
         activation == Activation::gelu_tanh;
}

enum class Math : std::uint8_t {
  ieee,  ///< Products keep every bit of their operands.
  tf32,  ///< f32 operands may be cut to 11 significant bits.
};

/// output = activation(product + bias + residual) x derivative(saved)
///
/// `bias` has one value per column or channel, in the accumulator's type. `residual` and `saved` are laid out
/// as the output is. Each is an operand only if it is used, in that order, just before the output.
struct Epilogue {
  bool bias = false;
  bool residual = false;
  Activation activation = Activation::none;
  Activation derivative = Activation::none;  ///< Fuses the backward pass of this activation.

  friend bool operator==(const Epilogue&, const Epilogue&) = default;
};

namespace detail {

template <>
struct EnumNames<Activation> {
  static constexpr std::array<std::string_view, 8> names{"none", "relu", "relu6", "sigmoid",
                                                         "tanh", "gelu", "silu",  "gelu-tanh"};
};

template <>
struct EnumNames<Math> {
  static constexpr std::array<std::string_view, 2> names{"ieee", "tf32"};
};

// gelu_tanh(x) = x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2. It is computed as
// x sigmoid(scale x (1 + cubic x^2)), which is the same and does not cancel in the lower tail.
inline constexpr double gelu_tanh_scale = 1.5957691216057308;  // 2 sqrt(2 / pi)
inline constexpr double gelu_tanh_cubic = 0.044715;

/// Test data for an activation's input, which lies on both sides of each bend, and tells relu from relu6.
constexpr ValueRange input_range(Activation activation) {
  const bool straight = activation == Activation::relu || activation == Activation::relu6;
  return straight ? ValueRange{-8, 8} : ValueRange{-4, 4};
}

/// Test data for what a backward pass has saved.
constexpr ValueRange saved_range(Activation activation) {
  if (activation == Activation::sigmoid) return {0, 1};
  return activation == Activation::tanh ? ValueRange{-1, 1} : input_range(activation);
}

/// An input that is laid out as `model` is.
inline Operand input_like(const Operand& model, std::string_view name, ValueRange values = {}) {
  return {.name = name,
          .shape = model.shape,
          .dtype = model.dtype,
          .axes = model.axes,
          .pitch = model.pitch,
          .values = values};
}

inline Operand output_like(const Operand& model, std::string_view name, std::string_view may_replace) {
  Operand output = input_like(model, name);
  output.access = Access::write;
  output.may_replace = may_replace;
  return output;
}

/// Appends the epilogue's operands to the two inputs, and then `output`.
inline void append_output(Operands& operands, const Epilogue& epilogue, Operand output) {
  // As a model's weights do, these keep sums near 1, where an activation's exponential does not underflow.
  const double scale = std::max(1 / std::sqrt(static_cast<double>(output.terms)), 1.0 / 64);
  operands.back().timed_values = {-scale, scale};
  if (epilogue.bias) {
    operands.push_back({.name = "bias",
                        .shape = {output.shape.back()},
                        .dtype = accumulator_of(output.dtype),
                        .axes = output.axes.substr(output.axes.size() - 1),
                        .weights = true});
  }
  if (epilogue.residual) {
    operands.push_back(input_like(output, "residual"));
    if (output.access == Access::write) output.may_replace = "residual";
  }
  if (epilogue.derivative != Activation::none) {
    operands.push_back(input_like(output, "saved", saved_range(epilogue.derivative)));
  }
  operands.push_back(std::move(output));
}

[[gnu::noinline]] inline Fields with_epilogue_fields(std::initializer_list<Field> before, Epilogue& epilogue,
                                                     std::initializer_list<Field> after) {
  const std::initializer_list<Field> own{{"bias", epilogue.bias},
                                         {"residual", epilogue.residual},
                                         {"activation", epilogue.activation},
                                         {"derivative", epilogue.derivative}};
  Fields all;
  for (const std::initializer_list<Field>& part : {before, own, after}) {
    for (const Field& field : part) all.push_back(field);
  }
  return all;
}

constexpr std::string_view precision_name(DType dtype, Math math) {
  return math == Math::tf32 ? "tf32" : name_of(dtype);
}

/// The name of a compute roof. The type u8 stands for products of 8-bit integers.
constexpr std::string_view arithmetic_name(DType dtype, Math math) {
  return dtype == DType::u8 ? "int8" : precision_name(dtype, math);
}

inline void require_math(Math math, DType dtype) {
  if (math == Math::tf32 && dtype != DType::f32)
    bad_input("math=tf32 needs f32 operands, not ", name_of(dtype));
}

}  // namespace detail
}  // namespace flopwatch
