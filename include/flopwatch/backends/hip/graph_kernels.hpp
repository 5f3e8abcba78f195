#pragma once

// The kernels of a captured graph. This file is plain C++.

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwatch/backends/gpu/launches.hpp"
#include "flopwatch/backends/hip/error.hpp"

namespace flopwatch::detail::hip {

/// For a figure that may be left out.
inline bool succeeds(hipError_t status) {
  dismiss(status);
  return status == hipSuccess;
}

/// On the current device.
inline std::optional<double> occupancy_of(int resident_blocks, std::int64_t block_threads) {
  int device = 0;
  gpu::ProcessorLimits limits;
  require(hipGetDevice(&device), "hipGetDevice");
  require(hipDeviceGetAttribute(&limits.warp_width, hipDeviceAttributeWarpSize, device),
          "hipDeviceGetAttribute");
  require(hipDeviceGetAttribute(&limits.threads, hipDeviceAttributeMaxThreadsPerMultiProcessor, device),
          "hipDeviceGetAttribute");
  if (resident_blocks <= 0 || limits.warp_width <= 0 || limits.threads <= 0) return std::nullopt;
  return gpu::occupancy_of(resident_blocks, block_threads, limits);
}

inline std::optional<std::int64_t> attribute_of(hipFunction_t function, hipFunction_attribute attribute) {
  int value = 0;
  if (!succeeds(hipFuncGetAttribute(&value, attribute, function))) return std::nullopt;
  return value;
}

/// One that a library has loaded from a module. Its node may give the grid in threads or in blocks, so the
/// blocks are left out.
inline GpuKernel loaded_kernel(const hipKernelNodeParams& launch, std::int64_t threads) {
  auto* const function = static_cast<hipFunction_t>(launch.func);
  GpuKernel kernel{.name = gpu::kernel_name_of(hipKernelNameRef(function)),
                   .block_threads = threads,
                   .registers = attribute_of(function, HIP_FUNC_ATTRIBUTE_NUM_REGS),
                   .local_bytes = attribute_of(function, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
                   .shared_bytes = attribute_of(function, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)};
  if (kernel.shared_bytes) *kernel.shared_bytes += launch.sharedMemBytes;
  int resident = 0;
  if (succeeds(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
          &resident, function, static_cast<int>(threads), launch.sharedMemBytes)))
    kernel.occupancy = occupancy_of(resident, threads);
  return kernel;
}

inline GpuKernel kernel_of(hipGraphNode_t node, hipStream_t stream) {
  hipKernelNodeParams launch{};
  require(hipGraphKernelNodeGetParams(node, &launch), "hipGraphKernelNodeGetParams");
  const std::int64_t threads = gpu::volume(launch.blockDim.x, launch.blockDim.y, launch.blockDim.z);
  hipFuncAttributes attributes{};
  const hipError_t status = hipFuncGetAttributes(&attributes, launch.func);
  // A node holds the host's address of a kernel, or else a hipFunction_t. HIP itself tells them apart so.
  if (status == hipErrorInvalidSymbol) {
    dismiss(status);
    return loaded_kernel(launch, threads);
  }
  require(status, "hipFuncGetAttributes");
  GpuKernel kernel{
      .name = gpu::kernel_name_of(hipKernelNameRefByPtr(launch.func, stream)),
      .blocks = gpu::volume(launch.gridDim.x, launch.gridDim.y, launch.gridDim.z),
      .block_threads = threads,
      .registers = attributes.numRegs,
      .local_bytes = static_cast<std::int64_t>(attributes.localSizeBytes),
      .shared_bytes = static_cast<std::int64_t>(attributes.sharedSizeBytes) + launch.sharedMemBytes};
  int resident = 0;
  if (succeeds(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, static_cast<const void*>(launch.func),
                                                            static_cast<int>(threads),
                                                            launch.sharedMemBytes)))
    kernel.occupancy = occupancy_of(resident, threads);
  return kernel;
}

/// Appends an entry for each kernel node, those of nested graphs included.
inline void add_kernels_of(hipGraph_t graph, hipStream_t stream, std::vector<GpuKernel>& kernels) {
  std::size_t count = 0;
  require(hipGraphGetNodes(graph, nullptr, &count), "hipGraphGetNodes");
  if (count == 0) return;
  std::vector<hipGraphNode_t> nodes(count);
  require(hipGraphGetNodes(graph, nodes.data(), &count), "hipGraphGetNodes");
  for (hipGraphNode_t node : nodes) {
    hipGraphNodeType type = hipGraphNodeTypeEmpty;
    require(hipGraphNodeGetType(node, &type), "hipGraphNodeGetType");
    if (type == hipGraphNodeTypeKernel) {
      kernels.push_back(kernel_of(node, stream));
    } else if (type == hipGraphNodeTypeGraph) {
      hipGraph_t nested = nullptr;
      require(hipGraphChildGraphNodeGetGraph(node, &nested), "hipGraphChildGraphNodeGetGraph");
      add_kernels_of(nested, stream, kernels);
    }
  }
}

}  // namespace flopwatch::detail::hip
