#pragma once

#include <algorithm>
#include <cstddef>

#include "flopwatch/layers/lowering.hpp"
#include "flopwatch/ops/concat.hpp"
#include "flopwatch/ops/crop.hpp"

namespace flopwatch::layers {

/// Joins its inputs along the last axis.
struct Concat {
  static Value lower(Lowering& lowering, const Values& inputs) {
    if (inputs.empty()) detail::bad_input("it takes at least one input");
    if (inputs.size() == 1) return inputs[0];
    constexpr auto most = std::ssize(flopwatch::Concat::parts);
    if (std::ssize(inputs) > most) {
      Values rest{lower(lowering, Values(inputs.begin(), inputs.begin() + most))};
      rest.insert(rest.end(), inputs.begin() + most, inputs.end());
      return lower(lowering, rest);
    }
    Shape shape = inputs[0].shape;
    if (shape.size() < 2) detail::bad_input("its inputs need an axis besides the batch");
    flopwatch::Concat op{inputs[0].count() / shape.back()};
    for (const Value& input : inputs) {
      if (input.shape.size() != shape.size() ||
          !std::equal(shape.begin(), shape.end() - 1, input.shape.begin())) {
        detail::bad_input("it cannot join ", detail::format_shape(shape), " and ",
                          detail::format_shape(input.shape), "; they may differ only in the last axis");
      }
      op.widths.push_back(input.shape.back());
    }
    shape.back() = op.width();
    Value y = lowering.emit(op, inputs)[0].reshaped(shape);
    op.split = true;
    lowering.on_backward(y, [op, inputs](Lowering& back, const Value& dy) {
      const Values parts = back.emit(op, {dy});
      for (std::size_t i = 0; i < inputs.size(); ++i) back.add_gradient(inputs[i], parts[i]);
    });
    return y;
  }
};

/// [batch, length, width] to [batch, width].
struct FirstToken {
  static Value lower(Lowering& lowering, const Values& inputs) {
    const Value& x = detail::only_input(inputs);
    detail::require_sequence(x);
    const Index width = x.shape[2];
    Value y = lowering.emit(Crop{x.shape[0], x.shape[1] * width, width}, {x})[0];
    lowering.on_backward(y, [=](Lowering& back, const Value& dy) {
      back.add_gradient(x, back.emit(Crop{x.shape[0], width, x.shape[1] * width}, {dy})[0]);
    });
    return y;
  }
};

}  // namespace flopwatch::layers
