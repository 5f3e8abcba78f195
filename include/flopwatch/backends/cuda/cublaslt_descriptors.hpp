#pragma once

// A Matmul in cuBLASLt's terms. None of this needs a GPU.

#include <cublasLt.h>

#include <cstdint>
#include <string_view>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"

namespace flopwatch::detail::cuda {

inline void require(cublasStatus_t status, std::string_view call) {
  if (status != CUBLAS_STATUS_SUCCESS) cannot_run(call, " failed: ", cublasLtGetStatusString(status));
}

constexpr cudaDataType_t cuda_type(DType dtype) {
  return by_kernel_type(dtype, CUDA_R_32F, CUDA_R_16F, CUDA_R_16BF);
}

/// D = epilogue(op(A) op(B) + beta C), where A is the op's b and B is its a. C and D have one layout.
struct CublasLtDescriptors : gpu::BlasEpilogue {
  explicit CublasLtDescriptors(const Matmul& op) : BlasEpilogue(op) {
    const gpu::BlasProblem problem(op);
    a = layout(problem.first, float_type(op.dtype), op.batch);
    b = layout(problem.second, float_type(op.dtype), op.batch);
    d = layout(problem.output, output, op.batch);

    cublasLtMatmulDesc_t made = nullptr;
    require(cublasLtMatmulDescCreate(
                &made, op.math == Math::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
            "cublasLtMatmulDescCreate");
    product = {made, cublasLtMatmulDescDestroy};
    set(CUBLASLT_MATMUL_DESC_TRANSA,
        static_cast<std::int32_t>(problem.first.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    set(CUBLASLT_MATMUL_DESC_TRANSB,
        static_cast<std::int32_t>(problem.second.transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, static_cast<std::uint32_t>(epilogue()));
    // The search does not follow this pointer, but takes it for an example of the bias's alignment.
    alignas(16) static const float example = 0;
    if (bias) set_bias(&example);

    cublasLtMatmulPreference_t wishes = nullptr;
    require(cublasLtMatmulPreferenceCreate(&wishes), "cublasLtMatmulPreferenceCreate");
    preference = {wishes, cublasLtMatmulPreferenceDestroy};
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{32} << 20U);
    // The other ways of adding up a split sum go through the output's type.
    if (output != DType::f32)
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
             std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto matrix :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      prefer(matrix, std::uint32_t{16});
  }

  void set_bias(const void* address) const { set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, address); }

  gpu::Owned<cublasLtMatrixLayout_t> a;
  gpu::Owned<cublasLtMatrixLayout_t> b;
  gpu::Owned<cublasLtMatrixLayout_t> d;
  gpu::Owned<cublasLtMatmulDesc_t> product;
  gpu::Owned<cublasLtMatmulPreference_t> preference;

 private:
  [[nodiscard]] cublasLtEpilogue_t epilogue() const {
    if (activation == Activation::relu) return bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
    if (activation == Activation::gelu_tanh)
      return bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
    return bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) const {
    require(
        cublasLtMatmulDescSetAttribute(product.get(), attribute, static_cast<const void*>(&value), sizeof(T)),
        "cublasLtMatmulDescSetAttribute");
  }

  template <class T>
  void prefer(cublasLtMatmulPreferenceAttributes_t attribute, T value) const {
    require(cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof value),
            "cublasLtMatmulPreferenceSetAttribute");
  }

  static gpu::Owned<cublasLtMatrixLayout_t> layout(const gpu::BlasMatrix& matrix, DType dtype, Index batch) {
    cublasLtMatrixLayout_t made = nullptr;
    require(cublasLtMatrixLayoutCreate(&made, cuda_type(dtype), to_size(matrix.rows), to_size(matrix.columns),
                                       matrix.leading),
            "cublasLtMatrixLayoutCreate");
    gpu::Owned<cublasLtMatrixLayout_t> owned(made, cublasLtMatrixLayoutDestroy);
    const auto set_own = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      require(cublasLtMatrixLayoutSetAttribute(made, attribute, &value, sizeof value),
              "cublasLtMatrixLayoutSetAttribute");
    };
    if (batch == 1) return owned;
    set_own(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, std::int32_t{gpu::vendor_int(batch)});
    set_own(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{matrix.stride});
    return owned;
  }
};

}  // namespace flopwatch::detail::cuda
