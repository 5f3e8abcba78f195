#pragma once

// Takes single samples with the clock's own cost removed. What to take, and when to stop, is decided
// elsewhere.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "flopwatch/core/error.hpp"
#include "flopwatch/harness/loop.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/system/float_flags.hpp"

namespace flopwatch::detail {

/// Both are per call.
struct Sample {
  double seconds = 0;
  double wall_seconds = 0;  ///< Set-up and waiting for a device included.
};

class Sampler {
 public:
  /// Measures the clock, and does not call the body. `setup` may be empty. All three must outlive this.
  [[gnu::noinline]] Sampler(Stopwatch& watch, Loop body, const std::function<void()>& setup)
      : watch_(watch), body_(body), setup_(setup) {
    std::array<double, 31> readings{};
    std::array<double, 31> walls{};
    for (std::size_t i = 0; i < readings.size(); ++i) {
      const double before = now();
      readings[i] = read(Loop::empty(), 0);
      walls[i] = now() - before;
    }
    clock_seconds_ = median(readings.data(), readings.size());
    grain_seconds_ = median(walls.data(), walls.size());
    if (grain_seconds_ <= 0) grain_seconds_ = tick_seconds();
  }

  [[nodiscard, gnu::noinline]] double now() const { return watch_.now(); }
  [[nodiscard]] Stopwatch& watch() const { return watch_; }
  [[nodiscard]] SampleObserver* observer() const { return body_.observer(); }
  [[nodiscard]] bool is_one_call_only() const {
    return observer() != nullptr && observer()->most_calls() == 1;
  }
  [[nodiscard]] bool may_start_slowly() const {
    return observer() == nullptr || observer()->may_start_slowly();
  }
  [[nodiscard]] bool has_setup() const { return static_cast<bool>(setup_); }

  /// Of the timed calls alone. The harness's own arithmetic raises flags too, where a compiler computes ahead
  /// on an empty optional.
  [[nodiscard]] FloatTrouble float_trouble() const { return trouble_; }

  /// The wall time of a sample of nothing, or one tick of a coarse clock. A sample must be far longer.
  [[nodiscard]] double grain_seconds() const { return grain_seconds_; }

  /// The mean of `calls` calls. With a set-up between them, each is timed alone.
  [[nodiscard]] Sample take(std::int64_t calls) const {
    if (observer() != nullptr) observer()->before_sample(calls);
    const double before = now();
    double seconds = 0;
    if (has_setup()) {
      for (std::int64_t call = 0; call < calls; ++call) {
        setup_();
        seconds += read(body_, 1) - clock_seconds_;
      }
    } else {
      seconds = read(body_, calls) - clock_seconds_;
    }
    const auto count = static_cast<double>(calls);
    const Sample sample{std::max(0.0, seconds) / count, (now() - before) / count};
    if (observer() != nullptr) observer()->after_sample(calls, sample.seconds);
    return sample;
  }

  /// The wall time from one call on an idle device until its work is done.
  [[nodiscard]] double take_end_to_end() const {
    if (has_setup()) setup_();
    watch_.wait();
    const double before = now();
    body_.run(1);
    watch_.wait();
    return now() - before;
  }

  /// Calls that are not timed, with nothing between them but the set-up.
  void keep_busy(std::int64_t calls) const {
    for (std::int64_t call = 0; has_setup() && call < calls; ++call) {
      setup_();
      body_.run(1);
    }
    if (!has_setup()) body_.run(calls);
    watch_.wait();
  }

  /// The time per call at or below which a body cannot be told from one that does nothing.
  [[nodiscard, gnu::noinline]] double floor_seconds(std::int64_t calls) const {
    constexpr double under_one_cycle = 2e-10;
    if (has_setup() || calls == 1) return std::max(under_one_cycle, clock_seconds_ / 2);
    std::array<double, 5> readings{};
    for (double& reading : readings) reading = read(Loop::empty(), calls);
    // Twice the empty loop, plus what subtracting the clock's cost may have left behind.
    const double empty =
        (2 * (median(readings.data(), readings.size()) - clock_seconds_)) + (clock_seconds_ / 2);
    return std::max(under_one_cycle, empty / static_cast<double>(calls));
  }

 private:
  [[nodiscard, gnu::noinline]] double read(Loop loop, std::int64_t calls) const {
    const FloatFlags flags;
    watch_.start();
    loop.run(calls);
    const double seconds = watch_.stop();
    trouble_ = FloatFlags::trouble(trouble_);
    if (!is_finite(seconds) || seconds < 0) cannot_run("the clock gave a time of ", seconds, " seconds");
    return seconds;
  }

  /// 0 for a clock that stands still.
  [[nodiscard]] double tick_seconds() const {
    const double before = now();
    double tick = 0;
    for (int i = 0; i < 1'000'000 && tick <= 0; ++i) tick = now() - before;
    return tick;
  }

  Stopwatch& watch_;
  Loop body_;
  const std::function<void()>& setup_;
  double clock_seconds_ = 0;  ///< What the stopwatch reads around nothing.
  double grain_seconds_ = 0;
  mutable FloatTrouble trouble_;
};

/// What to say of a body that takes no longer than the sampler's floor.
inline std::string_view removal_advice(const Sampler& sampler, std::int64_t calls) {
  if (sampler.has_setup() || calls == 1) {
    return "is too short to be timed one call at a time, or the compiler removed it; give it more work per "
           "call, "
           "and return its result";
  }
  return "takes no longer than an empty one, so the compiler probably removed it; return its result, or pass "
         "that "
         "to do_not_optimize";
}

}  // namespace flopwatch::detail
