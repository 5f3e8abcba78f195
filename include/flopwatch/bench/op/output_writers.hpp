#pragma once

// Counts the threads that write a kernel's output. The output gets pages that nobody has touched, and the
// system counts each thread's page faults. Unlike a timing, this does not depend on what a thread gains.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <thread>
#include <vector>

#include "flopwatch/system/pages.hpp"
#include "flopwatch/system/scheduler.hpp"

namespace flopwatch::detail {

/// Those of the threads `ids` that take a page fault during `work`.
inline std::vector<int> faulting_threads(const std::vector<int>& ids, const std::function<void()>& work) {
  std::vector<std::optional<std::int64_t>> before(ids.size());
  std::ranges::transform(ids, before.begin(), minor_page_faults);
  const ThreadUsage own = own_usage();
  work();
  const bool has_own = own_usage().minor_page_faults > own.minor_page_faults;
  std::vector<int> faulting;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] == own.id ? has_own : before[i] && minor_page_faults(ids[i]) > before[i])
      faulting.push_back(ids[i]);
  }
  return faulting;
}

/// Whether more than `threads` threads write to `output` in 12 of up to 192 calls. A thread that
/// also takes page faults between the calls is not counted. It gives up after four seconds.
inline bool has_more_writers(int threads, void* output, std::size_t bytes,
                             const std::function<void()>& call) {
  using Clock = std::chrono::steady_clock;
  constexpr int most_calls = 192;
  constexpr int enough_calls = 12;
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(4);
  std::vector<int> quiet = thread_ids();
  std::vector<std::vector<int>> writers;
  for (int calls = 0; calls < most_calls && Clock::now() < deadline; ++calls) {
    if (!discard_pages(output, bytes)) return false;
    const Clock::time_point began = Clock::now();
    writers.push_back(faulting_threads(quiet, call));
    if (std::ssize(writers.back()) <= threads) continue;
    const Clock::duration pause = 4 * (Clock::now() - began);
    for (const int id : faulting_threads(quiet, [&] { std::this_thread::sleep_for(pause); })) {
      std::erase(quiet, id);
      for (std::vector<int>& ids : writers) std::erase(ids, id);
    }
    const auto is_too_many = [&](const std::vector<int>& ids) { return std::ssize(ids) > threads; };
    if (std::ranges::count_if(writers, is_too_many) >= enough_calls) return true;
  }
  return false;
}

}  // namespace flopwatch::detail
