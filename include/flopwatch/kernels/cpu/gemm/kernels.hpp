#pragma once

// Our own matmul and convolution, as candidates beside the vendor's.

#include <concepts>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/kernels/cpu/epilogue.hpp"
#include "flopwatch/kernels/cpu/gemm/gather_gemm.hpp"
#include "flopwatch/kernels/cpu/gemm/outer_gemm.hpp"
#include "flopwatch/kernels/cpu/gemm/patch_packer.hpp"
#include "flopwatch/kernels/cpu/gemm/tilers.hpp"

namespace flopwatch::detail::cpu {

/// For an op whose first two operands are a and b, and whose last is c.
inline GatherOperands gather_operands(const Arguments& arguments) {
  return {static_cast<const float*>(arguments.pointers[0]),
          static_cast<const float*>(arguments.pointers[1]),
          arguments.get<float>("bias"),
          arguments.get<float>("residual"),
          arguments.get<float>("saved"),
          static_cast<float*>(arguments.pointers[arguments.operands->size() - 1])};
}

inline Kernel gather_kernel(const Tiler& tiler, const Op& op, const std::vector<GatherProblem>& problems,
                            const Epilogue& epilogue, int threads) {
  const auto gemms = std::make_shared<std::vector<GatherGemm>>();
  Index floats = 0;
  for (const GatherProblem& problem : problems) {
    gemms->emplace_back(tiler, problem, epilogue, op.operands().back().access == Access::update, threads);
    floats = sum({floats, gemms->back().packed_floats()});
  }
  const auto pack = [gemms](const void* source, void* packed) {
    auto* next = static_cast<float*>(packed);
    for (const GatherGemm& gemm : *gemms) {
      gemm.pack(static_cast<const float*>(source), next);
      next += gemm.packed_floats();
    }
  };
  const auto run = [gemms](const Arguments& arguments) {
    GatherOperands operands = gather_operands(arguments);
    for (const GatherGemm& gemm : *gemms) {
      gemm.run(operands);
      operands.packed += gemm.packed_floats();
    }
  };
  return {.name = concat("flopwatch gemm:", tiler.name),
          .run = run,
          .packing = Packing{op.operands()[1].name,
                             product({std::max<Index>(floats, 1), size_of(DType::f32)}), pack, true}};
}

inline Kernel outer_kernel(const Tiler& tiler, OuterProblem problem, std::string_view a, std::string_view b,
                           std::string_view c, int threads) {
  const OuterGemm gemm(tiler, std::move(problem), threads);
  return {.name = concat("flopwatch gemm:", tiler.name),
          .run =
              [=](const Arguments& arguments) {
                gemm.run(arguments.get<float>(a), arguments.get<float>(b), arguments.get<float>(c),
                         static_cast<float*>(arguments.workspace));
              },
          .workspace_bytes = gemm.workspace_bytes()};
}

/// For a matmul whose a is transposed.
inline OuterProblem outer_problem(const Tiler& tiler, const Matmul& op) {
  const auto pack_b = [b = b_strides(op), width = tiler.columns](const float* source, Index group, Span terms,
                                                                 Span columns, float* panels,
                                                                 Index panel_floats) {
    for (Index k = 0; k < terms.size();
         k += 16) {  // A few rows at a time, so that each is read from end to end.
      for (Index j = 0; j < columns.size(); j += width) {
        pack_panel(
            source + (group * b.batch) + ((terms.begin + k) * b.row) + ((columns.begin + j) * b.column),
            b.row, b.column, std::min<Index>(16, terms.size() - k), std::min(width, columns.size() - j),
            panels + (j / width * panel_floats) + (k * width), width);
      }
    }
  };
  const MatrixStrides a = a_strides(op);
  const MatrixStrides c = c_strides(op);
  return {op.m,
          op.n,
          op.k,
          op.batch,
          a.column,
          a.batch,
          c.row,
          c.batch,
          op.accumulate || op.epilogue.residual,
          pack_b,
          op.transpose_b ? 0 : b_strides(op).row};
}

inline Kernel gemm_kernel(const Tiler& tiler, const Matmul& op, int threads) {
  if (!op.transpose_a) return gather_kernel(tiler, Op(op), gather_problems(op), op.epilogue, threads);
  return with_whole_epilogue(outer_kernel(tiler, outer_problem(tiler, op), "a", "b", "c", threads), Op(op),
                             op.epilogue, threads);
}

template <std::same_as<Conv> D>
Kernel gemm_kernel(const Tiler& tiler, const D& op, int threads) {
  if (op.pass != ConvPass::backward_weights)
    return gather_kernel(tiler, Op(op), gather_problems(op), op.epilogue, threads);
  const Index m = op.out_channels / op.groups;
  const Index n = op.kernel.height * op.kernel.width * (op.in_channels / op.groups);
  const Index k = op.batch * op.output().height * op.output().width;
  return outer_kernel(
      tiler,
      {m, n, k, op.groups, op.out_channels, m, n, m * n, false, PatchPacker(op, tiler.columns),
       op.batch * op.input.height * op.input.width * op.in_channels / k},
      "dy", "x", "dw", threads);
}

}  // namespace flopwatch::detail::cpu
