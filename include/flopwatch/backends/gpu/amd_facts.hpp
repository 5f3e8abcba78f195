#pragma once

// What HIP does not tell of an AMD GPU. None of this needs ROCm.

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/kernels/gpu/chip.hpp"
#include "flopwatch/system/sysfs.hpp"

namespace flopwatch::detail::gpu {

/// What rocBLAS takes for itself from gfx940 on. With less, the libraries pass over kernels that split the
/// sum.
inline constexpr Index amd_blas_workspace_bytes = Index{128} << 20;

/// HIP refuses 2^32 threads along one axis. So a grid of that many is folded into rows, and the blocks that
/// the last row has too many do nothing.
struct AmdGrid {
  static constexpr unsigned row_blocks = 1U << 16U;

  constexpr AmdGrid(Index blocks, Index threads) : columns(static_cast<unsigned>(blocks)) {
    if (blocks * threads < Index{1} << 32) return;
    columns = row_blocks;
    rows = static_cast<unsigned>(divide_up(blocks, row_blocks));
  }

  unsigned columns;
  unsigned rows = 1;
};

/// `target` may carry features, as "gfx90a:xnack-" does. `bus_bytes_per_second` is the memory's clock times
/// the width of its bus.
inline void set_amd_architecture(Chip& chip, std::string_view target, double bus_bytes_per_second) {
  chip.architecture = target.substr(0, target.find(':'));
  const auto is = [&](std::string_view family) { return chip.architecture.starts_with(family); };
  const bool from_cdna3 = is("gfx94") || is("gfx95");
  const bool wmma = is("gfx11") || is("gfx12");
  if (wmma) chip.matrix_types = {"f16", "bf16"};
  if (is("gfx908") || is("gfx90a") || from_cdna3) chip.matrix_types = {"f32", "f16", "bf16"};
  if (is("gfx94")) chip.matrix_types.insert("tf32");  // gfx950 dropped it.

  // From gfx10 on, a processor is a pair of compute units.
  if (is("gfx8") || is("gfx90")) chip.flops_per_clock = {{"f32", 128}};
  if (is("gfx908")) chip.flops_per_clock = {{"f32", 256}, {"f16", 1024}, {"bf16", 512}};
  if (is("gfx90a")) chip.flops_per_clock = {{"f32", 256}, {"f16", 1024}, {"bf16", 1024}};
  if (is("gfx94")) chip.flops_per_clock = {{"f32", 256}, {"tf32", 1024}, {"f16", 2048}, {"bf16", 2048}};
  if (is("gfx950")) chip.flops_per_clock = {{"f32", 256}, {"f16", 4096}, {"bf16", 4096}};
  if (is("gfx10")) chip.flops_per_clock = {{"f32", 256}};
  if (is("gfx110") || is("gfx115")) chip.flops_per_clock = {{"f32", 512}, {"f16", 1024}, {"bf16", 1024}};
  if (is("gfx120")) chip.flops_per_clock = {{"f32", 512}, {"f16", 2048}, {"bf16", 2048}};

  // Only for HBM2 does the clock give the bandwidth.
  if (bus_bytes_per_second > 0 && (is("gfx900") || is("gfx906") || is("gfx908") || is("gfx90a")))
    chip.peak_bytes_per_second = 2 * bus_bytes_per_second;
  // HIP reports L2, and not the Infinity Cache behind it. The family's largest is enough to get past that.
  if (is("gfx103") || wmma) chip.cache_bytes = Index{128} << 20;
  if (from_cdna3) chip.cache_bytes = Index{256} << 20;
}

/// From the driver's sensor.
inline std::optional<double> amd_clock_hertz(const std::string& pci_address, const Sysfs& sysfs = {}) {
  const std::string folder = sysfs.pci_sensors(pci_address);
  return folder.empty() ? std::nullopt : sysfs.known_amount(folder + "/freq1_input");
}

}  // namespace flopwatch::detail::gpu
