#pragma once

// How long to warm up, how many calls make a sample, and when to stop.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/harness/options.hpp"
#include "flopwatch/harness/sampler.hpp"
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
  const double target = std::min(std::max(wanted, 200 * sampler.grain_seconds()), options.max_seconds / 20);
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
  double deadline = 0;             ///< On the sampler's clock.
  std::optional<double> sample{};  ///< Already taken.
  double wall_seconds = 0;         ///< Of one call.
};

/// Runs the body until its timings settle or the time for that is up.
inline Schedule warm_up(const Sampler& sampler, const MeasureOptions& options) {
  const double limit = options.max_warmup_seconds.value_or(options.max_seconds / 4);
  if (options.once) return {};
  if (limit <= 0) return {options.calls_per_sample.value_or(1), sampler.now() + options.max_seconds};

  // The first call may load, compile or allocate for longer than the whole time limit, so it is not charged.
  std::vector<double> walls;
  add_sample(walls, sampler.take(1).wall_seconds);
  std::vector<double> seconds;
  const double began = sampler.now();
  // A run of equally slow calls looks settled while it lasts, and so does a GPU's boost.
  const double earliest = began + (sampler.watch().is_queued() ? limit : limit / 10);
  Checkpoints checkpoints(9);
  std::int64_t calls = 1;
  while (!stop_requested(options) && sampler.now() - began < limit) {
    const Sample sample = sampler.take(calls);
    // A call that outlasts the whole limit is worth more as a sample than as a second warm-up.
    if (calls == 1 && sample.wall_seconds >= options.max_seconds &&
        options.calls_per_sample.value_or(1) == 1) {
      return {1, began + options.max_seconds, sample.seconds, sample.wall_seconds};
    }
    add_sample(seconds, sample.seconds);
    add_sample(walls, sample.wall_seconds);
    calls = std::min(calls * 4, calls_for_sample(sample.wall_seconds, sampler, options));
    if (sampler.now() >= earliest && checkpoints.due(seconds.size()) && has_settled(seconds)) break;
  }
  const double wall = walls.size() < 3 ? walls.back() : median_of_third(walls, 2);
  return {options.calls_per_sample.value_or(calls_for_sample(wall, sampler, options)),
          began + options.max_seconds,
          {},
          wall};
}

/// Says when the interval has been narrow enough at two checkpoints in a row. Stopping at the first narrow
/// one would select the intervals that are too narrow by chance, and those miss the median most often.
class PrecisionRule {
 public:
  explicit PrecisionRule(double precision) : precision_(precision) {}

  /// True only at a checkpoint, so that the interval which was judged is the one reported.
  bool is_met(const std::vector<double>& samples) {
    if (precision_ <= 0 || !checkpoints_.due(samples.size())) return false;
    const bool is_narrow = relative_half_width(summarize(samples)).value_or(1) <= precision_;
    return std::exchange(was_narrow_, is_narrow) && is_narrow;
  }

 private:
  double precision_;
  Checkpoints checkpoints_{20};
  bool was_narrow_ = false;
};

/// Samples until one of the options says to stop. Only the stop flag can leave the timing without samples.
inline Timing collect_samples(const Sampler& sampler, const Schedule& schedule,
                              const MeasureOptions& options) {
  const double least =
      std::max(options.min_seconds, sampler.watch().is_queued() ? options.max_seconds / 4 : 0);
  const double earliest = sampler.now() + std::min(least, options.max_seconds / 2);
  PrecisionRule rule(options.precision);
  std::vector<double> samples;
  if (schedule.sample) add_sample(samples, *schedule.sample);
  const auto reason_to_stop = [&]() -> std::optional<StopReason> {
    const auto count = static_cast<std::int64_t>(samples.size());
    if (count >= (options.once ? 1 : options.max_samples)) return StopReason::count;
    if (stop_requested(options)) return StopReason::interrupted;
    if (count < options.min_samples) return std::nullopt;
    const double now = sampler.now();
    if (rule.is_met(samples) && now >= earliest) return StopReason::precise;
    if (now >= schedule.deadline) return StopReason::time_limit;
    return std::nullopt;
  };

  std::optional<StopReason> reason;
  while (!(reason = reason_to_stop())) add_sample(samples, sampler.take(schedule.calls_per_sample).seconds);
  Timing timing = summarize(samples);
  timing.stopped = reason;
  timing.calls_per_sample = schedule.calls_per_sample;
  return timing;
}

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
