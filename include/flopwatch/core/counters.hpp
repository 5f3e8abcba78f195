#pragma once

// What tells why a kernel is as fast as it is, as plain data. This file is C++17.

#include <cstdint>
#include <optional>
#include <string>

namespace flopwatch {

/// A CPU's events for each call, in user space, summed over the process's threads.
struct CpuCounters {
  std::optional<double> cycles{};
  std::optional<double> instructions{};
  std::optional<double> cache_misses{};  ///< On most processors, those of the last level.
  std::optional<double> branch_misses{};
  std::optional<double> page_faults{};
  std::int64_t calls = 0;  ///< How many calls were counted.
  /// The least share of the time for which an event had a counter. Below 1, counts are scaled estimates.
  double counted_share = 1;
};

/// A GPU kernel that one call launches, and what it takes of a multiprocessor.
struct GpuKernel {
  std::string name{};         ///< Empty if the driver gives none.
  std::int64_t launches = 1;  ///< In one call, with these same figures.
  std::optional<std::int64_t> blocks{};
  std::optional<std::int64_t> block_threads{};
  std::optional<std::int64_t> registers{};     ///< Of each thread.
  std::optional<std::int64_t> local_bytes{};   ///< Of each thread: spilled registers, and arrays in memory.
  std::optional<std::int64_t> shared_bytes{};  ///< Of each block, static and dynamic together.
  /// The warps of it that fit on a multiprocessor at once, over the most that one can hold.
  std::optional<double> occupancy{};
};

}  // namespace flopwatch
