#pragma once

// The sensor that a run's options ask for.

#include <vector>

#include "flopwatch/device/backend.hpp"
#include "flopwatch/probes/energy/gauge.hpp"
#include "flopwatch/probes/energy/sensors.hpp"
#include "flopwatch/system/affinity.hpp"

namespace flopwatch::detail {

/// `usual`: this kind of run measures energy unasked.
inline Sensor chosen_sensor(const EnergyOptions& options, const DeviceInfo& device, bool usual,
                            const std::vector<int>& cpus = affinity_cpu_numbers()) {
  const bool given = SensorParts(options.sensor).gauge != nullptr;
  if (!options.enabled.value_or(usual || given || options.window_seconds)) return {};
  Sensor sensor = options.sensor;
  if (!given) sensor = device_sensor(device.kind, device.backend, device.pci_address, cpus);
  if (options.window_seconds) sensor = sensor.with_window(*options.window_seconds);
  return sensor;
}

/// The least that reading it adds to a run.
inline double reading_seconds(const Sensor& sensor) {
  const SensorParts parts(sensor);
  const auto* const gauge = static_cast<const SensorGauge*>(parts.gauge);
  if (gauge == nullptr || !gauge->spec().read) return 0;
  return gauge->spec().options.lag_seconds +
         parts.window_seconds.value_or(gauge->spec().options.window_seconds);
}

}  // namespace flopwatch::detail
