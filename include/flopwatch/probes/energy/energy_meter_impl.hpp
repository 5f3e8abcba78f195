#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "flopwatch/harness/options.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/probes/energy/energy_meter.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/probes/energy/gauge.hpp"

namespace flopwatch {

FLOPWATCH_API EnergyMeter::EnergyMeter(Sensor sensor)
    : sensor_(std::move(sensor)),
      gauge_(static_cast<const detail::SensorGauge*>(detail::SensorParts(sensor_).gauge)) {
  if (gauge_ == nullptr) detail::bad_input("an EnergyMeter needs a sensor, such as find_sensor() gives");
  if (gauge_->spec().read)
    recording_ = std::make_shared<detail::Recording>(gauge_->spec(), gauge_->spec().options.lag_seconds);
}

FLOPWATCH_API Result EnergyMeter::result(std::string_view name, const Work& work) const {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  detail::validate_work(work);
  Result result;
  detail::set_name(result, name);
  result.seconds = detail::summarize({seconds});
  detail::set_rates(result, work);
  add_to(result);
  return result;
}

FLOPWATCH_API void EnergyMeter::add_to(Result& result) const {
  if (!gauge_->needs_reading(result) || !recording_) return;
  const SensorOptions& options = gauge_->spec().options;
  const double window = detail::SensorParts(sensor_).window_seconds.value_or(options.window_seconds);
  const detail::PowerTrace trace = recording_->trace();
  if (trace.is_void() || trace.spans(window)) {
    gauge_->settle(result, trace);
  } else {
    result.energy_reason =
        detail::concat("the sensor needs over ", detail::format_seconds(options.lag_seconds + window),
                       " and three readings, and the work lasted ", detail::format_seconds(recording_->now()),
                       "; run it for longer, or give the sensor to `measure`, which repeats it");
  }
}

}  // namespace flopwatch
