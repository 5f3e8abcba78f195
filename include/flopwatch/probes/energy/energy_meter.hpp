#pragma once

// The energy of work that cannot be run again.

#include <chrono>
#include <memory>
#include <string_view>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/sensor.hpp"
#include "flopwatch/harness/options.hpp"

namespace flopwatch {

namespace detail {
class Recording;
class SensorGauge;
}  // namespace detail

/// Reads a sensor on a thread of its own, for as long as it lives. Its members may be called from any thread.
class EnergyMeter {
 public:
  FLOPWATCH_API explicit EnergyMeter(Sensor sensor);

  /// All since the meter was made, as one call that did `work`. Wait for a GPU first.
  [[nodiscard]] FLOPWATCH_API Result result(std::string_view name, const Work& work = {}) const;

  /// Spreads the mean power so far over a result that was timed meanwhile, such as a Meter's.
  FLOPWATCH_API void add_to(Result& result) const;

 private:
  Sensor sensor_;
  const detail::SensorGauge* gauge_;
  std::shared_ptr<detail::Recording> recording_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/probes/energy/energy_meter_impl.hpp"
#endif
