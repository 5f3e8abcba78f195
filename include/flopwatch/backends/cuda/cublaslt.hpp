#pragma once

// Matmul on cuBLASLt. Its heuristic names the candidates, and the caller times and checks them.

#include <cublasLt.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "flopwatch/backends/cuda/cublaslt_descriptors.hpp"

namespace flopwatch::detail::cuda {

inline gpu::VendorProducts cublaslt_products(const gpu::Owned<cublasLtHandle_t>& handle,
                                             const cudaStream_t* stream, const Matmul& op) {
  const CublasLtDescriptors all(op);
  std::array<cublasLtMatmulHeuristicResult_t, 8> found{};
  int count = 0;
  require(cublasLtMatmulAlgoGetHeuristic(handle.get(), all.product.get(), all.a.get(), all.b.get(),
                                         all.d.get(), all.d.get(), all.preference.get(),
                                         static_cast<int>(found.size()), found.data(), &count),
          "cublasLtMatmulAlgoGetHeuristic");
  gpu::VendorProducts products;
  for (std::size_t i = 0; i < to_size(count); ++i) {
    if (found[i].state != CUBLAS_STATUS_SUCCESS) continue;
    std::int32_t number = 0;
    std::size_t written = 0;
    require(cublasLtMatmulAlgoConfigGetAttribute(&found[i].algo, CUBLASLT_ALGO_CONFIG_ID, &number,
                                                 sizeof number, &written),
            "cublasLtMatmulAlgoConfigGetAttribute");
    const auto run = [handle, stream, all, result = found[i]](const gpu::VendorCall& call) {
      const float alpha = 1;
      const float beta = call.addend == nullptr ? 0 : 1;
      if (all.bias) all.set_bias(call.bias);
      require(
          cublasLtMatmul(handle.get(), all.product.get(), &alpha, call.second, all.a.get(), call.first,
                         all.b.get(), &beta, call.addend == nullptr ? call.output : call.addend, all.d.get(),
                         call.output, all.d.get(), &result.algo,
                         result.workspaceSize == 0 ? nullptr : call.workspace, result.workspaceSize, *stream),
          "cublasLtMatmul");
    };
    products.push_back({.name = concat("cublaslt algorithm ", number, ", choice ", i + 1),
                        .run = run,
                        .output = all.output,
                        .workspace_bytes = static_cast<Index>(found[i].workspaceSize),
                        .adding = gpu::Adding::anywhere,
                        .bias = all.bias,
                        .activation = all.activation != Activation::none});
  }
  return products;
}

inline gpu::VendorLibrary<Matmul> cublaslt_library(const cudaStream_t* stream) {
  const auto handle = gpu::made_once([] {
    cublasLtHandle_t made = nullptr;
    require(cublasLtCreate(&made), "cublasLtCreate");
    return gpu::Owned<cublasLtHandle_t>(made, cublasLtDestroy);
  });
  const std::size_t version = cublasLtGetVersion();
  return {"cuBLASLt", concat(version / 10000, '.', version / 100 % 100, '.', version % 100),
          [=](const Matmul& op) { return cublaslt_products(handle(), stream, op); }};
}

}  // namespace flopwatch::detail::cuda
