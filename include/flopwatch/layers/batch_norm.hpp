#pragma once

#include "flopwatch/layers/lowering.hpp"
#include "flopwatch/ops/batch_norm.hpp"
#include "flopwatch/ops/batch_norm_backward.hpp"

namespace flopwatch::layers {

/// Normalises each channel of the last axis. Parameters: weight, bias, running_mean, running_var.
struct BatchNorm {
  double epsilon = 1e-5;
  double momentum = 0.1;
  double initial_weight = 1;
  bool trains_weight = true;  ///< Without it, the weight keeps its value and counts as no parameter.

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_input(inputs);
    if (x.shape.size() < 2) detail::bad_input("its input needs an axis besides the batch");
    const Index channels = x.shape.back();
    const Index rows = x.count() / channels;
    const Value gamma = lowering.parameter({"weight",
                                            {channels},
                                            {initial_weight, initial_weight},
                                            trains_weight ? Role::trained : Role::statistic});
    const Value beta = lowering.parameter({"bias", {channels}});
    const Value mean = lowering.parameter({"running_mean", {channels}, {0, 0}, Role::statistic});
    const Value variance = lowering.parameter({"running_var", {channels}, {1, 1}, Role::statistic});
    lowering.parameter({.name = "num_batches_tracked", .role = Role::counter});
    const Values outputs =
        lowering.emit(flopwatch::BatchNorm{rows, channels, lowering.training(), epsilon, momentum},
                      {x, gamma, beta, mean, variance});
    lowering.on_backward(outputs[0], [=](Lowering& back, const Value& dy) {
      const Values gradients =
          back.emit(BatchNormBackward{rows, channels}, {x, dy, gamma, outputs[1], outputs[2]});
      back.add_gradient(x, gradients[0]);
      back.add_gradient(gamma, gradients[1]);
      back.add_gradient(beta, gradients[2]);
    });
    return outputs[0].reshaped(x.shape);
  }
};

}  // namespace flopwatch::layers
