#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/image_places.hpp"
#include "flopwatch/ops/common/window.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// Average pooling to a given size, as PyTorch's: along each axis, output i of n covers the inputs from
/// i / n to (i + 1) / n of the way, rounded outwards.
///
/// Operands: x, y. Backward: dy, dx.
struct AdaptivePool {
  Index batch = 1;
  Index channels = 0;
  Size2 input{0};
  Size2 output{1};
  bool backward = false;
  std::optional<DType> dtype{};

  using BuiltIn = AdaptivePool;
  static constexpr std::string_view kind = "adaptive-pool";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("the batch", batch);
    detail::require_positive("channels", channels);
    detail::require_size("input", input);
    detail::require_size("output", output);
    const Size2 from = backward ? output : input;
    const Size2 to = backward ? input : output;
    const DType type = detail::float_type(dtype);
    const Index terms = ((from.height / to.height) + 2) * ((from.width / to.width) + 2);
    const double share =
        static_cast<double>(output.height * output.width) / static_cast<double>(input.height * input.width);
    return {{backward ? "dy" : "x", {batch, from.height, from.width, channels}, type, Access::read, "nhwc"},
            {.name = backward ? "dx" : "y",
             .shape = {batch, to.height, to.width, channels},
             .dtype = type,
             .access = Access::write,
             .axes = "nhwc",
             .values = {0, backward ? share : 1},
             .terms = terms}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"batch", batch},   {"channels", channels}, {"input", input},
            {"output", output}, {"backward", backward}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) {
    slicer.cut({{'n', &batch, 2}, {'c', &channels, 8}}, 16 * input.height * input.width);
  }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

namespace detail {

/// The pixels of an image of size `to` that a pixel of one of size `from` meets, if both cover the same area.
inline Rectangle pixels_met(const ImagePlace& at, Size2 from, Size2 to) {
  return {at.row * to.height / from.height, divide_up((at.row + 1) * to.height, from.height),
          at.column * to.width / from.width, divide_up((at.column + 1) * to.width, from.width)};
}

}  // namespace detail

template <class S, detail::ReferenceArguments A>
void AdaptivePool::reference(const A& arguments) const {
  const auto source = detail::reading<S>(arguments, backward ? "dy" : "x");
  const auto target = detail::writing<S>(arguments, backward ? "dx" : "y");
  const Size2 source_size = backward ? output : input;
  const Size2 target_size = backward ? input : output;
  const auto area = [&](const detail::ImagePlace& pixel) {
    return static_cast<double>(detail::pixels_met(pixel, output, input).area());
  };
  Index next = 0;
  detail::for_each_place(batch, target_size, channels, [&](const detail::ImagePlace& own) {
    double total = 0;
    detail::for_each_place(detail::pixels_met(own, target_size, source_size), own,
                           [&](const detail::ImagePlace& at) {
                             total += source[at.offset(source_size, channels)] / (backward ? area(at) : 1);
                           });
    target[next++] = static_cast<S>(backward ? total : total / area(own));
  });
}

}  // namespace flopwatch
