#pragma once

// Matmul on hipBLASLt. Its heuristic names the candidates, and the caller times and checks them.

#include <hipblaslt/hipblaslt.h>

#include <array>
#include <cstddef>
#include <hipblaslt/hipblaslt-ext.hpp>

#include "flopwatch/backends/hip/hipblaslt_descriptors.hpp"
#include "flopwatch/backends/hip/runtime.hpp"

namespace flopwatch::detail::hip {

/// The library ends the program if it cannot allocate its few megabytes, and complains aloud on a GPU without
/// matrix units. So it is not asked in either case.
inline gpu::Owned<hipblasLtHandle_t> make_hipblaslt_handle() {
  const gpu::Chip chip = Runtime::chip(Runtime::current_device());
  if (chip.matrix_types.empty()) cannot_run("it needs matrix units, and ", chip.architecture, " has none");
  constexpr Index room = Index{64} << 20;
  if (Runtime::free_bytes() < room) cannot_run("it needs ", format_bytes(room), " of free memory to start");
  hipblasLtHandle_t made = nullptr;
  require(hipblasLtCreate(&made), "hipblasLtCreate");
  return {made, hipblasLtDestroy};
}

inline gpu::VendorProducts hipblaslt_products(const gpu::Owned<hipblasLtHandle_t>& handle, hipStream_t stream,
                                              const Matmul& op) {
  const HipblasLtDescriptors all(op);
  std::array<hipblasLtMatmulHeuristicResult_t, 8> found{};
  int count = 0;
  require(hipblasLtMatmulAlgoGetHeuristic(handle.get(), all.product.get(), all.a.get(), all.b.get(),
                                          all.d.get(), all.d.get(), all.preference.get(),
                                          static_cast<int>(found.size()), found.data(), &count),
          "hipblasLtMatmulAlgoGetHeuristic");
  gpu::VendorProducts products;
  for (std::size_t i = 0; i < to_size(count); ++i) {
    if (found[i].state != HIPBLAS_STATUS_SUCCESS) continue;
    const auto run = [handle, stream, all, result = found[i]](const gpu::VendorCall& call) {
      const float alpha = 1;
      const float beta = call.addend == nullptr ? 0 : 1;
      if (all.bias) all.set_bias(call.bias);
      require(
          hipblasLtMatmul(handle.get(), all.product.get(), &alpha, call.second, all.a.get(), call.first,
                          all.b.get(), &beta, call.addend == nullptr ? call.output : call.addend, all.d.get(),
                          call.output, all.d.get(), &result.algo,
                          result.workspaceSize == 0 ? nullptr : call.workspace, result.workspaceSize, stream),
          "hipblasLtMatmul");
    };
    products.push_back({.name = concat("hipblaslt solution ", hipblaslt_ext::getIndexFromAlgo(found[i].algo),
                                       ", choice ", i + 1),
                        .run = run,
                        .output = all.output,
                        .workspace_bytes = static_cast<Index>(found[i].workspaceSize),
                        .adding = gpu::Adding::anywhere,
                        .bias = all.bias,
                        .activation = all.activation != Activation::none});
  }
  return products;
}

/// The version is that of the headers, since the library tells its own only to a handle.
inline gpu::VendorLibrary<Matmul> hipblaslt_library(hipStream_t stream) {
  const auto handle = gpu::made_once(make_hipblaslt_handle);
  return {"hipBLASLt",
          concat(HIPBLASLT_VERSION_MAJOR, '.', HIPBLASLT_VERSION_MINOR, '.', HIPBLASLT_VERSION_PATCH),
          [=](const Matmul& op) { return hipblaslt_products(handle(), stream, op); }};
}

}  // namespace flopwatch::detail::hip
