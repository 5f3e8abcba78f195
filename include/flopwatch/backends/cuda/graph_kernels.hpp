#pragma once

// The kernels of a captured graph. It asks the driver, since the runtime knows only the kernels that were
// compiled into the program, and not those that a library loads. This file is plain C++.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwatch/backends/cuda/context.hpp"
#include "flopwatch/backends/gpu/launches.hpp"

namespace flopwatch::detail::cuda {

/// Of the current device.
inline gpu::ProcessorLimits processor_limits() {
  int device = 0;
  gpu::ProcessorLimits limits;
  require(cudaGetDevice(&device), "cudaGetDevice");
  require(cudaDeviceGetAttribute(&limits.warp_width, cudaDevAttrWarpSize, device), "cudaDeviceGetAttribute");
  require(cudaDeviceGetAttribute(&limits.threads, cudaDevAttrMaxThreadsPerMultiProcessor, device),
          "cudaDeviceGetAttribute");
  return limits;
}

inline std::optional<std::int64_t> attribute_of(CUfunction function, CUfunction_attribute attribute) {
  static auto* const get = driver_function<decltype(cuFuncGetAttribute)>("cuFuncGetAttribute");
  int value = 0;
  if (get == nullptr || get(&value, attribute, function) != CUDA_SUCCESS) return std::nullopt;
  return value;
}

/// Null before CUDA 12.3.
inline const char* symbol_of(CUfunction function) {
  static auto* const get = driver_function<CUresult(const char**, CUfunction)>("cuFuncGetName", 12030);
  const char* symbol = nullptr;
  return get != nullptr && get(&symbol, function) == CUDA_SUCCESS ? symbol : nullptr;
}

inline GpuKernel kernel_of(cudaGraphNode_t node) {
  static auto* const get_parameters =
      driver_function<decltype(cuGraphKernelNodeGetParams)>("cuGraphKernelNodeGetParams");
  static auto* const get_function = driver_function<decltype(cuKernelGetFunction)>("cuKernelGetFunction");
  static auto* const get_resident = driver_function<decltype(cuOccupancyMaxActiveBlocksPerMultiprocessor)>(
      "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  CUDA_KERNEL_NODE_PARAMS launch{};
  if (get_parameters == nullptr || get_parameters(node, &launch) != CUDA_SUCCESS)
    cannot_run("cuGraphKernelNodeGetParams failed");
  CUfunction function = launch.func;
  if (function == nullptr &&
      (get_function == nullptr || get_function(&function, launch.kern) != CUDA_SUCCESS))
    cannot_run("cuKernelGetFunction failed");

  const std::int64_t threads = gpu::volume(launch.blockDimX, launch.blockDimY, launch.blockDimZ);
  GpuKernel kernel{.name = gpu::kernel_name_of(symbol_of(function)),
                   .blocks = gpu::volume(launch.gridDimX, launch.gridDimY, launch.gridDimZ),
                   .block_threads = threads,
                   .registers = attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS),
                   .local_bytes = attribute_of(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
                   .shared_bytes = attribute_of(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)};
  if (kernel.shared_bytes) *kernel.shared_bytes += launch.sharedMemBytes;
  int resident = 0;
  if (get_resident != nullptr &&
      get_resident(&resident, function, static_cast<int>(threads), launch.sharedMemBytes) == CUDA_SUCCESS &&
      resident > 0)
    kernel.occupancy = gpu::occupancy_of(resident, threads, processor_limits());
  return kernel;
}

/// Appends an entry for each kernel node, those of nested graphs included.
inline void add_kernels_of(cudaGraph_t graph, std::vector<GpuKernel>& kernels) {
  std::size_t count = 0;
  require(cudaGraphGetNodes(graph, nullptr, &count), "cudaGraphGetNodes");
  if (count == 0) return;
  std::vector<cudaGraphNode_t> nodes(count);
  require(cudaGraphGetNodes(graph, nodes.data(), &count), "cudaGraphGetNodes");
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    require(cudaGraphNodeGetType(node, &type), "cudaGraphNodeGetType");
    if (type == cudaGraphNodeTypeKernel) {
      kernels.push_back(kernel_of(node));
    } else if (type == cudaGraphNodeTypeGraph) {
      cudaGraph_t nested = nullptr;
      require(cudaGraphChildGraphNodeGetGraph(node, &nested), "cudaGraphChildGraphNodeGetGraph");
      add_kernels_of(nested, kernels);
    }
  }
}

}  // namespace flopwatch::detail::cuda
