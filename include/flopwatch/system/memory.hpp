#pragma once

// How much memory this process may use, and has used. Swap never counts: a benchmark that swaps measures
// the disk.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#if defined(__linux__)
#include <sys/resource.h>
#endif

#include "flopwatch/core/text.hpp"
#include "flopwatch/system/cgroup.hpp"
#include "flopwatch/system/files.hpp"

namespace flopwatch::detail {

/// Version 1 of cgroups and resource limits write "no limit" as a number above this.
inline constexpr std::int64_t largest_memory_limit = std::int64_t{1} << 62U;

/// A line such as "MemTotal: 16384 kB", in bytes.
inline std::optional<std::int64_t> keyed_kibibytes(std::string_view text, std::string_view key) {
  const std::optional<std::int64_t> count = keyed_count(text, key);
  if (!count || *count >= largest_memory_limit / 1024) return std::nullopt;
  return *count * 1024;
}

/// memory.high counts as a limit, since a group above it is slowed to a crawl.
inline std::optional<std::int64_t> cgroup_memory_limit(const std::string& folder) {
  std::optional<std::int64_t> limit =
      keyed_count(read_system_file(folder + "/memory.stat"), "hierarchical_memory_limit");
  for (const char* file : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
    limit = tighter(limit, leading_count(read_system_file(folder + file)));
  }
  return limit && *limit < largest_memory_limit ? limit : std::nullopt;
}

/// A group's usage, less the caches that the kernel would drop to make room. Shared memory and tmpfs are
/// not on the lists of file pages, so they rightly stay in.
inline std::int64_t cgroup_unreclaimable_bytes(const std::string& folder) {
  const std::string statistics = read_system_file(folder + "/memory.stat");
  std::int64_t used =
      leading_count(read_system_file(folder + "/memory.current"))
          .value_or(leading_count(read_system_file(folder + "/memory.usage_in_bytes")).value_or(0));
  for (const std::string_view cache : {"inactive_file", "active_file", "slab_reclaimable"}) {
    // Version 1 includes the groups below only in the lines that start with "total_".
    const std::int64_t own = keyed_count(statistics, cache).value_or(0);
    used -= std::min(used, keyed_count(statistics, concat("total_", cache)).value_or(own));
  }
  return used;
}

/// What `ulimit -v` and `ulimit -d` leave.
inline std::optional<std::int64_t> resource_limit_room([[maybe_unused]] std::string_view root) {
#if defined(__linux__)
  const std::string status = read_system_file(concat(root, "/proc/self/status"));
  const auto room = [&](auto resource, std::string_view usage) -> std::optional<std::int64_t> {
    ::rlimit limit{};
    if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
    const auto bytes =
        static_cast<std::int64_t>(std::min<std::uint64_t>(limit.rlim_cur, largest_memory_limit));
    return std::max<std::int64_t>(0, bytes - keyed_kibibytes(status, usage).value_or(0));
  };
  return tighter(room(RLIMIT_AS, "VmSize"), room(RLIMIT_DATA, "VmData"));
#else
  return std::nullopt;
#endif
}

/// How much more this process can allocate and touch now.
inline std::optional<std::int64_t> free_memory_bytes(std::string_view root = {}) {
  std::optional<std::int64_t> room =
      keyed_kibibytes(read_system_file(concat(root, "/proc/meminfo")), "MemAvailable");
  for (const std::string& folder : cgroup_folders("memory", root)) {
    if (const std::optional<std::int64_t> limit = cgroup_memory_limit(folder)) {
      room =
          tighter<std::int64_t>(room, std::max<std::int64_t>(0, *limit - cgroup_unreclaimable_bytes(folder)));
    }
  }
  return tighter(room, resource_limit_room(root));
}

/// The machine's memory, or the tightest limit of the enclosing control groups if that is less.
inline std::optional<std::int64_t> total_memory_bytes(std::string_view root = {}) {
  std::optional<std::int64_t> total =
      keyed_kibibytes(read_system_file(concat(root, "/proc/meminfo")), "MemTotal");
  for (const std::string& folder : cgroup_folders("memory", root))
    total = tighter(total, cgroup_memory_limit(folder));
  return total;
}

/// The most physical memory that this process has held at once.
inline std::optional<std::int64_t> peak_resident_bytes(std::string_view root = {}) {
  return keyed_kibibytes(read_system_file(concat(root, "/proc/self/status")), "VmHWM");
}

}  // namespace flopwatch::detail
