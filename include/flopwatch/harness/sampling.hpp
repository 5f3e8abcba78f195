#pragma once

// How long to warm up, how many calls make a sample, and when to stop.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/harness/driver.hpp"
#include "flopwatch/harness/options.hpp"
#include "flopwatch/harness/sampler.hpp"
#include "flopwatch/harness/slow_start.hpp"
#include "flopwatch/harness/statistics.hpp"

namespace flopwatch::detail {

inline bool stop_requested(const MeasureOptions& options) { return is_raised(options.stop); }

/// Says when a growing series is worth another look: each time it has doubled. That keeps the cost
/// of looking in proportion, and gives chance few occasions to end a run.
class Checkpoints {
 public:
  explicit Checkpoints(std::size_t first) : next_(first) {}

  bool due(std::size_t count) {
    if (count < next_) return false;
    next_ = 2 * count;
    return true;
  }

 private:
  std::size_t next_;
};

/// As few calls as swamp the clock, since each further call blurs the tails.
inline std::int64_t calls_for_sample(double wall_seconds_per_call, const Sampler& sampler,
                                     const MeasureOptions& options) {
  const double most_calls = sampler.watch().most_calls();
  if (sampler.is_one_call_only()) return 1;
  double wanted = 100e-6;
  if (sampler.observer() != nullptr)
    wanted = std::min(wanted,
                      (static_cast<double>(sampler.observer()->most_calls()) - 0.5) * wall_seconds_per_call);
  double target = std::min(std::max(wanted, 200 * sampler.grain_seconds()), options.max_seconds / 20);
  // The host must have enqueued all of a sample before the device's hold runs out.
  if (sampler.watch().is_queued()) target = std::min(target, most_held_seconds);
  const double calls = wall_seconds_per_call > 0 ? std::ceil(target / wall_seconds_per_call) : most_calls;
  return static_cast<std::int64_t>(std::clamp(calls, 1.0, most_calls));
}

/// Whether the last third of a warm-up agrees with the middle third.
inline bool has_settled(const std::vector<double>& seconds) {
  const double last = median_of_third(seconds, 2);
  return std::fabs(median_of_third(seconds, 1) - last) <= 0.02 * last;
}

struct Schedule {
  std::int64_t calls_per_sample = 1;
  double began = 0;                ///< When the time limit began to run, on the sampler's clock.
  std::optional<double> sample{};  ///< Already taken.
  double wall_seconds = 0;         ///< Of one call.
};

/// Samples of one body. The sampler and the options must outlive it.
class BodySamples : public TimedWork {
 public:
  BodySamples(const Sampler& sampler, const MeasureOptions& options) : sampler_(sampler), options_(options) {}

  [[nodiscard]] std::int64_t samples() const final { return static_cast<std::int64_t>(seconds_.size()); }
  [[nodiscard]] double now() const final { return sampler_.now(); }
  [[nodiscard]] bool is_stopped() const final { return stop_requested(options_); }

 protected:
  // NOLINTBEGIN(misc-non-private-member-variables-in-classes)
  const Sampler& sampler_;
  const MeasureOptions& options_;
  std::vector<double> seconds_;
  // NOLINTEND(misc-non-private-member-variables-in-classes)
};

/// Runs the body until its timings settle, and finds out how many calls make a sample.
class WarmUp final : public BodySamples {
 public:
  using BodySamples::BodySamples;

  Schedule run(double limit) {
    // The first call may load, compile or allocate for longer than the whole time limit, so it is not
    // charged.
    add_sample(walls_, sampler_.take(1).wall_seconds);
    const double began = now();
    // A GPU's boost looks settled while it lasts.
    StoppingRule rule;
    rule.earliest = began + (sampler_.watch().is_queued() ? limit : limit / 10);
    rule.deadline = began + limit;
    drive(*this, rule);
    if (is_exhausted()) return {1, began, seconds_.back(), walls_.back()};
    const double wall = walls_.size() < 3 ? walls_.back() : median_of_third(walls_, 2);
    return {options_.calls_per_sample.value_or(calls_for_sample(wall, sampler_, options_)), began, {}, wall};
  }

  bool take_sample() override {
    const Sample sample = sampler_.take(calls_);
    outlasts_limit_ = calls_ == 1 && sample.wall_seconds >= options_.max_seconds &&
                      options_.calls_per_sample.value_or(1) == 1;
    add_sample(seconds_, sample.seconds);
    add_sample(walls_, sample.wall_seconds);
    calls_ = std::min(calls_ * 4, calls_for_sample(sample.wall_seconds, sampler_, options_));
    return true;
  }

  bool is_conclusive() override { return checkpoints_.due(seconds_.size()) && has_settled(seconds_); }

  /// A call that outlasts the whole limit is worth more as a sample than as a second warm-up.
  [[nodiscard]] bool is_exhausted() const override { return outlasts_limit_; }

 private:
  std::vector<double> walls_;
  Checkpoints checkpoints_{9};
  std::int64_t calls_ = 1;
  bool outlasts_limit_ = false;
};

inline Schedule warm_up(const Sampler& sampler, const MeasureOptions& options) {
  const double limit = options.max_warmup_seconds.value_or(options.max_seconds / 4);
  if (options.once) return {};
  if (limit <= 0) return {options.calls_per_sample.value_or(1), sampler.now()};
  return WarmUp(sampler, options).run(limit);
}

/// The samples that make a result.
class Sampling final : public BodySamples {
 public:
  using BodySamples::BodySamples;

  /// Samples until one of the options says to stop. Only the stop flag can leave the timing without samples.
  Timing run(const Schedule& schedule) {
    calls_ = schedule.calls_per_sample;
    if (schedule.sample) add_sample(seconds_, *schedule.sample);
    const double most = options_.max_seconds;
    const double least = std::max(options_.min_seconds, sampler_.watch().is_queued() ? most / 4 : 0);
    const double slow_start = options_.max_warmup_seconds.value_or(usual_slow_start_seconds);
    may_start_slowly_ = slow_start > 0 && sampler_.may_start_slowly();
    start_end_ = schedule.began + (may_start_slowly_ ? std::min(slow_start, 0.75 * most) : 0);
    StoppingRule rule;
    rule.min_samples = options_.min_samples;
    rule.max_samples = options_.once ? 1 : options_.max_samples;
    rule.earliest = std::max(now() + std::min(least, most / 2), start_end_);
    rule.deadline = schedule.began + most;
    const StopReason reason = drive(*this, rule);
    Timing timing = summarize(seconds_);
    timing.stopped = reason;
    timing.calls_per_sample = calls_;
    return timing;
  }

  bool take_sample() override {
    add_sample(seconds_, sampler_.take(calls_).seconds);
    if (may_start_slowly_ && now() >= start_end_) leave_out_slow_start();
    if (options_.precision <= 0 || !checkpoints_.due(seconds_.size())) return true;
    narrow_checkpoints_ = is_narrow() ? narrow_checkpoints_ + 1 : 0;
    return true;
  }

  /// The interval must be narrow enough now, and have been so at two checkpoints in a row. Stopping at the
  /// first narrow one would select the intervals that are too narrow by chance, and those miss the median
  /// most often.
  bool is_conclusive() override {
    if (narrow_checkpoints_ >= 2 && !is_narrow()) narrow_checkpoints_ = 0;
    return narrow_checkpoints_ >= 2;
  }

  /// Returns how many samples were left out as a slow start.
  [[nodiscard]] std::size_t left_out() const { return left_out_; }

 private:
  [[nodiscard, gnu::noinline]] bool is_narrow() const {
    return relative_half_width(summarize(seconds_)).value_or(1) <= options_.precision;
  }

  void leave_out_slow_start() {
    may_start_slowly_ = false;
    left_out_ = slow_start_length(seconds_);
    if (left_out_ == 0) return;
    drop_first(seconds_, left_out_);
    checkpoints_ = Checkpoints(first_checkpoint);
    narrow_checkpoints_ = 0;
  }

  static constexpr std::size_t first_checkpoint = 20;

  std::int64_t calls_ = 1;
  double start_end_ = 0;
  bool may_start_slowly_ = false;
  std::size_t left_out_ = 0;
  Checkpoints checkpoints_{first_checkpoint};
  int narrow_checkpoints_ = 0;
};

/// The median of a few further calls, which take about a tenth of the time limit.
inline double end_to_end_seconds(const Sampler& sampler, const MeasureOptions& options) {
  const double deadline = sampler.now() + (options.max_seconds / 10);
  std::vector<double> seconds;
  do {
    add_sample(seconds, sampler.take_end_to_end());
  } while (seconds.size() < 25 && sampler.now() < deadline);
  return median(seconds);
}

}  // namespace flopwatch::detail
