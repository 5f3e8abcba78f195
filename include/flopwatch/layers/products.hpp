#pragma once

// The layers that multiply by weights.

#include <cmath>
#include <optional>

#include "flopwatch/layers/lowering.hpp"
#include "flopwatch/ops/bias_gradient.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch {

namespace detail {

/// Uniform in plus or minus sqrt(gain / inputs), where `inputs` is the length of each output's sum.
inline ValueRange initial_range(double gain, const Shape& weights) {
  const double limit =
      std::sqrt(gain * static_cast<double>(weights.front()) / static_cast<double>(element_count(weights)));
  return {-limit, limit};
}

/// Unset where the op would take it anyway, which keeps the op's text short.
inline std::optional<DType> own_type(const Lowering& lowering, const Value& value) {
  return value.dtype == lowering.dtype() ? std::nullopt : std::optional(value.dtype);
}

/// `inputs` are x, the weights, and perhaps a bias. It goes first, while dy is still in the cache.
inline void add_bias_gradient(Lowering& lowering, const Values& inputs, const Value& dy) {
  if (inputs.size() < 3) return;
  const Index channels = inputs[2].count();
  lowering.add_gradient(
      inputs[2], lowering.emit(BiasGradient{.rows = dy.count() / channels, .channels = channels}, {dy})[0]);
}

}  // namespace detail

namespace layers {

/// 2-D convolution of [batch, height, width, channels]. Parameters: weight, and perhaps bias.
struct Conv {
  Index channels = 0;
  Size2 kernel{1};
  Size2 stride{1};
  Padding padding{};
  Size2 dilation{1};
  Index groups = 1;
  bool bias = false;

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_image(inputs);
    flopwatch::Conv op{x.shape[0], x.shape[3], channels, {x.shape[1], x.shape[2]}, kernel, stride,
                       padding,    dilation,   groups};
    const Shape shape = Op(op).operands()[1].shape;
    // A gain of 6 keeps the variance steady through ReLUs.
    Values operands{x, lowering.parameter({.name = "weight",
                                           .shape = shape,
                                           .initial = detail::initial_range(6, shape),
                                           .channels_last = true})};
    if (bias) operands.push_back(lowering.parameter({"bias", {channels}, detail::initial_range(1, shape)}));
    op.weights_dtype = detail::own_type(lowering, operands[1]);

    flopwatch::Conv forward = op;
    forward.epilogue.bias = bias;
    forward.constant_weights = !lowering.training();
    Value y = lowering.emit(forward, operands)[0];
    lowering.on_backward(y, [op, operands](Lowering& back, const Value& dy) mutable {
      detail::add_bias_gradient(back, operands, dy);
      op.pass = ConvPass::backward_weights;
      back.add_gradient(operands[1], back.emit(op, {operands[0], dy})[0]);
      op.pass = ConvPass::backward_data;
      if (back.needs_gradient(operands[0]))
        back.add_gradient(operands[0], back.emit(op, {dy, operands[1]})[0]);
    });
    return y;
  }
};

/// y = x weight' + bias, along the last axis. Parameters: weight, and perhaps bias.
struct Linear {
  Index features = 0;
  bool bias = true;
  /// Takes all of an item as one row. Files then hold the weights of an image's pixels channels first.
  bool flatten = false;

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_input(inputs);
    detail::require_positive("features", features);
    if (x.shape.size() < 2) detail::bad_input("its input needs an axis besides the batch");
    const auto row_start = flatten ? x.shape.begin() + 1 : x.shape.end() - 1;
    Shape shape{features};
    shape.insert(shape.end(), row_start, x.shape.end());
    Shape output(x.shape.begin(), row_start);
    const Index rows = element_count(output);
    const Index width = x.count() / rows;
    output.push_back(features);

    const ValueRange initial = detail::initial_range(1, shape);
    Values operands{x, lowering.parameter({.name = "weight",
                                           .shape = shape,
                                           .initial = initial,
                                           .channels_last = shape.size() == 4,
                                           .flat_in_files = true})};
    if (bias) operands.push_back(lowering.parameter({"bias", {features}, initial}));
    const std::optional<DType> own = detail::own_type(lowering, operands[1]);
    const Matmul forward{.m = rows,
                         .n = features,
                         .k = width,
                         .transpose_b = true,
                         .epilogue = {.bias = bias},
                         .constant_b = !lowering.training(),
                         .b_dtype = own};
    Value y = lowering.emit(forward, operands)[0].reshaped(output);
    lowering.on_backward(y, [=, n = features](Lowering& back, const Value& dy) {
      detail::add_bias_gradient(back, operands, dy);
      back.add_gradient(
          operands[1],
          back.emit(Matmul{.m = n, .n = width, .k = rows, .transpose_a = true, .c_dtype = own}, {dy, x})[0]);
      if (!back.needs_gradient(x)) return;
      back.add_gradient(
          x, back.emit(Matmul{.m = rows, .n = width, .k = n, .b_dtype = own}, {dy, operands[1]})[0]);
    });
    return y;
  }
};

}  // namespace layers
}  // namespace flopwatch
