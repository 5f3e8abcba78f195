#pragma once

// The ways to get a sensor.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/device_kind.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/sensor.hpp"
#include "flopwatch/probes/energy/reading.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API Sensor device_sensor(DeviceKind kind, const std::string& backend,
                                   const std::string& pci_address,
                                   const std::optional<std::vector<int>>& cpus = {});

}  // namespace detail

/// That of the CPUs which this process may use. If there is none, its `reason` says why.
[[nodiscard]] FLOPWATCH_API Sensor find_sensor();

/// That of a backend's device.
template <class Backend, class = typename Backend::Event>
[[nodiscard]] Sensor find_sensor(const Backend& device) {
  const auto info = device.info();
  return detail::device_sensor(info.kind, info.backend, info.pci_address);
}

/// `read` is called on other threads, one at a time, and may throw.
[[nodiscard]] FLOPWATCH_API Sensor make_sensor(std::function<SensorReading()> read,
                                               SensorOptions options = {});

/// The same for a function that gives watts.
[[nodiscard]] FLOPWATCH_API Sensor make_sensor(std::function<double()> watts, SensorOptions options = {});

/// The shell runs `line` for each reading, and it must print watts. It is tried at once, and throws Error if
/// that fails.
[[nodiscard]] FLOPWATCH_API Sensor command_sensor(const std::string& line);

/// Reads nothing. Its figures are marked as assumed.
[[nodiscard]] FLOPWATCH_API Sensor assumed_sensor(double watts);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/probes/energy/sensors_impl.hpp"
#endif
