#pragma once

// Attention as batched matmuls around a softmax, so that its products run on each backend's best kernels.

#include <cmath>

#include "flopwatch/layers/elementwise.hpp"
#include "flopwatch/ops/dropout.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/softmax.hpp"
#include "flopwatch/ops/transpose.hpp"

namespace flopwatch {

namespace detail {

/// Swaps the middle two of four axes.
inline Value swap_axes(Lowering& lowering, const Value& x) {
  const Shape& shape = x.shape;
  Value y = lowering.emit(Transpose{shape[0], shape[1], shape[2], shape[3]}, {x})[0];
  lowering.on_backward(y, [x](Lowering& back, const Value& dy) {
    back.add_gradient(x, back.emit(Transpose{dy.shape[0], dy.shape[1], dy.shape[2], dy.shape[3]}, {dy})[0]);
  });
  return y;
}

/// a b, or a b', for each of the first two axes.
inline Value multiply_heads(Lowering& lowering, const Value& a, const Value& b, bool transposed) {
  const Index batch = a.shape[0] * a.shape[1];
  const Index m = a.shape[2];
  const Index k = a.shape[3];
  const Index n = b.shape[transposed ? 2 : 3];
  Value c = lowering.emit(Matmul{m, n, k, batch, false, transposed}, {a, b})[0].reshaped(
      {a.shape[0], a.shape[1], m, n});
  lowering.on_backward(c, [=](Lowering& back, const Value& dc) {
    if (back.needs_gradient(b)) {
      back.add_gradient(b, transposed ? back.emit(Matmul{n, k, m, batch, true}, {dc, a})[0]
                                      : back.emit(Matmul{k, n, m, batch, true}, {a, dc})[0]);
    }
    if (back.needs_gradient(a))
      back.add_gradient(a, back.emit(Matmul{m, k, n, batch, false, !transposed}, {dc, b})[0]);
  });
  return c;
}

}  // namespace detail

namespace layers {

/// Multi-head attention on queries, keys and values of [batch, length, width], without their projections. A
/// fourth input is a padding mask of [batch, length] in i32, whose zeros mark the keys that no query may see.
struct Attention {
  Index heads = 1;
  double dropout = 0;  ///< Of the attention weights.

  Value lower(Lowering& lowering, const Values& inputs) const {
    validate(inputs);
    const Shape& shape = inputs[0].shape;
    const Index size = shape[2] / heads;
    const auto by_head = [&](const Value& x) {
      return detail::swap_axes(lowering, x.reshaped({shape[0], x.shape[1], heads, size}));
    };
    const Value queries = by_head(inputs[0]);
    const Value scores = detail::multiply_heads(lowering, queries, by_head(inputs[1]), true);
    Softmax op{shape[0], heads * shape[1], inputs[1].shape[1], 1 / std::sqrt(static_cast<double>(size)),
               inputs.size() == 4};
    const Value weights =
        lowering.emit(op, op.masked ? Values{scores, inputs[3]} : Values{scores})[0].reshaped(scores.shape);
    op.masked = false;
    op.backward = true;
    lowering.on_backward(weights, [=](Lowering& back, const Value& dy) {
      back.add_gradient(scores, back.emit(op, {weights, dy})[0]);
    });
    const Value kept = Dropout{dropout}.lower(lowering, {weights});
    return detail::swap_axes(lowering, detail::multiply_heads(lowering, kept, by_head(inputs[2]), false))
        .reshaped(shape);
  }

 private:
  void validate(const Values& inputs) const {
    if (inputs.size() != 3 && inputs.size() != 4)
      detail::bad_input("it takes queries, keys, values and perhaps a mask, not ", inputs.size(), " inputs");
    detail::require_positive("the number of heads", heads);
    detail::require_sequence(inputs[0]);
    detail::require_sequence(inputs[1]);
    const Shape& keys = inputs[1].shape;
    if (inputs[2].shape != keys || keys[2] != inputs[0].shape[2])
      detail::bad_input("its keys and values must have one shape, and the width of its queries");
    if (keys[2] % heads != 0) detail::bad_input(heads, " heads do not divide the width of ", keys[2]);
  }
};

}  // namespace layers
}  // namespace flopwatch
