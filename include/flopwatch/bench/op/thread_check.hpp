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
#include <vector>

#include "flopwatch/bench/op/cpu_use.hpp"
#include "flopwatch/bench/op/fresh_inputs.hpp"
#include "flopwatch/bench/op/output_writers.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/harness/slow_start.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/system/one_cpu.hpp"

namespace flopwatch::detail {

/// The further calls that the check of threads makes. They have no set-up, which may have threads of its own.
class KernelCalls {
 public:
  /// `rotation` must outlive it. `call` makes one call, which takes about `call_seconds`.
  KernelCalls(RotatingKernel& rotation, const std::function<void()>& call, double call_seconds,
              bool reuses_inputs)
      : rotation_(&rotation), call_(call), is_long_(call_seconds > long_call_seconds) {
    if (reuses_inputs) fresh_.emplace(rotation, call, nullptr);
  }

  void call() const { call_(); }
  [[nodiscard]] bool is_from_user() const { return rotation_->kernel().from_user; }

  /// Readies the inputs for up to that many calls, and returns how many may be made. On old inputs, a kernel
  /// that keeps results would need no threads. Only the calling thread writes them.
  std::int64_t prepare(std::int64_t calls) {
    if (fresh_) {
      fresh_->renew_on(1);
      return 1;
    }
    if (!rotation_->needs_renewal()) return calls;
    TimedInputs& inputs = rotation_->inputs();
    if (inputs.windows_left() <= 0) {
      inputs.renew();
      if (!is_long_) call();
    }
    return std::min(calls, inputs.windows_left());
  }

  /// The output gets memory of its own for this, so that the timed one keeps its huge pages.
  bool has_more_writers_than(int threads) {
    const OpBuffers& buffers = rotation_->inputs().buffers();
    const Operands& operands = buffers.op().operands();
    const auto output = std::ranges::find(operands, Access::write, &Operand::access);
    if (output == operands.end() || is_long_) return false;
    const Index bytes = stored_bytes(*output);
    if (bytes > buffers.device().free_bytes().value_or(largest_index) / 2) return false;
    // Only the first to write a page shows. So the output lies wholly on fresh pages, and moves from call to
    // call, to put their edges at other rows.
    constexpr Index page = 4096;
    const GuardedBuffer memory(buffers.device(), bytes + (3 * page));
    Index shift = 0;
    return has_more_writers(threads, memory.data(), to_size(memory.bytes()), [&] {
      prepare(1);
      Arguments arguments = rotation_->advance();
      shift = (shift + (5 * tensor_alignment)) % page;
      arguments.pointers[to_size(output - operands.begin())] = offset_by(memory.data(), page + shift);
      rotation_->kernel().run(arguments);
    });
  }

 private:
  RotatingKernel* rotation_;
  std::function<void()> call_;
  bool is_long_;
  std::optional<FreshInputs> fresh_;
};

/// Over calls for `seconds`, but for their preparation, in which up to `threads` may be busy.
inline CpuUse cpu_use_of(KernelCalls& kernel, int threads, double seconds) {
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
  use.exclude_stretch(preparing, threads);
  return use;
}

/// Whether the threads that are busy anyway do a part of a call. If they do, then with all on one CPU the
/// caller either sleeps in each call, or takes longer, as it spins or does their part too.
inline bool depends_on_other_threads(KernelCalls& kernel, double usual_seconds) {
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
                                  int threads, KernelCalls& kernel) {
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
  if (!is_beyond(timed) && !is_diluted && !(has_sped_up && kernel.is_from_user())) return {};
  // Another program may keep a second thread from its CPU for a while. For 2 s, a turn in which threads
  // waited does not count.
  const auto patience_end = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  CpuUse again = cpu_use_of(kernel, threads, 0.1);
  for (int turn = 0; turn < 3 && threads == 1 && !is_beyond(again) && timed.is_shared_out(usual);) {
    const double waited = cpu_wait_seconds().value_or(0);
    again = cpu_use_of(kernel, threads, 0.1);
    const bool is_disturbed = cpu_wait_seconds().value_or(0) - waited > 0.2 * again.elapsed_seconds();
    if (!is_disturbed || std::chrono::steady_clock::now() > patience_end) ++turn;
  }
  if (!is_beyond(again)) return {};
  wait_for_idle_threads(1);
  CpuUse pause;
  pause.start();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  pause.stop(1);
  const double idle = pause.busy_cpus() * again.whole_over_counted_time();
  const bool is_own =
      idle < 0.05 || kernel.has_more_writers_than(threads) ||
      (threads == 1 ? depends_on_other_threads(kernel, usual) : again.busy_cpus() - idle > limit);
  if (!is_own) return {};
  // A thread that spins has done so during the preparation too.
  const double busy = idle < 0.05
                          ? std::max(again.busy_cpus(), again.cpu_seconds_per_call() / usual)
                          : threads + ((again.busy_cpus() - threads) / again.whole_over_counted_time());
  return concat("it kept ", format_short(busy), " CPUs busy, and the backend has ", threads,
                threads == 1 ? " thread" : " threads", "; set the backend's `threads` to the kernel's");
}

}  // namespace flopwatch::detail
