#pragma once

// What a caller tells `measure`, `compare` and `rank`.

#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/roofline.hpp"
#include "flopwatch/core/sensor.hpp"

namespace flopwatch {

/// What one call does. Each amount that is given yields a rate.
struct Work {
  std::optional<double> flops{};
  std::optional<double> bytes{};
  std::optional<double> items{};
  std::string item_unit{};  ///< Plural: "images".
};

struct MeasureOptions {
  /// For warm-up and sampling together, counted from the end of the first call.
  double max_seconds = 1;
  /// Raise it, from any thread or a signal handler, to end after the sample in progress.
  const std::atomic<bool>* stop{};
  /// Runs before every call, outside the timing.
  std::function<void()> setup{};
  /// Sampling ends once the interval's half-width is at most this share of the median. 0 means never.
  double precision = 0.01;
  /// Sampling lasts this long, or half of `max_seconds` if that is less, however narrow the interval is.
  double min_seconds = 0.1;
  /// Taken even if time is up. An interval needs 6.
  std::int64_t min_samples = 1;
  std::int64_t max_samples = 100'000;
  /// The longest that the warm-up may be. Timing lasts this long, or three quarters of `max_seconds` if that
  /// is less, to see whether a slow start ends. It is 0.75 if absent. 0 times the very first call.
  std::optional<double> max_warmup_seconds{};
  /// If absent, as many as make a sample long enough for the clock.
  std::optional<std::int64_t> calls_per_sample{};
  /// If given, the result has its share of them. `measure_roofs` gives a device's.
  std::optional<Roofs> roofs{};
  /// Makes one call and no more, for an outside profiler.
  bool once = false;
  /// If given, it is read during further calls after the timed ones. energy.hpp makes sensors.
  Sensor sensor{};
};

struct CompareOptions {
  /// For all candidates together. The round in progress is finished.
  double max_seconds = 2;
  const std::atomic<bool>* stop{};
  /// Runs before every call of every candidate, outside the timing.
  std::function<void()> setup{};
  /// Times that differ by less than this share are the same.
  double margin = 0.005;
  /// A clear difference is measured on until its interval's half-width is at most this share of it.
  double precision = 0.01;
  /// Sampling lasts this long, or half of `max_seconds` if that is less, however soon the verdict is clear.
  double min_seconds = 0.1;
  /// Taken even if time is up. A verdict on two candidates needs 8.
  std::int64_t min_rounds = 1;
  std::uint64_t seed = 1;  ///< For the order within each round.
};

namespace detail {

inline void require_amount(std::string_view name, std::optional<double> value) {
  if (value && (!is_finite(*value) || *value < 0)) {
    bad_input(name, " is ", *value, "; it must be finite and not negative");
  }
}

inline void require_at_least_one(std::string_view name, std::int64_t value) {
  if (value < 1) bad_input(name, " is ", value, "; it must be at least 1");
}

inline void validate_work(const Work& work) {
  require_amount("flops", work.flops);
  require_amount("bytes", work.bytes);
  require_amount("items", work.items);
}

inline void require_above_zero(std::string_view name, double value) {
  if (!is_finite(value) || value <= 0) bad_input(name, " is ", value, "; it must be finite and above 0");
}

inline void require_share(std::string_view name, double value) {
  if (is_nan(value) || value < 0 || value >= 1)
    bad_input(name, " is ", value, "; it must be a share from 0 to below 1, such as 0.01 for 1%");
}

inline void validate_options(const CompareOptions& options) {
  require_above_zero("max_seconds", options.max_seconds);
  require_share("margin", options.margin);
  require_share("precision", options.precision);
  require_amount("min_seconds", options.min_seconds);
  require_at_least_one("min_rounds", options.min_rounds);
}

inline void validate_roofs(const Roofs& roofs) {
  require_above_zero("the roof's flops_per_second", roofs.flops_per_second.value_or(1));
  require_above_zero("the roof's bytes_per_second", roofs.bytes_per_second.value_or(1));
  require_above_zero("the roof's read_bytes_per_second", roofs.read_bytes_per_second.value_or(1));
  for (const CacheRoof& cache : roofs.caches) {
    require_above_zero("a cache's bytes_per_second", cache.bytes_per_second);
    require_above_zero("a cache's read_bytes_per_second", cache.read_bytes_per_second);
  }
}

inline void validate_options(const MeasureOptions& options) {
  require_above_zero("max_seconds", options.max_seconds);
  require_share("precision", options.precision);
  if (options.roofs) validate_roofs(*options.roofs);
  require_amount("min_seconds", options.min_seconds);
  require_amount("max_warmup_seconds", options.max_warmup_seconds);
  require_at_least_one("min_samples", options.min_samples);
  require_at_least_one("max_samples", options.max_samples);
  require_at_least_one("calls_per_sample", options.calls_per_sample.value_or(1));
  if (options.min_samples > options.max_samples) {
    bad_input("min_samples is ", options.min_samples, "; it must not exceed max_samples, which is ",
              options.max_samples);
  }
}

}  // namespace detail
}  // namespace flopwatch
