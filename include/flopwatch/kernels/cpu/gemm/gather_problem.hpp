#pragma once

// Matmul, convolution and its data gradient as one problem: each output pixel is a row of c, and is the sum
// over taps of one input pixel's channels times that tap's matrix of weights.

#include <vector>

#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::cpu {

struct Tap {
  Index input = 0;   ///< The input coordinate that it reads at position 0.
  Index weight = 0;  ///< Its offset in b.
};

/// The height or the width.
struct GatherAxis {
  Index positions = 1;
  Index input_extent = 1;
  Index step = 1;  ///< Of the input coordinate, per position.
  Index a_stride = 0;
  Index c_stride = 0;
  std::vector<Tap> taps{Tap{}};  ///< In rising order of `input`.
};

/// How far apart two neighbours are in each operand.
struct OperandStrides {
  Index a = 0;
  Index b = 0;
  Index c = 0;
  Index bias = 0;
};

struct GatherProblem {
  Index images = 1;
  OperandStrides image{};
  Index groups = 1;
  OperandStrides group{};
  GatherAxis y{};
  GatherAxis x{};
  Index c_origin = 0;
  Index depth = 0;  ///< Terms per tap.
  Index columns = 0;
  Index b_row_stride = 0;
  Index b_column_stride = 0;

  [[nodiscard]] Index rows() const { return images * y.positions * x.positions; }
};

/// For a matmul whose a is not transposed.
inline std::vector<GatherProblem> gather_problems(const Matmul& op) {
  const MatrixStrides a = a_strides(op);
  const MatrixStrides b = b_strides(op);
  const MatrixStrides c = c_strides(op);
  GatherProblem problem{.images = op.m,
                        .image = {.a = a.row, .c = c.row},
                        .groups = op.batch,
                        .group = {.a = a.batch, .b = b.batch, .c = c.batch},
                        .depth = op.k,
                        .columns = op.n,
                        .b_row_stride = b.row,
                        .b_column_stride = b.column};
  if (op.broadcast_b && !op.broadcast_a) {  // The batch is just more rows.
    problem.images *= op.batch;
    problem.groups = 1;
  }
  return {problem};
}

inline GatherAxis forward_axis(const ConvAxis& axis, Index output, const OperandStrides& strides) {
  GatherAxis result{output, axis.input, axis.stride, strides.a, strides.c, {}};
  for (Index tap = 0; tap < axis.kernel; ++tap)
    result.taps.push_back({(tap * axis.dilation) - axis.before, tap * strides.b});
  return result;
}

/// The input coordinates phase, phase + stride, and so on, which all get their gradient through the same
/// taps.
inline GatherAxis backward_axis(const ConvAxis& axis, Index output, const OperandStrides& strides,
                                Index phase) {
  GatherAxis result{
      divide_up(axis.input - phase, axis.stride), output, 1, strides.a, strides.c * axis.stride, {}};
  for (Index tap = axis.kernel - 1; tap >= 0; --tap) {
    const Index shifted = phase + axis.before - (tap * axis.dilation);
    if (shifted % axis.stride == 0) result.taps.push_back({shifted / axis.stride, tap * strides.b});
  }
  return result;
}

/// For the forward pass or the data gradient. A strided gradient is a problem per phase, so that no zeros are
/// summed.
inline std::vector<GatherProblem> gather_problems(const Conv& op) {
  const Size2 out = op.output();
  const Index in_group = op.in_channels / op.groups;
  const Index out_group = op.out_channels / op.groups;
  const Index filter = op.kernel.height * op.kernel.width * in_group;
  const Index x_row = op.input.width * op.in_channels;
  const Index y_row = out.width * op.out_channels;
  const auto [height, width] = conv_axes(op);
  if (op.pass == ConvPass::forward) {
    return {{.images = op.batch,
             .image = {.a = op.input.height * x_row, .c = out.height * y_row},
             .groups = op.groups,
             .group = {in_group, out_group * filter, out_group, out_group},
             .y = forward_axis(height, out.height, {x_row, op.kernel.width * in_group, y_row}),
             .x = forward_axis(width, out.width, {op.in_channels, in_group, op.out_channels}),
             .depth = in_group,
             .columns = out_group,
             .b_row_stride = 1,
             .b_column_stride = filter}};
  }
  std::vector<GatherProblem> phases;
  for (Index h = 0; h < std::min(op.stride.height, op.input.height); ++h) {
    for (Index w = 0; w < std::min(op.stride.width, op.input.width); ++w) {
      phases.push_back({.images = op.batch,
                        .image = {.a = out.height * y_row, .c = op.input.height * x_row},
                        .groups = op.groups,
                        .group = {out_group, out_group * filter, in_group, in_group},
                        .y = backward_axis(height, out.height, {y_row, op.kernel.width * in_group, x_row}, h),
                        .x = backward_axis(width, out.width, {op.out_channels, in_group, op.in_channels}, w),
                        .c_origin = (h * x_row) + (w * op.in_channels),
                        .depth = out_group,
                        .columns = in_group,
                        .b_row_stride = filter,
                        .b_column_stride = 1});
    }
  }
  return phases;
}

}  // namespace flopwatch::detail::cpu
