#pragma once

// Our own candidates for a matmul or a convolution.

#include <algorithm>
#include <set>
#include <vector>

#include "flopwatch/kernels/gpu/gemm/depthwise.hpp"
#include "flopwatch/kernels/gpu/gemm/few_rows_launch.hpp"
#include "flopwatch/kernels/gpu/gemm/plan.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::gpu {

/// Gives the number of blocks for each of the batch.
inline Index set_grid(GemmProblem& problem, Index tile, Index parts) {
  const Index down = divide_up(problem.m, tile);
  const Index across = divide_up(problem.n, tile);
  const Index bands = divide_up(down, 8);
  const Index height = divide_up(down, bands);
  problem.band_height = Divisor(height);
  problem.tiles_across = Divisor(across);
  problem.bands = Divisor(bands);
  problem.parts = Divisor(parts);
  problem.part_slabs = countable(divide_up(problem.slabs, parts));
  return height * across * bands * parts;
}

template <class Target>
void launch_gemm(const Launcher<Target>& launch, Precision precision, Index tile, GemmForm form, Index blocks,
                 const GemmProblem& problem) {
  launch.with_unit(precision, [&](auto unit) {
    using Unit = decltype(unit);
    const auto with_form = [&](auto side) {
      constexpr int size = decltype(side)::value;
      if (form == GemmForm::rows_rows) launch(blocks, Gemm<Unit, size, GemmForm::rows_rows>{problem});
      if (form == GemmForm::rows_columns) launch(blocks, Gemm<Unit, size, GemmForm::rows_columns>{problem});
      if (form == GemmForm::columns_columns)
        launch(blocks, Gemm<Unit, size, GemmForm::columns_columns>{problem});
    };
    if (tile == 128) {
      with_form(std::integral_constant<int, 128>{});
    } else {
      with_form(std::integral_constant<int, 64>{});
    }
  });
}

/// With the sum cut into `parts`, whose results go through the workspace.
template <class Target>
Kernel gemm_kernel(const Launcher<Target>& launch, const Op& op, const GemmPlan& plan, Index tile,
                   Index parts) {
  const Operand& operand = op.operands().back();
  const bool direct = parts == 1 && plan.sum_pitch == pitch_of(operand);
  const Index part_stride = direct ? 0 : round_up(rows_of(operand) * plan.sum_pitch, 4);
  const UnitKind unit = launch.unit(precision_of(op));
  Kernel kernel{.name = concat("flopwatch ", unit_text(unit), ' ', tile, 'x', tile,
                               parts > 1 ? concat(", ", parts, " parts") : ""),
                .workspace_bytes = product({parts, part_stride, size_of(DType::f32)})};
  if (unit == UnitKind::fma) kernel.arithmetic = DType::f32;
  std::vector<std::pair<GemmPlan::Phase, Index>> grids;
  for (GemmPlan::Phase phase : plan.phases) {
    phase.problem.part_stride = part_stride;
    const Index blocks = countable(set_grid(phase.problem, tile, parts) * plan.batch);
    grids.emplace_back(phase, blocks);
  }
  kernel.run = [=, form = plan.form, a = plan.a_operand, pitch = plan.sum_pitch](const Arguments& arguments) {
    const Output output = output_of(op, arguments);
    for (auto [phase, blocks] : grids) {
      phase.problem.a.data = arguments.pointers[a];
      phase.problem.b.data = offset_by(arguments.pointers[1 - a], phase.b_offset);
      phase.problem.output = direct ? output : Output{arguments.workspace};
      launch_gemm(launch, precision_of(op), tile, form, blocks, phase.problem);
    }
    if (!direct)
      launch_finish(launch, {arguments.workspace, DType::f32, pitch, parts, part_stride}, output,
                    op.operands().back());
  };
  return with_staging(std::move(kernel), launch, op, plan.staging);
}

/// Where tiles are too few to fill the device, the sum is cut up, in two ways.
inline std::set<Index> sum_cuts(const GemmProblem& problem, Index batch, Index tile, Index processors) {
  const Index tiles = batch * divide_up(problem.m, tile) * divide_up(problem.n, tile);
  const Index most = std::max(problem.slabs / 8, 1);
  const auto filling = [&](Index blocks) { return std::clamp<Index>(blocks * processors / tiles, 1, most); };
  std::set<Index> cuts{filling(2), filling(4)};
  if (filling(1) < 4) cuts.insert(1);
  return cuts;
}

template <class Target>
Kernels gemm_kernels(const Launcher<Target>& launch, const Op& op, const GemmPlan& plan) {
  if (launch.unit(precision_of(op)) == UnitKind::none) return {};
  const GemmProblem& problem = plan.phases.front().problem;
  Kernels kernels;
  for (const Index tile : {128, 64}) {
    if (tile == 128 && std::min(problem.m, problem.n) <= 64) continue;
    for (const Index parts : sum_cuts(problem, plan.batch, tile, launch.processors))
      kernels.push_back(gemm_kernel(launch, op, plan, tile, parts));
  }
  return kernels;
}

inline int depthwise_pitch(const Op& op) {
  return countable(round_up(op.as<Conv>()->groups, chunk_elements(op.dtype())));
}

template <class Target>
Kernel depthwise_weights_kernel(const Launcher<Target>& launch, const Conv& conv, const Op& op) {
  const ConvPhase phase = conv_phases(conv).front();
  const Index down = conv.kernel.height;
  const Index across = divide_up(conv.kernel.width, 3);
  const ChannelGrid grid =
      ChannelGrid::over(phase.positions, conv.groups, op.dtype(), 2 * launch.processors, 8);
  const Index stride = round_up(element_count(op.operands().back().shape), 4);
  const auto run = [=](const Arguments& arguments) {
    with_element(op.dtype(), [&](auto element) {
      launch(grid.blocks() * down * across,
             DepthwiseWeights<decltype(element)>{
                 {grid, phase.window, depthwise_pitch(op), arguments.pointers[0]},
                 arguments.pointers[1],
                 static_cast<float*>(arguments.workspace),
                 stride,
                 {Divisor(down), Divisor(across)}});
    });
    launch_finish(launch, {arguments.workspace, DType::f32, 1, grid.slices, stride}, output_of(op, arguments),
                  op.operands().back());
  };
  return with_staging(
      {.name = "flopwatch depthwise",
       .run = run,
       .workspace_bytes = grid.slices * stride * size_of(DType::f32),
       .arithmetic = DType::f32},
      launch, op, {padded_rows(op.operands()[0], conv.groups), padded_rows(op.operands()[1], conv.groups)});
}

template <class Target>
Kernel depthwise_kernel(const Launcher<Target>& launch, const Conv& conv, const Op& op) {
  if (conv.pass == ConvPass::backward_weights) return depthwise_weights_kernel(launch, conv, op);
  Staging weights(op.operands()[1].dtype, op.dtype());
  std::vector<std::pair<ConvPhase, Index>> phases;
  for (const ConvPhase& phase : conv_phases(conv)) {
    phases.emplace_back(phase,
                        weights.add({{1, 1, phase.window.down.taps, phase.window.across.taps, conv.groups},
                                     {0, 0, phase.tap_step_down, phase.tap_step_across,
                                      conv.kernel.height * conv.kernel.width},
                                     phase.first_tap}));
  }
  const auto run = [=](const Arguments& arguments) {
    for (const std::pair<ConvPhase, Index>& phase : phases) {
      const ChannelGrid grid =
          ChannelGrid::over(phase.first.positions, conv.groups, op.dtype(), largest_index, 1);
      with_element(op.dtype(), [&](auto element) {
        launch(grid.blocks(), Depthwise<decltype(element)>{
                                  {grid, phase.first.window, depthwise_pitch(op), arguments.pointers[0]},
                                  offset_by(arguments.pointers[1], phase.second),
                                  phase.first.rows,
                                  output_of(op, arguments)});
      });
    }
  };
  return with_staging({.name = "flopwatch depthwise", .run = run, .arithmetic = DType::f32}, launch, op,
                      {padded_rows(op.operands()[0], conv.groups), weights});
}

template <class Target>
Kernels own_product_kernels(const Launcher<Target>& launch, const Op& op) {
  if (const auto* const matmul = op.as<Matmul>()) {
    Kernels kernels = gemm_kernels(launch, op, plan_gemm(*matmul, op));
    if (has_few_rows(*matmul, op)) kernels.push_back(few_rows_kernel(launch, *matmul, op));
    return kernels;
  }
  const Conv& conv = *op.as<Conv>();
  if (conv.in_channels == conv.groups && conv.out_channels == conv.groups)
    return {depthwise_kernel(launch, conv, op)};
  return gemm_kernels(launch, op, plan_gemm(conv, op));
}

}  // namespace flopwatch::detail::gpu
