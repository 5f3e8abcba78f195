#pragma once

#include "flopwatch/layers/lowering.hpp"
#include "flopwatch/ops/activate.hpp"
#include "flopwatch/ops/add.hpp"
#include "flopwatch/ops/dropout.hpp"

namespace flopwatch::layers {

struct Activate {
  Activation activation = Activation::relu;

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_input(inputs);
    if (activation == Activation::none) return x;
    Value y = lowering.emit(flopwatch::Activate{x.count(), activation}, {x})[0].reshaped(x.shape);
    lowering.on_backward(y, [x, y, function = activation](Lowering& back, const Value& dy) {
      back.add_gradient(
          x, back.emit(ActivateBackward{x.count(), function}, {dy, saves_input(function) ? x : y})[0]);
    });
    return y;
  }
};

inline constexpr Activate relu{Activation::relu};

/// The sum of two inputs of one shape.
struct Add {
  static Value lower(Lowering& lowering, const Values& inputs) {
    if (inputs.size() != 2) detail::bad_input("it takes two inputs, not ", inputs.size());
    if (inputs[0].shape != inputs[1].shape) {
      detail::bad_input("it cannot add ", detail::format_shape(inputs[0].shape), " and ",
                        detail::format_shape(inputs[1].shape), "; give both one shape");
    }
    Value y = lowering.emit(flopwatch::Add{inputs[0].count()}, inputs)[0].reshaped(inputs[0].shape);
    lowering.on_backward(y, [inputs](Lowering& back, const Value& dy) {
      for (const Value& input : inputs) back.add_gradient(input, dy);
    });
    return y;
  }
};

/// In training, it sets a share of the elements to 0 and scales the others up. In inference it does nothing.
struct Dropout {
  double rate = 0.5;

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_input(inputs);
    detail::require_between("the dropout rate", rate, 0, flopwatch::Dropout::highest_rate);
    if (rate == 0 || !lowering.training()) return x;
    const flopwatch::Dropout op{x.shape[0], x.count() / x.shape[0], rate};
    const Value keys = lowering.random_keys(op.batch);
    Value y = lowering.emit(op, {x, keys})[0].reshaped(x.shape);
    lowering.on_backward(
        y, [=](Lowering& back, const Value& dy) { back.add_gradient(x, back.emit(op, {dy, keys})[0]); });
    return y;
  }
};

}  // namespace flopwatch::layers
