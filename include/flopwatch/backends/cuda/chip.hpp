#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <string>

#include "flopwatch/backends/cuda/error.hpp"
#include "flopwatch/kernels/gpu/chip.hpp"
#include "flopwatch/system/nvml.hpp"

namespace flopwatch::detail::cuda {

/// What follows from the compute capability, such as 90. The cards that share a capability with a GeForce
/// differ in how fast they add 16-bit products to f32 sums, so of those only a GeForce has a rate.
inline void set_architecture(gpu::Chip& chip, int capability) {
  chip.architecture = concat("sm_", capability);
  if (capability >= 70) chip.matrix_types = {"f16"};
  if (capability >= 80) chip.matrix_types.insert({"bf16", "tf32"});
  const bool narrow = capability == 60 || (capability >= 70 && capability <= 80);
  if (capability >= 50 && capability <= 121) chip.flops_per_clock["f32"] = narrow ? 128 : 256;
  const auto set_matrix_rate = [&](double flops) {
    for (const std::string& type : chip.matrix_types)
      chip.flops_per_clock[type] = type == "tf32" ? flops / 2 : flops;
  };
  if (capability == 70) set_matrix_rate(1024);
  if (capability == 80) set_matrix_rate(2048);
  const bool cut_down = chip.name.ends_with("H20") || chip.name.find("H20-") != std::string::npos;
  if (capability == 90 && !cut_down) set_matrix_rate(4096);
  if (capability == 100 || capability == 103) set_matrix_rate(8192);
  if (capability <= 120 && chip.name.find("GeForce RTX") != std::string::npos) set_matrix_rate(512);
}

inline gpu::Chip chip_of(int device) {
  cudaDeviceProp properties{};
  require(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  std::array<char, 32> address{};
  require(cudaDeviceGetPCIBusId(address.data(), static_cast<int>(address.size()), device),
          "cudaDeviceGetPCIBusId");
  const auto hertz = [&](cudaDeviceAttr rate) {
    int kilohertz = 0;
    require(cudaDeviceGetAttribute(&kilohertz, rate, device), "cudaDeviceGetAttribute");
    return 1e3 * kilohertz;
  };
  gpu::Chip chip{.name = static_cast<const char*>(properties.name),
                 .pci_address = address.data(),
                 .processors = properties.multiProcessorCount,
                 .warp_width = properties.warpSize,
                 .memory_bytes = static_cast<Index>(properties.totalGlobalMem)};
  if (properties.l2CacheSize > 0) chip.cache_bytes = properties.l2CacheSize;
  if (const double clock = hertz(cudaDevAttrClockRate); clock > 0) chip.top_clock_hertz = clock;
  chip.clock_limit_hertz = nvml::Library::installed().clock_limit_hertz(chip.pci_address);
  const double bandwidth = 2 * hertz(cudaDevAttrMemoryClockRate) * properties.memoryBusWidth / 8;
  if (bandwidth > 0 && properties.integrated == 0) chip.peak_bytes_per_second = bandwidth;
  set_architecture(chip, (10 * properties.major) + properties.minor);
  return chip;
}

}  // namespace flopwatch::detail::cuda
