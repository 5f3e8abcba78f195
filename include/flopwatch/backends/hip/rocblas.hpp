#pragma once

// Matmul on rocBLAS, which picks its own algorithm.

#include <rocblas/rocblas.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "flopwatch/backends/hip/runtime.hpp"
#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"

namespace flopwatch::detail::hip {

inline void require(rocblas_status status, std::string_view call) {
  if (status != rocblas_status_success) cannot_run(call, " failed with ", rocblas_status_to_string(status));
}

constexpr rocblas_datatype rocblas_type(DType dtype) {
  return by_kernel_type(dtype, rocblas_datatype_f32_r, rocblas_datatype_f16_r, rocblas_datatype_bf16_r);
}

/// It gets a workspace that never moves. One of its own could grow, and leave a graph with the old address.
inline gpu::Owned<rocblas_handle> make_rocblas_handle(hipStream_t stream) {
  constexpr Index workspace_bytes = gpu::amd_blas_workspace_bytes;
  const std::shared_ptr<void> workspace(Runtime::allocate(workspace_bytes), Runtime::release);
  rocblas_handle made = nullptr;
  require(rocblas_create_handle(&made), "rocblas_create_handle");
  gpu::Owned<rocblas_handle> handle(made, [workspace](rocblas_handle old) { rocblas_destroy_handle(old); });
  require(rocblas_set_stream(made, stream), "rocblas_set_stream");
  require(rocblas_set_workspace(made, workspace.get(), to_size(workspace_bytes)), "rocblas_set_workspace");
  return handle;
}

inline gpu::VendorProducts rocblas_products(const gpu::Owned<rocblas_handle>& handle, const Matmul& op) {
  using gpu::vendor_int;
  const gpu::BlasProblem problem(op);
  for (const Index size :
       {op.m, op.n, op.k, op.batch, problem.first.leading, problem.second.leading, problem.output.leading})
    vendor_int(size);
  const auto run = [handle, op, problem](const gpu::VendorCall& call) {
    const auto& [first, second, output] = problem;
    const auto operation = [](const gpu::BlasMatrix& matrix) {
      return matrix.transposed ? rocblas_operation_transpose : rocblas_operation_none;
    };
    const rocblas_datatype factors = rocblas_type(float_type(op.dtype));
    const rocblas_datatype sums = rocblas_type(gpu::blas_output(op));
    const float alpha = 1;
    const float beta = call.addend == nullptr ? 0 : 1;
    // The mode belongs to the handle, which all ops share.
    require(rocblas_set_math_mode(handle.get(),
                                  op.math == Math::tf32 ? rocblas_xf32_xdl_math_op : rocblas_default_math),
            "rocblas_set_math_mode");
    const rocblas_status status = rocblas_gemm_strided_batched_ex(
        handle.get(), operation(first), operation(second), vendor_int(op.n), vendor_int(op.m),
        vendor_int(op.k), &alpha, call.second, factors, vendor_int(first.leading), first.stride, call.first,
        factors, vendor_int(second.leading), second.stride, &beta,
        call.addend == nullptr ? call.output : call.addend, sums, vendor_int(output.leading), output.stride,
        call.output, sums, vendor_int(output.leading), output.stride, vendor_int(op.batch),
        rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0);
    if (status != rocblas_status_perf_degraded)
      require(status, "rocblas_gemm_strided_batched_ex");  // That one has run.
  };
  return {
      {.name = "rocblas gemm", .run = run, .output = gpu::blas_output(op), .adding = gpu::Adding::anywhere}};
}

inline gpu::VendorLibrary<Matmul> rocblas_library(hipStream_t stream) {
  const auto handle = gpu::made_once([stream] { return make_rocblas_handle(stream); });
  std::size_t length = 0;
  require(rocblas_get_version_string_size(&length), "rocblas_get_version_string_size");
  std::string version(length, '\0');
  require(rocblas_get_version_string(version.data(), length), "rocblas_get_version_string");
  return {"rocBLAS", version.substr(0, version.find('\0')),
          [=](const Matmul& op) { return rocblas_products(handle(), op); }};
}

}  // namespace flopwatch::detail::hip
