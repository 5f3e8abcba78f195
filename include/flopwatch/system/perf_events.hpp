#pragma once

// Linux's perf_event, behind an interface that a test can fake.

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#if defined(__linux__) && __has_include(<linux/perf_event.h>)
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "flopwatch/system/scheduler.hpp"

namespace flopwatch::detail {

enum class CpuEvent : std::uint8_t { cycles, instructions, cache_misses, branch_misses, page_faults };

/// Totals since a counter was opened. Both clocks advance only while its thread runs.
struct EventReading {
  std::uint64_t count = 0;
  std::uint64_t enabled_nanoseconds = 0;
  std::uint64_t running_nanoseconds = 0;  ///< Less than the above, if events take turns on the hardware.
};

struct OpenedEvent {
  int descriptor = -1;
  std::errc error{};  ///< Why there is no descriptor.
};

class EventSource {
 public:
  EventSource() = default;
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;
  virtual ~EventSource() = default;

  /// The ids of this process's threads. Empty if they cannot be listed.
  virtual std::vector<int> threads() = 0;

  /// How many more files the process may open.
  virtual std::size_t free_descriptors() = 0;

  /// Starts to count in user space, on the thread and on those that it starts from now on.
  virtual OpenedEvent open(CpuEvent event, int thread) = 0;
  virtual std::optional<EventReading> read(int descriptor) = 0;
  virtual void close(int descriptor) noexcept = 0;
};

#if defined(__linux__) && __has_include(<linux/perf_event.h>)

class PerfEvents final : public EventSource {
 public:
  std::vector<int> threads() override { return thread_ids(); }

  std::size_t free_descriptors() override {
    ::rlimit limit{};
    if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
      return std::numeric_limits<std::size_t>::max();
    const std::size_t most = limit.rlim_cur;
    const std::size_t used = numbers_in("/proc/self/fd").size();
    return most > used ? most - used : 0;
  }

  OpenedEvent open(CpuEvent event, int thread) override {
    constexpr std::array<std::uint64_t, 5> configs{PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                                                   PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_BRANCH_MISSES,
                                                   PERF_COUNT_SW_PAGE_FAULTS};
    ::perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = event == CpuEvent::page_faults ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;
    attributes.config = configs.at(static_cast<std::size_t>(event));
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.inherit = 1;
    attributes.exclude_kernel = 1;  // All that a perf_event_paranoid of 2 allows.
    attributes.exclude_hv = 1;
    const long descriptor = ::syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0) return {.error = static_cast<std::errc>(errno)};
    return {.descriptor = static_cast<int>(descriptor)};
  }

  std::optional<EventReading> read(int descriptor) override {
    std::array<std::uint64_t, 3> values{};
    if (::read(descriptor, values.data(), sizeof values) != static_cast<::ssize_t>(sizeof values))
      return std::nullopt;
    return EventReading{values[0], values[1], values[2]};
  }

  void close(int descriptor) noexcept override { ::close(descriptor); }
};

#else

class PerfEvents final : public EventSource {
 public:
  std::vector<int> threads() override { return {0}; }
  std::size_t free_descriptors() override { return std::numeric_limits<std::size_t>::max(); }
  OpenedEvent open(CpuEvent /*event*/, int /*thread*/) override {
    return {.error = std::errc::function_not_supported};
  }
  std::optional<EventReading> read(int /*descriptor*/) override { return std::nullopt; }
  void close(int /*descriptor*/) noexcept override {}
};

#endif

/// The system's own. It has no state.
inline EventSource& perf_events() {
  static PerfEvents only;
  return only;
}

}  // namespace flopwatch::detail
