#pragma once

// Runs work with all threads of the process on one CPU, to see whether it depends on the others.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#if defined(__linux__)
#include <sched.h>
#endif

#include "flopwatch/system/scheduler.hpp"

namespace flopwatch::detail {

/// Returns how often the calling thread slept, to wait for something. Each thread gets its CPUs back
/// afterwards. Returns nothing, and does not run `work`, where that cannot be done.
inline std::optional<std::int64_t> run_on_one_cpu([[maybe_unused]] const std::function<void()>& work) {
#if defined(__linux__)
  struct Masks {
    Masks() = default;
    Masks(const Masks&) = delete;
    Masks& operator=(const Masks&) = delete;
    ~Masks() {
      for (const auto& [id, mask] : before) ::sched_setaffinity(id, sizeof mask, &mask);
    }
    std::vector<std::pair<int, cpu_set_t>> before;
  } masks;
  const int cpu = ::sched_getcpu();
  if (cpu < 0 || cpu >= CPU_SETSIZE) return std::nullopt;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<std::size_t>(cpu), &one);
  const std::vector<int> ids = thread_ids();
  for (const int id : ids) {
    cpu_set_t mask;
    if (::sched_getaffinity(id, sizeof mask, &mask) == 0 && ::sched_setaffinity(id, sizeof one, &one) == 0)
      masks.before.emplace_back(id, mask);
  }
  if (masks.before.empty()) return std::nullopt;
  const ThreadUsage first = own_usage();
  work();
  const std::int64_t sleeps = own_usage().sleeps - first.sleeps;
  // A thread that was started meanwhile has inherited the one CPU.
  const auto own = std::ranges::find(masks.before, first.id, &std::pair<int, cpu_set_t>::first);
  if (own != masks.before.end()) {
    const cpu_set_t mask = own->second;
    for (const int id : thread_ids()) {
      if (std::ranges::count(ids, id) == 0) masks.before.emplace_back(id, mask);
    }
  }
  return sleeps;
#else
  return std::nullopt;
#endif
}

}  // namespace flopwatch::detail
