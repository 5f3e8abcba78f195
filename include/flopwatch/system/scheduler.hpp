#pragma once

// What the scheduler has kept this process waiting.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#if defined(__linux__)
#include <dirent.h>
#endif

#include "flopwatch/core/text.hpp"
#include "flopwatch/system/files.hpp"

namespace flopwatch::detail {

/// How long the living threads have been ready to run without a CPU to run on, summed over them.
inline std::optional<double> cpu_wait_seconds([[maybe_unused]] std::string_view root = {}) {
  std::optional<double> total;
#if defined(__linux__)
  const std::string tasks = concat(root, "/proc/self/task/");
  const auto close = [](::DIR* stream) { ::closedir(stream); };
  const std::unique_ptr<::DIR, decltype(close)> folder(::opendir(tasks.c_str()), close);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this call's own
  while (const ::dirent* const entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (entry->d_name[0] == '.') continue;
    // Nanoseconds of running, nanoseconds of waiting, and the number of turns.
    const std::vector<std::string> fields =
        split_fields(read_system_file(concat(tasks, entry->d_name, "/schedstat")));
    const std::optional<std::int64_t> waited = fields.size() == 3 ? leading_count(fields[1]) : std::nullopt;
    if (waited) total = total.value_or(0) + (1e-9 * static_cast<double>(*waited));
  }
#endif
  return total;
}

}  // namespace flopwatch::detail
