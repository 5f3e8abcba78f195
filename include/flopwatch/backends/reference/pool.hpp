#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch::detail::reference {

/// The offsets of the input pixels under output pixel number `pixel`, in row order.
inline std::vector<Index> pool_window(const Pool& op, Size2 out, Index pixel) {
  const Index image = pixel / (out.height * out.width);
  const Index top = (pixel / out.width % out.height * op.stride.height) - op.padding.top;
  const Index left = (pixel % out.width * op.stride.width) - op.padding.left;
  std::vector<Index> offsets;
  for (Index h = std::max<Index>(top, 0); h < std::min(top + op.kernel.height, op.input.height); ++h) {
    for (Index w = std::max<Index>(left, 0); w < std::min(left + op.kernel.width, op.input.width); ++w) {
      offsets.push_back(((((image * op.input.height) + h) * op.input.width) + w) * op.channels);
    }
  }
  return offsets;
}

/// NaN counts as the largest value.
template <class S>
Index first_maximum(const S* x, const std::vector<Index>& window) {
  Index best = window.front();
  for (const Index offset : window) {
    if (x[offset] > x[best] || is_nan(x[offset])) best = offset;
  }
  return best;
}

template <class S>
void compute(const Pool& op, const Arguments& arguments) {
  const Size2 out = op.output();
  const S* const x = arguments.get<S>("x");
  S* const dx = arguments.get<S>("dx");
  S* y = arguments.get<S>(op.backward ? "dy" : "y");
  if (op.backward) std::fill_n(dx, op.batch * op.input.height * op.input.width * op.channels, S{0});
  for (Index pixel = 0; pixel < op.batch * out.height * out.width; ++pixel, y += op.channels) {
    const std::vector<Index> window = pool_window(op, out, pixel);
    const auto area = static_cast<double>(op.mode == Pooling::average ? op.kernel.height * op.kernel.width
                                                                      : std::ssize(window));
    for (Index c = 0; c < op.channels; ++c) {
      if (op.mode == Pooling::max && op.backward) {
        dx[first_maximum(x + c, window) + c] += y[c];
      } else if (op.mode == Pooling::max) {
        y[c] = x[first_maximum(x + c, window) + c];
      } else if (op.backward) {
        for (const Index offset : window) dx[offset + c] += static_cast<S>(y[c] / area);
      } else {
        double total = 0;
        for (const Index offset : window) total += x[offset + c];
        y[c] = static_cast<S>(total / area);
      }
    }
  }
}

template <class S>
void compute(const AdaptivePool& op, const Arguments& arguments) {
  const S* const source = arguments.get<S>(op.backward ? "dy" : "x");
  std::vector<double> sums(to_size(element_count(arguments.operands->back().shape)));
  const auto [in, out] = std::pair(op.input, op.output);
  for (Index pixel = 0; pixel < op.batch * out.height * out.width; ++pixel) {
    const Index image = pixel / out.width / out.height;
    const Index row = pixel / out.width % out.height;
    const Index column = pixel % out.width;
    const Index top = row * in.height / out.height;
    const Index left = column * in.width / out.width;
    const Index across = divide_up((column + 1) * in.width, out.width) - left;
    const Index area = (divide_up((row + 1) * in.height, out.height) - top) * across;
    for (Index i = 0; i < area; ++i) {
      const Index under = (((image * in.height) + top + (i / across)) * in.width) + left + (i % across);
      const auto [from, to] = op.backward ? std::pair(pixel, under) : std::pair(under, pixel);
      for (Index c = 0; c < op.channels; ++c)
        sums[to_size((to * op.channels) + c)] += source[(from * op.channels) + c] / static_cast<double>(area);
    }
  }
  std::ranges::transform(sums, arguments.get<S>(op.backward ? "dx" : "y"),
                         [](double sum) { return static_cast<S>(sum); });
}

}  // namespace flopwatch::detail::reference
