#pragma once

// Gives a timed result its energy. The sensor is read only after the timing, while the same work goes on.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "flopwatch/core/sensor.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/probes/energy/recording.hpp"

namespace flopwatch::detail {

/// The work of a result that its watts are spread over.
struct TimedSpan {
  double seconds = 0;
  double calls = 0;
  std::optional<double> items{};
};

/// Laps may overlap and leave gaps, and the device draws power all along, so theirs is the wall time.
inline TimedSpan timed_span(const Result& result) {
  const Timing& timing = result.seconds;
  TimedSpan span;
  if (result.laps) {
    span = {result.loop_seconds.value_or(0), static_cast<double>(*result.laps)};
    if (result.items_per_second) span.items = *result.items_per_second * span.seconds;
  } else {
    span.calls = static_cast<double>(timing.samples.size()) * static_cast<double>(timing.calls_per_sample);
    span.seconds = timing.mean.value_or(0) * span.calls;
    if (result.items_per_second) span.items = *result.items_per_second * timing.median * span.calls;
  }
  return span;
}

class SensorGauge final : public Gauge {
 public:
  explicit SensorGauge(SensorSpec spec) : spec_(std::move(spec)), idle_(idle_of(spec_.identity)) {}

  [[nodiscard]] const SensorSpec& spec() const { return spec_; }
  [[nodiscard]] const std::string& reason() const override { return spec_.reason; }

  std::optional<double> idle_watts(const std::atomic<bool>* stop) override {
    const std::lock_guard<std::mutex> lock(idle_->mutex);
    if (idle_->tried || !spec_.read) return idle_->watts;
    const Recording recording(spec_, std::max(spec_.options.lag_seconds, 0.2));
    while (!recording.is_complete(spec_.options.window_seconds / 2)) {
      if (is_raised(stop)) return std::nullopt;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    idle_->tried = true;
    try {
      idle_->watts = recording.trace().power().watts;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the window under load will give the reason
    }
    return idle_->watts;
  }

  void add_energy(Result& result, const MoreWork& work, std::optional<double> window_seconds,
                  const std::atomic<bool>* stop) override {
    if (!needs_reading(result)) return;
    const Recording recording(spec_, spec_.options.lag_seconds);
    std::int64_t calls = 0;
    const double began = recording.now();
    while (!is_raised(stop) && !recording.is_complete(window_seconds.value_or(spec_.options.window_seconds)))
      calls += work();
    const double each = (recording.now() - began) / static_cast<double>(std::max<std::int64_t>(calls, 1));
    if (is_raised(stop)) {
      result.energy_reason = energy_interrupted;
      return;
    }
    settle(result, recording.trace());
    if (result.energy) add_pace_warning(result, each);
  }

  /// If not, the result has by then been given the assumed energy, or a reason.
  bool needs_reading(Result& result) const {
    result.energy.reset();
    result.energy_reason = spec_.reason;
    if (!spec_.reason.empty()) return false;
    const TimedSpan span = timed_span(result);
    if (!(span.seconds > 0) || !(span.calls > 0)) {
      result.energy_reason = "no time was measured";
    } else if (spec_.assumed_watts) {
      Energy energy;
      energy.assumed = true;
      energy.watts = *spec_.assumed_watts;
      spread(result, std::move(energy));
    }
    return !result.energy && result.energy_reason.empty();
  }

  void settle(Result& result, const PowerTrace& trace) const {
    try {
      spread(result, trace.power());
    } catch (const Error& error) {
      result.energy_reason =
          concat("the sensor ", in_quotes(spec_.options.source), " failed: ", error.what());
    }
  }

 private:
  struct Idle {
    std::mutex mutex;
    bool tried = false;
    std::optional<double> watts;
  };

  /// A device stays hot and fast for a while after work, so only the first reading in a process is of idling.
  static std::shared_ptr<Idle> idle_of(const std::string& identity) {
    if (identity.empty()) return std::make_shared<Idle>();
    static std::mutex mutex;
    static std::map<std::string, std::shared_ptr<Idle>> known;
    const std::lock_guard<std::mutex> lock(mutex);
    return known.emplace(identity, std::make_shared<Idle>()).first->second;
  }

  void spread(Result& result, Energy energy) const {
    const TimedSpan span = timed_span(result);
    const double joules = energy.watts * span.seconds;
    energy.source = spec_.options.source;
    energy.scope = spec_.options.scope;
    energy.joules = joules / span.calls;
    energy.watt_hours = joules / 3600;
    if (span.items > 0) {
      energy.joules_per_item = joules / span.items.value_or(1);
      energy.items_per_joule = span.items.value_or(1) / joules;
    }
    const std::lock_guard<std::mutex> lock(idle_->mutex);
    energy.idle_watts = idle_->watts;
    result.energy = std::move(energy);
  }

  static void add_pace_warning(Result& result, double seconds_each) {
    const TimedSpan span = timed_span(result);
    const double timed = span.seconds / span.calls;
    if (seconds_each < 1.3 * timed && timed < 1.3 * seconds_each) return;
    add_warning(result.warnings, WarningCode::energy_rate,
                {"while the power was read, a call or step took ", format_seconds(seconds_each),
                 " with all around it, against ", format_seconds(timed),
                 " when timed; the watts may not be those of the timed work"});
  }

  SensorSpec spec_;
  std::shared_ptr<Idle> idle_;
};

inline Sensor sensor_of(std::shared_ptr<Gauge> gauge) {
  return Sensor([gauge = std::move(gauge)]() -> Gauge& { return *gauge; });
}

inline Sensor sensor_from(SensorSpec spec) {
  return sensor_of(std::make_shared<SensorGauge>(std::move(spec)));
}

}  // namespace flopwatch::detail
