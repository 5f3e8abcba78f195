#pragma once

// What the runtimes share in describing the kernels of a captured graph. This file is plain C++.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#if __has_include(<cxxabi.h>)
#include <cxxabi.h>
#endif

#include "flopwatch/core/counters.hpp"

namespace flopwatch::detail::gpu {

/// A symbol that is not mangled stays as it is.
inline std::string demangled(const char* symbol) {
#if __has_include(<cxxabi.h>)
  // Without this test, a C function called "f" would be read as the type float.
  if (std::string_view(symbol).starts_with("_Z")) {
    int status = 0;
    const auto release = [](char* text) { std::free(text); };
    const std::unique_ptr<char, decltype(release)> text(
        abi::__cxa_demangle(symbol, nullptr, nullptr, &status), release);
    if (text) return text.get();
  }
#endif
  return symbol;
}

/// "scale<4>" for the symbol of `void scale<4>(float*)`. Our own namespaces are left out. Empty for null.
inline std::string kernel_name_of(const char* symbol) {
  if (symbol == nullptr) return {};
  std::string name = demangled(symbol);
  if (name.starts_with("void ")) name.erase(0, 5);
  if (name.ends_with(')')) {
    int depth = 0;
    for (std::size_t at = name.size(); at-- > 0;) {
      if (name[at] == ')') ++depth;
      if (name[at] != '(' || --depth > 0) continue;
      name.erase(at);
      break;
    }
  }
  for (const std::string_view space : {"flopwatch::detail::gpu::", "flopwatch::detail::", "flopwatch::"}) {
    for (std::size_t at = name.find(space); at != std::string::npos; at = name.find(space, at))
      name.erase(at, space.size());
  }
  return name;
}

/// What one multiprocessor can hold.
struct ProcessorLimits {
  int warp_width = 0;
  int threads = 0;
};

/// A block takes whole warps. The limits must be above 0.
inline double occupancy_of(int resident_blocks, std::int64_t block_threads, const ProcessorLimits& limits) {
  const std::int64_t warps = (block_threads + limits.warp_width - 1) / limits.warp_width;
  return std::min(1.0, static_cast<double>(resident_blocks * warps * limits.warp_width) / limits.threads);
}

constexpr std::int64_t volume(unsigned x, unsigned y, unsigned z) { return std::int64_t{x} * y * z; }

/// Launches that are alike become one entry, in the place of the first.
inline std::vector<GpuKernel> merged_launches(std::vector<GpuKernel> launches) {
  const auto figures = [](const GpuKernel& kernel) {
    return std::tie(kernel.name, kernel.blocks, kernel.block_threads, kernel.registers, kernel.local_bytes,
                    kernel.shared_bytes, kernel.occupancy);
  };
  std::vector<GpuKernel> merged;
  for (GpuKernel& launch : launches) {
    const auto same = std::ranges::find(merged, figures(launch), figures);
    if (same == merged.end()) {
      merged.push_back(std::move(launch));
    } else {
      same->launches += launch.launches;
    }
  }
  return merged;
}

}  // namespace flopwatch::detail::gpu
