#pragma once

// OpenMP's threads spin for milliseconds while they wait, which is the fastest on an idle machine. Beside
// other programs, they spin away their turns on the CPU while the thread that they wait for has none. So once
// the scheduler says that they have waited for a CPU, they are made to sleep, until it says so no longer.

#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "flopwatch/system/process.hpp"
#include "flopwatch/system/scheduler.hpp"
#include "flopwatch/system/thread_room.hpp"

namespace flopwatch::detail {

/// While it lives, OpenMP's threads sleep when they wait. It does nothing where the system refuses the
/// threads that this takes.
///
/// OMP_WAIT_POLICY is read once, before main. But the runtimes of GCC and of LLVM both stop spinning while
/// they have more threads than there are CPUs, so this keeps a further team, which sleeps.
class SleepingWaits {
 public:
  explicit SleepingWaits([[maybe_unused]] int threads) {
#ifdef _OPENMP
    const int team = std::max(omp_get_num_procs() - threads, 0) + 2;
    if (try_threads(team, openmp_stack_bytes()) < team) return;
    try {
      holder_ = std::thread([this, team] {
        omp_set_dynamic(0);
#pragma omp parallel num_threads(team)
        is_over_.wait(false);
      });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the threads then go on spinning
    }
#endif
  }
  SleepingWaits(const SleepingWaits&) = delete;
  SleepingWaits& operator=(const SleepingWaits&) = delete;
  ~SleepingWaits() {
    is_over_ = true;
    is_over_.notify_all();
    if (holder_.joinable()) holder_.join();
  }

 private:
  std::atomic<bool> is_over_ = false;
  std::thread holder_;
};

/// Chooses how a backend's threads wait. Any thread may call it.
class WaitPolicy {
 public:
  /// A policy that the environment states is left as it is.
  explicit WaitPolicy(int threads)
      : threads_(threads),
        adapts_(threads > 1 && !environment_variable("OMP_WAIT_POLICY") &&
                !environment_variable("GOMP_SPINCOUNT") && !environment_variable("KMP_BLOCKTIME")) {}

  /// Call it between samples. It asks the scheduler at most every 20 ms, and for at most 1% of the time.
  void adapt() {
    if (!adapts_) return;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    const Clock::time_point now = Clock::now();
    if (!lock || now < next_) return;
    const std::optional<double> waited = cpu_wait_seconds();
    const double wall = std::chrono::duration<double>(now - last_).count();
    const double share = waited && waited_ ? (*waited - *waited_) / wall : 0;
    // One short disturbance is no busy machine, and sleeping threads wait less than spinning ones.
    busy_seconds_ = share > (sleeping_ ? 0.03 : 0.2) ? busy_seconds_ + wall : 0;
    if (busy_seconds_ > 0) last_busy_ = now;
    if (!sleeping_ && busy_seconds_ > 0.05) sleeping_ = std::make_unique<SleepingWaits>(threads_);
    if (now - last_busy_ > std::chrono::milliseconds(200)) sleeping_.reset();
    waited_ = waited;
    last_ = now;
    next_ = now + std::max<Clock::duration>(std::chrono::milliseconds(20), 100 * (Clock::now() - now));
  }

 private:
  using Clock = std::chrono::steady_clock;

  int threads_;
  bool adapts_;
  std::mutex mutex_;
  std::optional<double> waited_ = cpu_wait_seconds();
  Clock::time_point last_ = Clock::now();
  Clock::time_point next_ = last_ + std::chrono::milliseconds(20);
  Clock::time_point last_busy_;
  double busy_seconds_ = 0;
  std::unique_ptr<SleepingWaits> sleeping_;
};

}  // namespace flopwatch::detail
