#pragma once

// What a runtime tells of one GPU.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "flopwatch/core/shape.hpp"

namespace flopwatch::detail::gpu {

struct Chip {
  std::string name{};
  std::string architecture{};  ///< "sm_90", "gfx906"
  std::string pci_address{};
  Index processors = 1;
  Index warp_width = 32;
  std::optional<Index> cache_bytes{};
  Index memory_bytes = 0;
  std::optional<double> top_clock_hertz{};    ///< What it should reach under load.
  std::optional<double> clock_limit_hertz{};  ///< What it cannot pass, which on a GeForce is a fifth more.
  double settle_seconds = 1;
  /// Of "f32", "tf32", "f16" and "bf16", those that it has matrix units for.
  std::set<std::string, std::less<>> matrix_types{};
  /// For one processor, by the same names. Absent where the architecture does not settle it.
  std::map<std::string, double> flops_per_clock{};
  std::optional<double> peak_bytes_per_second{};
};

}  // namespace flopwatch::detail::gpu
