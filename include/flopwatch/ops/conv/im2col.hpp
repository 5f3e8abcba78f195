#pragma once

// The reference of a convolution, as products with a matrix of patches.

#include <algorithm>
#include <type_traits>
#include <vector>

#include "flopwatch/ops/common/linear_algebra.hpp"
#include "flopwatch/ops/common/window.hpp"
#include "flopwatch/ops/conv/pass.hpp"

namespace flopwatch::detail {

/// For `count` output pixels from `first` on, calls `visit(i, j)` with the offset i of each run of channels
/// in the matrix of patches, and the offset j of that run in the input. Padding is left out.
template <class Convolution, class Visitor>
void for_each_patch_run(const Convolution& op, Index first, Index count, const Visitor& visit) {
  const Size2 out = op.output();
  Index run = 0;
  for (Index pixel = first; pixel < first + count; ++pixel) {
    const Index image = pixel / (out.height * out.width);
    const Index top = (pixel / out.width % out.height * op.stride.height) - op.padding.top;
    const Index left = (pixel % out.width * op.stride.width) - op.padding.left;
    for (Index r = 0; r < op.kernel.height; ++r) {
      for (Index s = 0; s < op.kernel.width; ++s, run += op.in_channels / op.groups) {
        const Index h = top + (r * op.dilation.height);
        const Index w = left + (s * op.dilation.width);
        if (h < 0 || h >= op.input.height || w < 0 || w >= op.input.width) continue;
        visit(run, ((((image * op.input.height) + h) * op.input.width) + w) * op.in_channels);
      }
    }
  }
}

/// With one channel in each group, a tap's products for all groups lie side by side.
template <class Convolution, class S>
void add_depthwise(const Convolution& op, S* x, S* w, S* y) {
  const Index taps = op.kernel.height * op.kernel.width;
  for_each_patch_run(op, 0, op.batch * op.output().height * op.output().width, [&](Index i, Index j) {
    S* const output = y + (i / taps * op.groups);
    S* const weights = w + (i % taps);
    for (Index g = 0; op.pass == ConvPass::forward && g < op.groups; ++g)
      output[g] += x[j + g] * weights[g * taps];
    for (Index g = 0; op.pass == ConvPass::backward_data && g < op.groups; ++g)
      x[j + g] += output[g] * weights[g * taps];
    for (Index g = 0; op.pass == ConvPass::backward_weights && g < op.groups; ++g)
      weights[g * taps] += output[g] * x[j + g];
  });
}

/// Adds one pass of the convolution to its output: y = patches(x) w', and the two gradients of that.
template <class Convolution, class S>
void add_convolution(const Convolution& op, S* x, S* w, S* y, MultiplyAdd<S> multiply) {
  const Index in = op.in_channels / op.groups;
  const Index out = op.out_channels / op.groups;
  // A long sum in float needs the GEMM's blocks to stay accurate.
  if (in == 1 && out == 1 && std::is_same_v<S, double>) {
    add_depthwise(op, x, w, y);
    return;
  }
  const Index width = op.kernel.height * op.kernel.width * in;
  const Index pixels = op.batch * op.output().height * op.output().width;
  std::vector<S> storage;
  const Index at_once = std::clamp<Index>((Index{1} << 20) / width, 1, 512);
  for (Index first = 0; first < pixels; first += at_once) {
    const Index count = std::min(at_once, pixels - first);
    for (Index group = 0; group < op.groups; ++group) {
      storage.assign(to_size(count * width), 0);
      const MatrixView<S> patches{storage.data(), width};
      const MatrixView<S> weights{w + (group * out * width), width};
      const MatrixView<S> outputs{y + (first * op.out_channels) + (group * out), op.out_channels};
      S* const input = x + (group * in);
      if (op.pass == ConvPass::backward_data) {
        multiply(count, width, out, outputs, weights, patches);
        for_each_patch_run(op, first, count, [&](Index i, Index j) {
          for (Index c = 0; c < in; ++c) input[j + c] += patches.data[i + c];
        });
        continue;
      }
      for_each_patch_run(op, first, count,
                         [&](Index i, Index j) { std::copy_n(input + j, in, patches.data + i); });
      if (op.pass == ConvPass::forward) {
        multiply(count, out, width, patches, weights.transposed(), outputs);
      } else {
        multiply(out, width, count, outputs.transposed(), patches, weights);
      }
    }
  }
}

}  // namespace flopwatch::detail
