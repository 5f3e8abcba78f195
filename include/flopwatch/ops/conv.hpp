#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/common/epilogue_reference.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/common/window_reach.hpp"
#include "flopwatch/ops/conv/im2col.hpp"
#include "flopwatch/ops/conv/notation.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/ops/conv/pieces.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// One pass of a 2-D convolution. x and y are [batch, height, width, channels], and w is
/// [out_channels, height, width, in_channels / groups]. A gradient is laid out as its tensor is.
///
/// Operands of the forward pass: x, w, [bias], [residual], [saved], y.
/// Of the data gradient: dy, w, [bias], [residual], [saved], dx. Of the weight gradient: x, dy, dw.
struct Conv {
  Index batch = 1;
  Index in_channels = 0;  ///< Over all groups, as is `out_channels`.
  Index out_channels = 0;
  Size2 input{0};
  Size2 kernel{1};
  Size2 stride{1};
  Padding padding{};
  Size2 dilation{1};  ///< 1 is dense.
  Index groups = 1;
  ConvPass pass = ConvPass::forward;
  Epilogue epilogue{};
  bool constant_weights = false;  ///< w never changes, so packing it is not timed.
  std::optional<DType> dtype{};
  std::optional<DType> weights_dtype{};  ///< Of w and dw. Unset, it follows `dtype`.
  Math math = Math::ieee;

  using BuiltIn = Conv;
  static constexpr std::string_view kind = "conv";

  [[nodiscard]] Size2 output() const {
    return detail::window_output(input, kernel, stride, dilation, padding);
  }

  [[nodiscard]] Operands operands() const {
    validate();
    const DType type = detail::float_type(dtype);
    const Size2 out = output();
    const Operand x{
        .name = "x", .shape = {batch, input.height, input.width, in_channels}, .dtype = type, .axes = "nhwi"};
    const Operand y{
        .name = "dy", .shape = {batch, out.height, out.width, out_channels}, .dtype = type, .axes = "nhwo"};
    const Operand w{.name = "w",
                    .shape = {out_channels, kernel.height, kernel.width, in_channels / groups},
                    .dtype = detail::float_type(weights_dtype.value_or(type)),
                    .axes = "orsj",
                    .constant = constant_weights,
                    .weights = true};
    const auto written = [](Operand operand, std::string_view name, Index terms) {
      operand.name = name;
      operand.access = Access::write;
      operand.terms = terms;
      return operand;
    };
    const auto read = [](Operand operand, Index pixels) {
      operand.used = detail::product({operand.shape.front(), pixels, operand.shape.back()});
      return operand;
    };
    const detail::WindowReach reach = detail::window_reach(input, kernel, stride, dilation, padding);
    Operands all;
    if (pass == ConvPass::backward_data) {
      all = {read(y, reach.outputs), read(w, reach.taps)};
      const Index terms = detail::product({kernel.height, kernel.width, out_channels / groups});
      detail::append_output(all, epilogue, written(x, "dx", terms));
      return all;
    }
    if (pass == ConvPass::backward_weights)
      return {read(x, reach.inputs), read(y, reach.outputs),
              written(w, "dw", element_count(y.shape) / out_channels)};
    all = {read(x, reach.inputs), read(w, reach.taps)};
    detail::append_output(all, epilogue, written(y, "y", element_count(w.shape) / out_channels));
    return all;
  }

  /// The same for each pass, with padding taps counted.
  [[nodiscard]] Index flops() const {
    validate();
    const Size2 out = output();
    return detail::product(
        {2, batch, out.height, out.width, out_channels, in_channels / groups, kernel.height, kernel.width});
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return detail::with_epilogue_fields({{"pass", pass}}, epilogue,
                                        {{"constant_weights", constant_weights},
                                         {"dtype", dtype},
                                         {"weights_dtype", weights_dtype},
                                         {"math", math}});
  }

  [[nodiscard]] std::string problem() const { return detail::print_conv_problem(*this); }
  void set_problem(std::string_view notation) { detail::parse_conv_problem(notation, *this); }

  /// Returns the share of the taps that do not fall on padding.
  [[nodiscard]] double needed_share() const {
    return detail::share_inside(detail::conv_axes(*this)[0], output().height) *
           detail::share_inside(detail::conv_axes(*this)[1], output().width);
  }

  [[nodiscard]] detail::ProductForm product_form() const {
    const Index in_group = in_channels / groups;
    const Index out_group = out_channels / groups;
    const Index filter = kernel.height * kernel.width * in_group;
    const Index weights = out_channels * filter;
    if (pass == ConvPass::forward)
      return {epilogue, math, detail::summed_between(weights, out_channels, 1), out_group, {filter, 1}};
    if (pass == ConvPass::backward_data)
      return {epilogue, math, detail::summed_between(weights, groups, in_group), in_group};
    return {
        epilogue, math, {1, batch * output().height * output().width, out_channels}, out_group, {1, filter}};
  }

  void set_columns(Index columns) {
    (pass == ConvPass::backward_data ? in_channels : out_channels) = groups * columns;
  }

  /// Halves the batch, or else the longer side of an image that stays larger than the filter.
  void halve() {
    Index& side = input.height >= input.width ? input.height : input.width;
    const Index filter = std::max(kernel.height * dilation.height, kernel.width * dilation.width);
    if (batch > 1) {
      batch /= 2;
    } else if (side / 2 >= std::max<Index>(filter, 28)) {
      side /= 2;
    }
  }

  void make_constant(std::string_view operand) { constant_weights = constant_weights || operand == "w"; }

  [[nodiscard]] HardCases hard_cases() const {
    const Operands all = operands();
    return detail::product_cases(all.front().name, epilogue, all.back().terms);
  }

  void slice(Slicer& slicer) {
    const Index in_group = in_channels / groups;
    const Index out_group = out_channels / groups;
    Index in = in_group;
    Index out = out_group;
    const Index per_pair = output().height * output().width * kernel.height * kernel.width;
    const SliceAxis images{'n', &batch, 2};
    const SliceAxis some_groups{'g', &groups, 3};
    switch (pass) {
      case ConvPass::forward: slicer.cut({images, some_groups, {'p', &out, 8}}, per_pair * in); break;
      case ConvPass::backward_data: slicer.cut({images, some_groups, {'j', &in, 8}}, per_pair * out); break;
      case ConvPass::backward_weights:
        slicer.cut({some_groups, {'j', &in, 3}, {'p', &out, 4}}, per_pair * batch);
        break;
    }
    slicer.nest('i', {'g', 'j', in_group});
    slicer.nest('o', {'g', 'p', out_group});
    in_channels = in * groups;
    out_channels = out * groups;
  }

  template <std::invocable<const Conv&, const detail::PieceBoxes&> Visitor>
  void for_each_piece(const detail::Box& window, Index most_elements, const Visitor& visit) const {
    detail::ConvPieces<Conv>(*this, most_elements / 4).for_each(window, visit);
  }

  template <class S = double>
  void reference(const Arguments& arguments, detail::MultiplyAdd<S> multiply = detail::multiply_add) const {
    detail::with_epilogue<S>(epilogue, arguments, [&] {
      detail::add_convolution(*this, arguments.get<S>(pass == ConvPass::backward_data ? "dx" : "x"),
                              arguments.get<S>(pass == ConvPass::backward_weights ? "dw" : "w"),
                              arguments.get<S>(pass == ConvPass::forward ? "y" : "dy"), multiply);
    });
  }

 private:
  void validate() const {
    detail::require_positive("the batch", batch);
    detail::require_positive("the number of input channels", in_channels);
    detail::require_positive("the number of output channels", out_channels);
    detail::require_positive("the number of groups", groups);
    detail::require_math(math, detail::float_type(dtype));
    if (in_channels % groups != 0 || out_channels % groups != 0) {
      detail::bad_input(groups, " groups must divide both the ", in_channels, " input channels and the ",
                        out_channels, " output channels");
    }
    if (pass == ConvPass::backward_weights && (epilogue != Epilogue{} || constant_weights)) {
      detail::bad_input("the weight gradient takes no epilogue and no constant_weights; leave them out");
    }
  }
};

}  // namespace flopwatch
