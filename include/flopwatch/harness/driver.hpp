#pragma once

// The one loop that decides when timing ends. Ops, comparisons, the kernel search, steps, generations and
// collectives all run on it, and so do their warm-ups.

#include <cstdint>
#include <initializer_list>
#include <limits>

#include "flopwatch/core/result.hpp"

namespace flopwatch::detail {

/// Work that is timed one sample at a time. On several ranks, each member must give the same answer on all.
class TimedWork {
 public:
  TimedWork() = default;
  TimedWork(const TimedWork&) = delete;
  TimedWork& operator=(const TimedWork&) = delete;
  virtual ~TimedWork() = default;

  /// Takes one sample, or one of each candidate. Returns false if the stop flag cut it short.
  virtual bool take_sample() = 0;

  /// Returns how many of the samples so far count.
  [[nodiscard]] virtual std::int64_t samples() const = 0;

  /// Returns the time that the stopping rule is held against, in seconds.
  [[nodiscard]] virtual double now() const = 0;

  /// Returns whether the stop flag is raised.
  [[nodiscard]] virtual bool is_stopped() const = 0;

  /// Returns whether the samples so far answer the question. It is asked only when timing may end.
  virtual bool is_conclusive() { return false; }

  /// Returns whether no further sample could count.
  [[nodiscard]] virtual bool is_exhausted() const { return false; }
};

/// The times are on the work's own clock.
struct StoppingRule {
  std::int64_t min_samples = 0;  ///< These are taken even after the deadline.
  std::int64_t max_samples = std::numeric_limits<std::int64_t>::max();
  double earliest = 0;  ///< No samples are conclusive before this.
  double deadline = std::numeric_limits<double>::max();
};

/// Is told how the timing goes, between samples.
class TimingObserver {
 public:
  TimingObserver() = default;
  TimingObserver(const TimingObserver&) = delete;
  TimingObserver& operator=(const TimingObserver&) = delete;
  virtual ~TimingObserver() = default;

  /// Follows each sample that counts.
  virtual void on_sample(const TimedWork& /*work*/, const StoppingRule& /*rule*/) {}
  virtual void on_end() {}
};

inline StopReason sample_until_stop(TimedWork& work, const StoppingRule& rule,
                                    std::initializer_list<TimingObserver*> observers) {
  for (std::int64_t count = work.samples(); count < rule.max_samples && !work.is_exhausted();
       count = work.samples()) {
    if (work.is_stopped()) return StopReason::interrupted;
    if (count >= rule.min_samples) {
      const double now = work.now();
      if (now >= rule.earliest && work.is_conclusive()) return StopReason::precise;
      if (now >= rule.deadline) return StopReason::time_limit;
    }
    if (!work.take_sample()) return StopReason::interrupted;
    if (work.samples() <= count) continue;
    for (TimingObserver* const observer : observers) observer->on_sample(work, rule);
  }
  return StopReason::count;
}

/// Samples the work until the rule or the work says to stop, and returns why.
[[gnu::noinline]] inline StopReason drive(TimedWork& work, const StoppingRule& rule,
                                          std::initializer_list<TimingObserver*> observers = {}) {
  const StopReason reason = sample_until_stop(work, rule, observers);
  for (TimingObserver* const observer : observers) observer->on_end();
  return reason;
}

}  // namespace flopwatch::detail
