#pragma once

#include <optional>

#include "flopwatch/layers/lowering.hpp"
#include "flopwatch/ops/adaptive_pool.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch::layers {

/// 2-D pooling of [batch, height, width, channels].
struct Pool {
  Pooling mode = Pooling::max;
  Size2 kernel{2};
  std::optional<Size2> stride{};  ///< Unset, it is the kernel's size.
  Padding padding{};

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_image(inputs);
    flopwatch::Pool op{x.shape[0], x.shape[3], {x.shape[1], x.shape[2]}, kernel, stride.value_or(kernel),
                       padding,    mode};
    Value y = lowering.emit(op, {x})[0];
    op.backward = true;
    lowering.on_backward(y, [op, x](Lowering& back, const Value& dy) {
      back.add_gradient(x, back.emit(op, op.mode == Pooling::max ? Values{x, dy} : Values{dy})[0]);
    });
    return y;
  }
};

/// The mean of each channel over the image: [batch, height, width, channels] to [batch, channels].
struct GlobalAveragePool {
  static Value lower(Lowering& lowering, const Values& inputs) {
    const Shape& shape = detail::only_image(inputs).shape;
    return Pool{Pooling::average, {shape[1], shape[2]}}
        .lower(lowering, inputs)
        .reshaped({shape[0], shape[3]});
  }
};

/// Averages an image of any size down or up to `output`, as PyTorch's AdaptiveAvgPool2d does.
struct AdaptivePool {
  Size2 output{1};

  Value lower(Lowering& lowering, const Values& inputs) const {
    const Value& x = detail::only_image(inputs);
    flopwatch::AdaptivePool op{x.shape[0], x.shape[3], {x.shape[1], x.shape[2]}, output};
    if (op.input == output) return x;
    Value y = lowering.emit(op, {x})[0];
    op.backward = true;
    lowering.on_backward(
        y, [op, x](Lowering& back, const Value& dy) { back.add_gradient(x, back.emit(op, {dy})[0]); });
    return y;
  }
};

}  // namespace flopwatch::layers
