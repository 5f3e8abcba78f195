#pragma once

// A loss writes its mean and its gradient in one run. The gradient, but not the loss, is multiplied by
// `scale`: one value on the device, in the accumulator's type.

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

inline Operands loss_operands(const Operand& prediction, const Operand& labels) {
  const DType wide = accumulator_of(prediction.dtype);
  return {prediction,
          labels,
          {.name = "scale", .dtype = wide, .values = {2, 4}},
          {.name = "loss", .dtype = wide, .access = Access::write, .terms = element_count(prediction.shape)},
          {.name = "dx",
           .shape = prediction.shape,
           .dtype = prediction.dtype,
           .access = Access::write,
           .axes = prediction.axes,
           .values = {0, 0}}};
}

}  // namespace flopwatch::detail
