#pragma once

// The candidates for a product with 4-bit weights. Few rows stream the codes. Many rows pay for one float
// copy of the weights, and then have the speed of the best matmul, which is often the vendor's.

#include <bit>
#include <cstdint>
#include <utility>

#include "flopwatch/kernels/gpu/gemm/launch.hpp"
#include "flopwatch/kernels/gpu/int4/matrix.hpp"
#include "flopwatch/kernels/gpu/library/launch.hpp"
#include "flopwatch/ops/int4_matmul.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::gpu {

inline Int4Weights int4_weights(const Int4Matmul& op, const Arguments& given) {
  return {given.get<std::uint32_t>("codes"), given.get<void>("scales"), given.get<std::uint8_t>("zeros"),
          countable(op.k), std::countr_zero(to_size(op.group))};
}

inline PanelProblem int4_problem(const Int4Matmul& op, DType dtype, const Arguments& given) {
  return {.a = given.get<void>("a"),
          .dtype = kernel_type(dtype),
          .a_pitch = op.k,
          .c_pitch = op.n,
          .m = countable(op.m),
          .n = countable(op.n),
          .k = countable(op.k),
          .residual = given.get<void>("residual"),
          .c = given.get<void>("c"),
          .c_dtype = kernel_type(dtype)};
}

template <class Target>
Kernel int4_matrix_kernel(const Launcher<Target>& launch, const Int4Matmul& op, DType dtype) {
  const int ahead = countable(2 * launch.processors * panel_columns);
  const auto run = [=](const Arguments& given) {
    PanelProblem problem = int4_problem(op, dtype, given);
    const Index blocks = set_row_tiles(problem, int4_matrix_rows);
    const auto start = [&](auto unit) {
      if (op.group >= 128) {
        launch(blocks, Int4Matrix<decltype(unit), 4>{problem, int4_weights(op, given), ahead});
      } else {
        launch(blocks, Int4Matrix<decltype(unit), 1>{problem, int4_weights(op, given), ahead});
      }
    };
    launch.with_16_bit_unit(problem.dtype, start);
  };
  return {.name = "flopwatch matrix, few rows", .run = run};
}

/// Makes a kernel of `matmul` one of `op`.
template <class Target>
Kernel after_dequantizing(Kernel kernel, const Launcher<Target>& launch, const Int4Matmul& op,
                          const Op& matmul) {
  const DType dtype = matmul.dtype();
  const Index offset = reserve_workspace(kernel, product({op.n, op.k, size_of(dtype)}));
  const int threads = countable(op.n * op.k / 32);
  kernel.name += ", dequantised";
  if (dtype != DType::f32) kernel.rounds_to = dtype;
  kernel.run = [=, run = std::move(kernel.run)](const Arguments& given) {
    void* const weights = offset_by(given.workspace, offset);
    launch(divide_up(threads, block_threads),
           Dequantize{int4_weights(op, given), weights, kernel_type(dtype), Divisor(op.k / 2), threads});
    Arguments inner = given;
    inner.operands = &matmul.operands();
    inner.pointers = {given.get<void>("a"), weights, given.get<void>("residual")};
    inner.pointers[matmul.operands().size() - 1] = given.get<void>("c");
    run(inner);
  };
  return kernel;
}

/// No library has this op, so none of these is a fallback.
template <class Target>
Kernels int4_kernels(const Launcher<Target>& launch, const Int4Matmul& op, DType dtype,
                     const Vendors* vendors) {
  Kernels kernels;
  if (op.m <= 128 && dtype != DType::f32 && launch.unit(precision_of(dtype, false)) == UnitKind::matrix)
    kernels.push_back(int4_matrix_kernel(launch, op, dtype));
  if (op.m <= 32) {
    const auto run = [=](const Arguments& given) {
      launch_few_rows(launch, int4_problem(op, dtype, given), int4_weights(op, given));
    };
    kernels.push_back({.name = "flopwatch fma, few rows", .run = run, .arithmetic = DType::f32});
  }
  if (op.m <= 16) return kernels;
  const Op matmul(
      Matmul{.m = op.m, .n = op.n, .k = op.k, .transpose_b = true, .epilogue = {.residual = op.residual}},
      dtype);
  for (const VendorProduct& offer :
       vendors != nullptr ? VendorOffers(*vendors, matmul).products : VendorProducts{})
    kernels.push_back(after_dequantizing(vendor_kernel(launch, matmul, offer), launch, op, matmul));
  for (Kernel& kernel : own_product_kernels(launch, matmul))
    kernels.push_back(after_dequantizing(std::move(kernel), launch, op, matmul));
  return kernels;
}

}  // namespace flopwatch::detail::gpu
