#pragma once

#include "flopwatch/layers/lowering.hpp"
#include "flopwatch/ops/layer_norm.hpp"

namespace flopwatch::layers {

/// Normalises over the last axis. Parameters: weight, bias.
struct LayerNorm {
  double epsilon = 1e-5;

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_input(inputs);
    if (x.shape.size() < 2) detail::bad_input("its input needs an axis besides the batch");
    const Index channels = x.shape.back();
    const Index rows = x.count() / channels;
    const Value gamma = lowering.parameter({"weight", {channels}, {1, 1}});
    const Value beta = lowering.parameter({"bias", {channels}});
    const Values outputs = lowering.emit(flopwatch::LayerNorm{rows, channels, epsilon}, {x, gamma, beta});
    lowering.on_backward(outputs[0], [=](Lowering& back, const Value& dy) {
      const Values own = back.emit(LayerNormBackward{rows, channels, true}, {x, dy, outputs[1], outputs[2]});
      back.add_gradient(gamma, own[0]);
      back.add_gradient(beta, own[1]);
      if (back.needs_gradient(x))
        back.add_gradient(
            x, back.emit(LayerNormBackward{rows, channels}, {x, dy, outputs[1], outputs[2], gamma})[0]);
    });
    return outputs[0].reshaped(x.shape);
  }
};

}  // namespace flopwatch::layers
