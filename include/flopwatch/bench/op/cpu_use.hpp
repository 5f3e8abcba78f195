#pragma once

// How many CPUs the process keeps busy.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <thread>
#include <utility>

#include "flopwatch/system/cpu_time.hpp"
#include "flopwatch/system/scheduler.hpp"

namespace flopwatch::detail {

/// A pool that has just worked spins for up to 0.2 s, and would be taken for the next kernel's.
inline void wait_for_idle_threads(int allowed) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
  while (running_threads() > allowed && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

/// Adds up the process's CPU time and the wall time over stretches of calls.
class CpuUse {
 public:
  /// Measures what reading the clocks costs, which would count for much in a stretch of a few microseconds.
  CpuUse() {
    constexpr int stretches = 32;
    for (int i = 0; i < stretches; ++i) {
      start();
      stop(1);
    }
    reading_seconds_ = std::exchange(cpu_seconds_, 0) / stretches;
    others_reading_seconds_ = std::exchange(others_seconds_, 0) / stretches;
    wall_seconds_ = 0;
    calls_ = 0;
  }

  void start() {
    cpu_start_ = process_cpu_seconds().value_or(0);
    own_start_ = thread_cpu_seconds();
    wall_start_ = std::chrono::steady_clock::now();
  }

  void stop(std::int64_t calls) {
    const double wall = elapsed_seconds();
    const double own = thread_cpu_seconds().value_or(0);
    const double all = process_cpu_seconds().value_or(0) - cpu_start_;
    wall_seconds_ += wall;
    cpu_seconds_ += all - reading_seconds_;
    if (own_start_) others_seconds_ += all - (own - *own_start_) - others_reading_seconds_;

    calls_ += calls;
  }

  /// Takes out a part of the time so far, in which that many threads are assumed to have been busy.
  void exclude_stretch(double seconds, int busy_threads) {
    wall_seconds_ -= seconds;
    excluded_seconds_ += seconds;
    cpu_seconds_ -= seconds * busy_threads;
  }

  [[nodiscard]] double elapsed_seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - wall_start_).count();
  }
  [[nodiscard]] double busy_cpus() const { return wall_seconds_ > 0 ? cpu_seconds_ / wall_seconds_ : 0; }
  /// The excluded stretches make it more than 1. A thread that is always busy adds this much to `busy_cpus`.
  [[nodiscard]] double whole_over_counted_time() const {
    return wall_seconds_ > 0 ? 1 + (excluded_seconds_ / wall_seconds_) : 1;
  }
  [[nodiscard]] std::int64_t calls() const { return calls_; }
  [[nodiscard]] double cpu_seconds_per_call() const {
    return std::max(cpu_seconds_, 0.0) / static_cast<double>(calls_);
  }
  [[nodiscard]] double others_seconds_per_call() const {
    return others_seconds_ / static_cast<double>(calls_);
  }

  /// Whether more than one CPU went into a call that takes `seconds`, and other threads had a fair part in
  /// that. Unlike `busy_cpus`, this holds where other programs take CPUs away.
  [[nodiscard]] bool is_shared_out(double seconds) const {
    return others_seconds_ > cpu_seconds_ / 4 && cpu_seconds_per_call() > 1.3 * seconds;
  }

 private:
  double reading_seconds_ = 0;
  double others_reading_seconds_ = 0;
  double cpu_start_ = 0;
  std::chrono::steady_clock::time_point wall_start_;
  std::optional<double> own_start_;

  double others_seconds_ = 0;
  double cpu_seconds_ = 0;
  double wall_seconds_ = 0;
  double excluded_seconds_ = 0;
  std::int64_t calls_ = 0;
};

}  // namespace flopwatch::detail
