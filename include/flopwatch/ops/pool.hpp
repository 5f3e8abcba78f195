#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/common/image_places.hpp"
#include "flopwatch/ops/common/window.hpp"
#include "flopwatch/ops/common/window_reach.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

enum class Pooling : std::uint8_t {
  max,             ///< Among equal values, the first in row order gets the gradient.
  average,         ///< Divides by the kernel's area, padding included, as PyTorch does.
  average_inside,  ///< Divides by the number of pixels inside the input, as TensorFlow does.
};

template <>
struct detail::EnumNames<Pooling> {
  static constexpr std::array<std::string_view, 3> names{"max", "average", "average-inside"};
};

/// 2-D pooling of [batch, height, width, channels].
///
/// Operands: x, y. Backward: x (for max only), dy, dx.
struct Pool {
  Index batch = 1;
  Index channels = 0;
  Size2 input{0};
  Size2 kernel{1};
  Size2 stride{1};
  Padding padding{};
  Pooling mode = Pooling::max;
  bool backward = false;
  std::optional<DType> dtype{};

  using BuiltIn = Pool;
  static constexpr std::string_view kind = "pool";

  [[nodiscard]] Size2 output() const { return detail::window_output(input, kernel, stride, {1}, padding); }

  [[nodiscard]] Operands operands() const {
    detail::require_positive("the batch", batch);
    detail::require_positive("channels", channels);
    const Size2 out = output();
    if (std::min(padding.bottom, padding.right) < 0 ||
        std::max(padding.top, padding.bottom) >= kernel.height ||
        std::max(padding.left, padding.right) >= kernel.width) {
      detail::bad_input("the padding must be at least 0 and smaller than the ", detail::format_size(kernel),
                        " kernel");
    }
    const auto image = [&](std::string_view name, Size2 size, Access access) {
      return Operand{.name = name,
                     .shape = {batch, size.height, size.width, channels},
                     .dtype = detail::float_type(dtype),
                     .access = access,
                     .axes = "nhwc",
                     .terms = kernel.height * kernel.width};
    };
    Operand x = image("x", input, Access::read);
    x.used =
        detail::product({batch, detail::window_reach(input, kernel, stride, {1}, padding).inputs, channels});
    if (!backward) return {x, image("y", out, Access::write)};
    Operands all{image("dy", out, Access::read), image("dx", input, Access::write)};
    if (mode != Pooling::max) {
      // Judged against 1, a large window's share of the gradient would be smaller than the error allowed.
      const Size2 window = mode == Pooling::average ? kernel
                                                    : Size2{std::min(kernel.height, input.height),
                                                            std::min(kernel.width, input.width)};
      const double share = 1 / static_cast<double>(window.height * window.width);
      all.back().values = {-share, share};
    }
    if (mode == Pooling::max) all.insert(all.begin(), x);
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"batch", batch},   {"channels", channels}, {"input", input},
            {"kernel", kernel}, {"stride", stride},     {"padding", padding},
            {"mode", mode},     {"backward", backward}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  /// A maximum that starts at 0 is wrong on these.
  [[nodiscard]] HardCases hard_cases() const {
    if (mode != Pooling::max) return {};
    return {{"large negative", {{"x", {-detail::large_logit, -1}}}}};
  }

  void slice(Slicer& slicer) {
    slicer.cut({{'n', &batch, 2}, {'c', &channels, 8}}, 16 * input.height * input.width);
  }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

namespace detail {

/// The input pixels under an output pixel.
inline Rectangle pool_window(const Pool& op, const ImagePlace& output) {
  const Index top = (output.row * op.stride.height) - op.padding.top;
  const Index left = (output.column * op.stride.width) - op.padding.left;
  return {std::max<Index>(top, 0), std::min(top + op.kernel.height, op.input.height),
          std::max<Index>(left, 0), std::min(left + op.kernel.width, op.input.width)};
}

/// The output pixels over an input pixel.
inline Rectangle pool_windows_over(const Pool& op, Size2 out, const ImagePlace& input) {
  const Index row = input.row + op.padding.top;
  const Index column = input.column + op.padding.left;
  return {divide_up(std::max<Index>(row + 1 - op.kernel.height, 0), op.stride.height),
          std::min((row / op.stride.height) + 1, out.height),
          divide_up(std::max<Index>(column + 1 - op.kernel.width, 0), op.stride.width),
          std::min((column / op.stride.width) + 1, out.width)};
}

inline double pool_divisor(const Pool& op, const ImagePlace& output) {
  return static_cast<double>(op.mode == Pooling::average ? op.kernel.height * op.kernel.width
                                                         : pool_window(op, output).area());
}

/// The offset of the first largest input under an output. NaN counts as the largest value.
template <class Input>
Index first_maximum(const Pool& op, const Input& x, const ImagePlace& output) {
  Index best = -1;
  double largest = 0;
  for_each_place(pool_window(op, output), output, [&](const ImagePlace& at) {
    const Index offset = at.offset(op.input, op.channels);
    const double value = x[offset];
    if (best >= 0 && !(value > largest) && !is_nan(value)) return;
    best = offset;
    largest = value;
  });
  return best;
}

template <class S, ReferenceArguments A>
void pool_backward(const Pool& op, const A& arguments) {
  const Size2 out = op.output();
  const auto x = reading<S>(arguments, "x");
  const auto dy = reading<S>(arguments, "dy");
  const auto dx = writing<S>(arguments, "dx");
  // Each input of a window asks for its maximum, so those of the last windows are kept, by the output's
  // offset.
  const Index kept = std::min(op.batch * out.height * out.width * op.channels, Index{1} << 20);
  std::vector<std::pair<Index, Index>> maxima(op.mode == Pooling::max ? to_size(kept) : 0, {-1, 0});
  for_each_place(op.batch, op.input, op.channels, [&](const ImagePlace& input) {
    const Index own = input.offset(op.input, op.channels);
    double total = 0;
    for_each_place(pool_windows_over(op, out, input), input, [&](const ImagePlace& output) {
      const Index offset = output.offset(out, op.channels);
      if (op.mode != Pooling::max) {
        total += dy[offset] / pool_divisor(op, output);
        return;
      }
      std::pair<Index, Index>& known = maxima[to_size(offset % kept)];
      if (known.first != offset) known = {offset, first_maximum(op, x, output)};
      if (known.second == own) total += dy[offset];
    });
    dx[own] = static_cast<S>(total);
  });
}

}  // namespace detail

template <class S, detail::ReferenceArguments A>
void Pool::reference(const A& arguments) const {
  if (backward) {
    detail::pool_backward<S>(*this, arguments);
    return;
  }
  const auto x = detail::reading<S>(arguments, "x");
  const auto y = detail::writing<S>(arguments, "y");
  Index next = 0;
  detail::for_each_place(batch, output(), channels, [&](const detail::ImagePlace& pixel) {
    if (mode == Pooling::max) {
      y[next++] = x[detail::first_maximum(*this, x, pixel)];
      return;
    }
    double total = 0;
    detail::for_each_place(detail::pool_window(*this, pixel), pixel,
                           [&](const detail::ImagePlace& at) { total += x[at.offset(input, channels)]; });
    y[next++] = static_cast<S>(total / detail::pool_divisor(*this, pixel));
  });
}

}  // namespace flopwatch
