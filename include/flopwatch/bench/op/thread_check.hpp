#pragma once

// Notices a kernel that works on more threads than its backend was given.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "flopwatch/core/text.hpp"
#include "flopwatch/harness/slow_start.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/system/cpu_time.hpp"
#include "flopwatch/system/one_cpu.hpp"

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

  void leave_out(double seconds, int busy_threads) {
    wall_seconds_ -= seconds;
    left_out_seconds_ += seconds;
    cpu_seconds_ -= seconds * busy_threads;
  }

  [[nodiscard]] double elapsed_seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - wall_start_).count();
  }
  [[nodiscard]] double busy_cpus() const { return wall_seconds_ > 0 ? cpu_seconds_ / wall_seconds_ : 0; }
  /// How much a thread that keeps one CPU busy throughout adds to `busy_cpus`.
  [[nodiscard]] double weight_of_background() const {
    return wall_seconds_ > 0 ? 1 + (left_out_seconds_ / wall_seconds_) : 1;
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
  double left_out_seconds_ = 0;
  std::int64_t calls_ = 0;
};

/// What the check of threads may ask of a kernel.
struct KernelCalls {
  std::function<void()> call;
  /// Readies the inputs for up to that many calls, and returns how many may be made. On old inputs, a kernel
  /// that keeps results would need no threads.
  std::function<std::int64_t(std::int64_t calls)> prepare;
  std::function<bool()> has_more_writers;  ///< Whether more threads write the output than were declared.
  bool from_user = false;
};

/// Over calls for `seconds`, but for their preparation, in which up to `threads` may be busy.
inline CpuUse cpu_use_of(const KernelCalls& kernel, int threads, double seconds) {
  CpuUse use;
  use.start();
  std::int64_t calls = 0;
  double preparing = 0;
  while (calls == 0 || use.elapsed_seconds() < seconds) {
    const double began = use.elapsed_seconds();
    const std::int64_t batch = kernel.prepare(1 + (calls / 16));
    preparing += use.elapsed_seconds() - began;
    for (std::int64_t i = 0; i < batch; ++i, ++calls) kernel.call();
  }
  use.stop(calls);
  use.leave_out(preparing, threads);
  return use;
}

/// Whether the threads that are busy anyway do a part of a call. If they do, then with all on one CPU the
/// caller either sleeps in each call, or takes longer, as it spins or does their part too.
inline bool depends_on_other_threads(const KernelCalls& kernel, double usual_seconds) {
  const auto wanted = static_cast<std::int64_t>(std::clamp(1e-4 / usual_seconds, 1.0, 1e4));
  std::int64_t calls = 0;
  // The least time would be that of a call which another thread finished while the caller was preempted.
  const auto median_seconds = [&] {
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(40);
    std::vector<double> seconds;
    while (seconds.size() < 3 || std::chrono::steady_clock::now() < end) {
      const std::int64_t batch = kernel.prepare(wanted);
      // A batch may be as short as a reading of the CPU time, which the wall time is not.
      const double before = thread_cpu_seconds().value_or(0);
      const auto began = std::chrono::steady_clock::now();
      for (std::int64_t i = 0; i < batch; ++i, ++calls) kernel.call();
      const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - began;
      const double busy = std::min(wall.count(), thread_cpu_seconds().value_or(0) - before);
      seconds.push_back(busy / static_cast<double>(batch));
    }
    return median(seconds);
  };
  bool is_slow = true;
  const std::optional<std::int64_t> sleeps = run_on_one_cpu([&] {
    // The machine itself may be slower for a while.
    for (int turn = 0; turn < 8 && is_slow; ++turn) is_slow = median_seconds() > 1.2 * usual_seconds;
  });
  return sleeps && (is_slow || 2 * *sleeps > calls);
}

/// Empty unless the kernel keeps more than `threads` CPUs busy. It makes further calls only if the `timed`
/// ones suggest so, since the system counts another thread's time in ticks, and the program may have busy
/// threads too. `samples` are their times, and with `has_setup` they include a set-up.
inline std::string excess_threads(const CpuUse& timed, const std::vector<double>& samples, bool has_setup,
                                  int threads, const KernelCalls& kernel) {
  // A result leaves out a slow start, in which a further thread may have had no CPU yet. Those calls would
  // hide it.
  const std::size_t last = std::min<std::size_t>(samples.size(), 40);
  const double at_end = median(samples.data() + (samples.size() - last), last);
  const bool has_sped_up = slow_start_length(samples) > 0 || median(samples) > least_slow_start * at_end;
  const double usual = has_sped_up ? std::min(median(samples), at_end) : median(samples);
  const double limit = threads + std::max(0.15, 0.05 * threads);
  const auto is_beyond = [&](const CpuUse& use) {
    return use.busy_cpus() > limit || (threads == 1 && use.is_shared_out(usual));
  };
  const bool is_diluted = has_setup && timed.others_seconds_per_call() > (limit - 1) * usual;
  if (!is_beyond(timed) && !is_diluted && !(has_sped_up && kernel.from_user)) return {};
  // Another program may keep a second thread from its CPU for a while.
  CpuUse again = cpu_use_of(kernel, threads, 0.1);
  for (int turn = 0; turn < 3 && threads == 1 && !is_beyond(again) && timed.is_shared_out(usual); ++turn)
    again = cpu_use_of(kernel, threads, 0.1);
  if (!is_beyond(again)) return {};
  wait_for_idle_threads(1);
  CpuUse pause;
  pause.start();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  pause.stop(1);
  const double idle = pause.busy_cpus() * again.weight_of_background();
  const bool is_own =
      idle < 0.05 || kernel.has_more_writers() ||
      (threads == 1 ? depends_on_other_threads(kernel, usual) : again.busy_cpus() - idle > limit);
  if (!is_own) return {};
  // A thread that spins has done so during the preparation too.
  const double busy = idle < 0.05 ? std::max(again.busy_cpus(), again.cpu_seconds_per_call() / usual)
                                  : threads + ((again.busy_cpus() - threads) / again.weight_of_background());
  return concat("it kept ", format_short(busy), " CPUs busy, and the backend has ", threads,
                threads == 1 ? " thread" : " threads", "; set the backend's `threads` to the kernel's");
}

}  // namespace flopwatch::detail
