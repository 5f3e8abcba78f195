#pragma once

// A processor with hardware counters, whose events and time pass only as a test says.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "flopwatch/system/perf_events.hpp"

namespace flopwatch::test {

class FakeEvents final : public detail::EventSource {
 public:
  using CpuEvent = detail::CpuEvent;

  std::vector<int> living{1};
  std::size_t descriptors = 1000;
  std::map<CpuEvent, std::errc> refused_events;
  std::map<int, std::errc> refused_threads;
  std::map<std::pair<CpuEvent, int>, double> shares;  ///< Of the time on the hardware, if not all of it.
  std::optional<CpuEvent> unreadable;
  double units_per_read = 0;  ///< The work that a reading is for thread 1.
  double seconds = 0;
  int opens = 0;
  int reads = 0;

  /// A unit is 100 cycles, 200 instructions, 8 cache misses, 4 branch misses and 2 page faults.
  void work(int thread, double units) {
    const std::map<CpuEvent, double> rates{{CpuEvent::cycles, 100},
                                           {CpuEvent::instructions, 200},
                                           {CpuEvent::cache_misses, 8},
                                           {CpuEvent::branch_misses, 4},
                                           {CpuEvent::page_faults, 2}};
    for (auto& [descriptor, counter] : open_) {
      if (counter.thread != thread) continue;
      const auto found = shares.find({counter.event, thread});
      const double counted = units * (found == shares.end() ? 1 : found->second);
      counter.reading.count += static_cast<std::uint64_t>(counted * rates.at(counter.event));
      counter.reading.enabled_nanoseconds += static_cast<std::uint64_t>(units * 1000);
      counter.reading.running_nanoseconds += static_cast<std::uint64_t>(counted * 1000);
    }
  }

  [[nodiscard]] std::size_t open_count() const { return open_.size(); }

  std::vector<int> threads() override { return living; }
  std::size_t free_descriptors() override { return descriptors; }

  detail::OpenedEvent open(CpuEvent event, int thread) override {
    if (refused_events.contains(event)) return {.error = refused_events.at(event)};
    if (refused_threads.contains(thread)) return {.error = refused_threads.at(thread)};
    open_[opens] = {event, thread, {}};
    return {.descriptor = opens++};
  }

  std::optional<detail::EventReading> read(int descriptor) override {
    ++reads;
    work(1, units_per_read);
    if (open_.at(descriptor).event == unreadable) return std::nullopt;
    return open_.at(descriptor).reading;
  }

  void close(int descriptor) noexcept override { open_.erase(descriptor); }

 private:
  struct Counter {
    CpuEvent event = CpuEvent::cycles;
    int thread = 0;
    detail::EventReading reading{};
  };

  std::map<int, Counter> open_;
};

}  // namespace flopwatch::test
