#pragma once

// A Matmul in hipBLASLt's terms. None of this needs a GPU.

#include <hipblaslt/hipblaslt.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "flopwatch/backends/gpu/amd_facts.hpp"
#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"

namespace flopwatch::detail::hip {

/// The function that names a status is in hipBLAS, which is not linked.
inline void require(hipblasStatus_t status, std::string_view call) {
  if (status == HIPBLAS_STATUS_SUCCESS) return;
  constexpr std::array<std::string_view, 11> names{"SUCCESS",           "NOT_INITIALIZED", "ALLOC_FAILED",
                                                   "INVALID_VALUE",     "MAPPING_ERROR",   "EXECUTION_FAILED",
                                                   "INTERNAL_ERROR",    "NOT_SUPPORTED",   "ARCH_MISMATCH",
                                                   "HANDLE_IS_NULLPTR", "INVALID_ENUM"};
  const auto number = static_cast<std::size_t>(status);
  cannot_run(call, " failed with HIPBLAS_STATUS_", number < names.size() ? names[number] : "UNKNOWN");
}

constexpr hipDataType hip_type(DType dtype) {
  return by_kernel_type(dtype, HIP_R_32F, HIP_R_16F, HIP_R_16BF);
}

/// D = epilogue(op(A) op(B) + beta C), where A is the op's b and B is its a. C and D have one layout.
struct HipblasLtDescriptors : gpu::BlasEpilogue {
  explicit HipblasLtDescriptors(const Matmul& op) : BlasEpilogue(op) {
    const gpu::BlasProblem problem(op);
    a = layout(problem.first, float_type(op.dtype), op.batch);
    b = layout(problem.second, float_type(op.dtype), op.batch);
    d = layout(problem.output, output, op.batch);

    hipblasLtMatmulDesc_t made = nullptr;
    require(
        hipblasLtMatmulDescCreate(
            &made, op.math == Math::tf32 ? HIPBLAS_COMPUTE_32F_FAST_TF32 : HIPBLAS_COMPUTE_32F, HIP_R_32F),
        "hipblasLtMatmulDescCreate");
    product = {made, hipblasLtMatmulDescDestroy};
    set(HIPBLASLT_MATMUL_DESC_TRANSA, problem.first.transposed ? HIPBLAS_OP_T : HIPBLAS_OP_N);
    set(HIPBLASLT_MATMUL_DESC_TRANSB, problem.second.transposed ? HIPBLAS_OP_T : HIPBLAS_OP_N);
    set(HIPBLASLT_MATMUL_DESC_EPILOGUE, epilogue());
    if (bias) set(HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, hip_type(output));

    hipblasLtMatmulPreference_t wishes = nullptr;
    require(hipblasLtMatmulPreferenceCreate(&wishes), "hipblasLtMatmulPreferenceCreate");
    preference = {wishes, hipblasLtMatmulPreferenceDestroy};
    const auto most = static_cast<std::uint64_t>(gpu::amd_blas_workspace_bytes);
    require(hipblasLtMatmulPreferenceSetAttribute(wishes, HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &most,
                                                  sizeof most),
            "hipblasLtMatmulPreferenceSetAttribute");
  }

  /// The search needs none.
  void set_bias(const void* address) const { set(HIPBLASLT_MATMUL_DESC_BIAS_POINTER, address); }

  gpu::Owned<hipblasLtMatrixLayout_t> a;
  gpu::Owned<hipblasLtMatrixLayout_t> b;
  gpu::Owned<hipblasLtMatrixLayout_t> d;
  gpu::Owned<hipblasLtMatmulDesc_t> product;
  gpu::Owned<hipblasLtMatmulPreference_t> preference;

 private:
  [[nodiscard]] hipblasLtEpilogue_t epilogue() const {
    if (activation == Activation::relu) return bias ? HIPBLASLT_EPILOGUE_RELU_BIAS : HIPBLASLT_EPILOGUE_RELU;
    if (activation == Activation::gelu_tanh)
      return bias ? HIPBLASLT_EPILOGUE_GELU_BIAS : HIPBLASLT_EPILOGUE_GELU;
    return bias ? HIPBLASLT_EPILOGUE_BIAS : HIPBLASLT_EPILOGUE_DEFAULT;
  }

  template <class T>
  void set(hipblasLtMatmulDescAttributes_t attribute, T value) const {
    require(hipblasLtMatmulDescSetAttribute(product.get(), attribute, static_cast<const void*>(&value),
                                            sizeof(T)),
            "hipblasLtMatmulDescSetAttribute");
  }

  /// Its kernels take sizes and strides in 32 bits, though the calls take 64.
  static gpu::Owned<hipblasLtMatrixLayout_t> layout(const gpu::BlasMatrix& matrix, DType dtype, Index batch) {
    using gpu::vendor_int;
    hipblasLtMatrixLayout_t made = nullptr;
    require(hipblasLtMatrixLayoutCreate(&made, hip_type(dtype), to_size(vendor_int(matrix.rows)),
                                        to_size(vendor_int(matrix.columns)), vendor_int(matrix.leading)),
            "hipblasLtMatrixLayoutCreate");
    gpu::Owned<hipblasLtMatrixLayout_t> owned(made, hipblasLtMatrixLayoutDestroy);
    const auto set_own = [&](hipblasLtMatrixLayoutAttribute_t attribute, auto value) {
      require(hipblasLtMatrixLayoutSetAttribute(made, attribute, &value, sizeof value),
              "hipblasLtMatrixLayoutSetAttribute");
    };
    if (batch == 1) return owned;
    set_own(HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, std::int32_t{vendor_int(batch)});
    set_own(HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{vendor_int(matrix.stride)});
    return owned;
  }
};

}  // namespace flopwatch::detail::hip
