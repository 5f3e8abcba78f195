#pragma once

// The candidate for a product with few rows, such as a decoder's.

#include "flopwatch/kernels/gpu/gemm/few_rows.hpp"
#include "flopwatch/kernels/gpu/gemm/staging.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::gpu {

/// Gives the number of blocks.
inline Index set_row_tiles(PanelProblem& problem, Index height) {
  const Index tiles = divide_up(problem.m, height);
  problem.row_tiles = Divisor(tiles);
  return tiles * divide_up(problem.n, panel_columns);
}

template <class Target, class Weights>
void launch_few_rows(const Launcher<Target>& launch, PanelProblem problem, const Weights& weights) {
  const Index blocks = set_row_tiles(problem, problem.m == 1 ? 1 : 4);
  if (problem.m == 1) {
    launch(blocks, FewRows<Weights, 1>{problem, weights});
  } else {
    launch(blocks, FewRows<Weights, 4>{problem, weights});
  }
}

inline bool has_few_rows(const Matmul& matmul, const Op& op) {
  return matmul.m <= 8 && matmul.batch == 1 && matmul.transpose_b && !matmul.transpose_a &&
         !matmul.accumulate && matmul.epilogue == Epilogue{.residual = matmul.epilogue.residual} &&
         (matmul.k | pitch_of(op.operands()[0]) | pitch_of(op.operands()[1])) % 8 == 0;
}

template <class Target>
Kernel few_rows_kernel(const Launcher<Target>& launch, const Matmul& matmul, const Op& op) {
  const PanelProblem sizes{.dtype = kernel_type(op.dtype()),
                           .a_pitch = pitch_of(op.operands()[0]),
                           .c_pitch = pitch_of(op.operands().back()),
                           .m = countable(matmul.m),
                           .n = countable(matmul.n),
                           .k = countable(matmul.k),
                           .c_dtype = kernel_type(op.operands().back().dtype)};
  const auto run = [=](const Arguments& given) {
    PanelProblem problem = sizes;
    problem.a = given.pointers[0];
    problem.residual = given.get<void>("residual");
    problem.c = given.get<void>("c");
    const Operand& b = op.operands()[1];
    launch_few_rows(launch, problem,
                    FloatWeights{given.pointers[1], kernel_type(b.dtype), pitch_of(b), problem.n});
  };
  return {.name = "flopwatch fma, few rows", .run = run, .arithmetic = DType::f32};
}

}  // namespace flopwatch::detail::gpu
