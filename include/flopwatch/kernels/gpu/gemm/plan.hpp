#pragma once

// A matmul or a convolution as problems for the tiled product. This is arithmetic on sizes alone.

#include <array>
#include <cstddef>
#include <vector>

#include "flopwatch/kernels/gpu/gemm/conv_phases.hpp"
#include "flopwatch/kernels/gpu/gemm/staging.hpp"
#include "flopwatch/kernels/gpu/gemm/tiled.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::gpu {

struct GemmPlan {
  struct Phase {
    GemmProblem problem{};  ///< Without its addresses and its grid.
    Index b_offset = 0;     ///< In bytes.
  };

  GemmForm form = GemmForm::rows_rows;
  Index batch = 1;
  std::size_t a_operand = 0;  ///< The other of the first two is b.
  std::array<Staging, 2> staging{};
  std::vector<Phase> phases{};
  Index sum_pitch = 0;  ///< Between the rows that the problems write. It may exceed the output's.
};

inline Factor plain_factor(Index rows, Index columns, Index pitch, Index batch_stride) {
  return {.batch_stride = batch_stride,
          .rows = countable(rows),
          .columns = countable(columns),
          .image_stride = pitch,
          .channels = Divisor(columns)};
}

inline GemmProblem gemm_problem(const Factor& a, const Factor& b, Index m, Index n, Index k, DType dtype) {
  return {.a = a,
          .b = b,
          .m = countable(m),
          .n = countable(n),
          .slabs = countable(divide_up(k, 4 * chunk_elements(dtype)))};
}

/// One factor of a matmul, as it is stored or transposed.
inline Factor matmul_factor(const Operand& operand, DType dtype, bool transpose, Staging& staging) {
  const Index count = operand.shape[0];
  const Index pitch = pitch_of(operand);
  View view = View::matrices(count, operand.shape[1] * pitch, operand.shape[1], pitch, operand.shape[2]);
  if (transpose) {
    std::swap(view.extents[3], view.extents[4]);
    std::swap(view.strides[3], view.strides[4]);
  }
  const Index rows = view.extents[3];
  const Index width = view.extents[4];
  if (!transpose && operand.dtype == dtype && (width | pitch) % chunk_elements(dtype) == 0)
    return plain_factor(rows, width, pitch, count == 1 ? 0 : rows * pitch);
  staging = Staging(operand.dtype, dtype);
  staging.add(view);
  const Index padded = round_up(width, chunk_elements(dtype));
  return plain_factor(rows, padded, padded, count == 1 ? 0 : rows * padded);
}

inline GemmPlan plan_gemm(const Matmul& matmul, const Op& op) {
  GemmPlan plan{.batch = matmul.batch, .sum_pitch = pitch_of(op.operands().back())};
  if (!matmul.transpose_b) plan.form = GemmForm::rows_columns;
  if (matmul.transpose_a) plan.form = GemmForm::columns_columns;
  const Factor a = matmul_factor(op.operands()[0], op.dtype(), false, plan.staging[0]);
  const Factor b =
      matmul_factor(op.operands()[1], op.dtype(), matmul.transpose_a && matmul.transpose_b, plan.staging[1]);
  GemmProblem problem = gemm_problem(a, b, matmul.m, matmul.n, matmul.k, op.dtype());
  problem.rows.image_stride = plan.sum_pitch;
  problem.batch_stride = matmul.m * plan.sum_pitch;
  problem.aligned = plan.sum_pitch % 4 == 0;
  plan.phases = {{problem}};
  return plan;
}

/// The channels of one group of an image, at each of `positions`, through `window`.
inline Factor image_factor(const Operand& image, Index groups, Index positions, const Window& window,
                           Staging& staging) {
  const Index channels = image.shape.back() / groups;
  const Index padded = round_up(channels, chunk_elements(image.dtype));
  const Index line = Index{window.across.size} * groups * padded;
  staging = padded_rows(image, channels);
  return {.batch_stride = padded,
          .rows = countable(positions),
          .columns = countable(product({window.down.taps, window.across.taps, padded})),
          .image_stride = window.down.size * line,
          .line_stride = countable(line),
          .pixel_stride = countable(groups * padded),
          .window = window,
          .channels = Divisor(padded),
          .taps_across = Divisor(window.across.taps)};
}

/// dw = dy' patches(x)
inline GemmPlan plan_weight_gradient(const Conv& conv, const Op& op) {
  GemmPlan plan{.form = GemmForm::columns_columns, .batch = conv.groups, .a_operand = 1};
  const ConvPhase phase = conv_phases(conv).front();
  const Factor a = image_factor(op.operands()[1], conv.groups, phase.positions, {}, plan.staging[1]);
  const Factor b =
      image_factor(op.operands()[0], conv.groups, phase.positions, phase.window, plan.staging[0]);
  GemmProblem problem =
      gemm_problem(a, b, conv.out_channels / conv.groups, b.columns, phase.positions, op.dtype());
  problem.rows.image_stride = b.columns;
  problem.batch_stride = Index{problem.m} * b.columns;
  problem.aligned = true;
  plan.phases = {{problem}};
  plan.sum_pitch = b.batch_stride;
  return plan;
}

/// The forward pass and each phase of the data gradient are patches(source) weights'.
inline GemmPlan plan_gemm(const Conv& conv, const Op& op) {
  if (conv.pass == ConvPass::backward_weights) return plan_weight_gradient(conv, op);
  const Operand& weights = op.operands()[1];
  const bool forward = conv.pass == ConvPass::forward;
  const Index in = conv.in_channels / conv.groups;
  const Index out = conv.out_channels / conv.groups;
  const Index filter = conv.kernel.height * conv.kernel.width * in;
  const Index n = forward ? out : in;
  GemmPlan plan{.batch = conv.groups, .sum_pitch = n * conv.groups};
  plan.staging[1] = Staging(weights.dtype, op.dtype());
  for (const ConvPhase& phase : conv_phases(conv)) {
    const Factor a =
        image_factor(op.operands()[0], conv.groups, phase.positions, phase.window, plan.staging[0]);
    GemmProblem problem = gemm_problem(a, plain_factor(n, a.columns, a.columns, n * a.columns),
                                       phase.positions, n, a.columns, op.dtype());
    problem.rows = phase.rows;
    problem.batch_stride = problem.batch_columns = n;
    problem.aligned = n % 4 == 0;
    const View view{{conv.groups, n, phase.window.down.taps, phase.window.across.taps, forward ? in : out},
                    {out * filter, forward ? filter : 1, phase.tap_step_down * in, phase.tap_step_across * in,
                     forward ? 1 : filter},
                    phase.first_tap * in};
    const bool as_stored = forward && weights.dtype == op.dtype() && plan.staging[0].empty();
    plan.phases.push_back({problem, as_stored ? 0 : plan.staging[1].add(view)});
  }
  return plan;
}

}  // namespace flopwatch::detail::gpu
