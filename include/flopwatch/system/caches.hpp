#pragma once

// The size of the processor's caches.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/text.hpp"
#include "flopwatch/system/files.hpp"

namespace flopwatch::detail {

/// How many CPUs a list such as "0-3,8" names.
inline std::int64_t listed_cpus(std::string_view list) {
  std::int64_t count = 0;
  for (const std::string& range : split_fields(list, ",\n")) {
    const std::int64_t first = leading_count(range).value_or(0);
    count += leading_count(range.substr(range.find('-') + 1)).value_or(first) - first + 1;
  }
  return std::max<std::int64_t>(count, 1);
}

/// The largest level of cache, summed over all its copies in the machine.
inline std::optional<std::int64_t> last_cache_bytes(std::string_view root = {}) {
  const std::string cpus = concat(root, "/sys/devices/system/cpu/");
  const std::int64_t online = listed_cpus(read_system_file(cpus + "online"));
  std::optional<std::int64_t> largest;
  for (int index = 0; index < 8; ++index) {
    const std::string folder = concat(cpus, "cpu0/cache/index", index, '/');
    const std::optional<std::int64_t> kibibytes = leading_count(read_system_file(folder + "size"));
    if (!kibibytes || *kibibytes == 0) continue;
    const std::int64_t sharing = listed_cpus(read_system_file(folder + "shared_cpu_list"));
    largest = std::max(largest.value_or(0), *kibibytes * 1024 * ((online + sharing - 1) / sharing));
  }
  return largest;
}

}  // namespace flopwatch::detail
