#pragma once

// A result's counters as lines of text. This file is C++17.

#include <cstdint>
#include <optional>
#include <string>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/text.hpp"

namespace flopwatch::detail {

/// "0", "0.250", "812" or "1.23 M".
[[gnu::noinline]] inline std::string format_count(double count) {
  if (count == 0) return concat("0");
  return count < 999.5 ? format_short(count) : format_si(count, "");
}

inline std::optional<double> instructions_per_cycle(const CpuCounters& counters) {
  if (!counters.instructions || counters.cycles.value_or(0) <= 0) return std::nullopt;
  return *counters.instructions / *counters.cycles;
}

inline void append_events(std::string& text, const CpuCounters& counters) {
  const char* separator = "\n  per call: ";
  const auto add = [&](const std::optional<double>& count, const char* name) {
    if (!count) return;
    append_all(text, {separator, format_count(*count), name});
    separator = ", ";
  };
  add(counters.cycles, " cycles");
  add(counters.instructions, " instructions");
  add(instructions_per_cycle(counters), " per cycle");
  add(counters.cache_misses, " cache misses");
  add(counters.branch_misses, " branch misses");
  add(counters.page_faults, " page faults");
  if (counters.counted_share < 0.995)
    append_all(text, {" (scaled from ", format_percent(counters.counted_share), " of the time)"});
}

inline void append_gpu_kernel(std::string& text, const GpuKernel& kernel) {
  append_all(text, {"\n  kernel ", printable(kernel.name), kernel.name.empty() ? "without a name: " : ": ",
                    kernel.launches, kernel.launches == 1 ? " launch" : " launches"});
  const auto add = [&](const std::optional<std::int64_t>& figure, const char* name) {
    if (figure) append_all(text, {", ", *figure, name});
  };
  add(kernel.blocks, kernel.blocks == 1 ? " block" : " blocks");
  add(kernel.block_threads, " threads per block");
  add(kernel.registers, " registers");
  add(kernel.local_bytes, " B local");
  add(kernel.shared_bytes, " B shared");
  if (kernel.occupancy) append_all(text, {", ", format_percent(*kernel.occupancy), " occupancy"});
}

/// Each line starts with its newline.
inline void append_counters(std::string& text, const Result& result) {
  if (result.counters) append_events(text, *result.counters);
  for (const GpuKernel& kernel : result.gpu_kernels) append_gpu_kernel(text, kernel);
  if (!result.counters_reason.empty())
    append_all(text, {"\n  not counted: ", printable(result.counters_reason)});
}

}  // namespace flopwatch::detail
