#pragma once

// The ways to get a sensor.

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/probes/energy/gauge.hpp"
#include "flopwatch/probes/energy/gpu_sensors.hpp"
#include "flopwatch/probes/energy/power_command.hpp"
#include "flopwatch/probes/energy/rapl.hpp"
#include "flopwatch/system/affinity.hpp"

namespace flopwatch {

namespace detail {

inline SensorSpec device_spec(const std::string& backend, const std::string& pci_address,
                              const std::vector<int>& cpus) {
  if (!Sysfs().available()) return no_sensor("the device's sensor is unavailable, since this is not Linux");
  if (has_field({"host", "onednn", "reference"}, backend)) return Rapl(Sysfs(), cpus).spec();
  if (backend == "cuda") return nvml_spec(nvml::Library::installed(), pci_address);
  if (backend == "hip") return amdgpu_spec(Sysfs(), pci_address);
  return no_sensor(concat("no sensor is known for the backend ", in_quotes(backend)));
}

inline Sensor device_sensor(const std::string& backend, const std::string& pci_address,
                            const std::vector<int>& cpus = affinity_cpu_numbers()) {
  SensorSpec spec = device_spec(backend, pci_address, cpus);
  if (!spec.reason.empty())
    spec.reason += ". Or use --power-command, --assume-watts, or a sensor of your own";
  return sensor_from(std::move(spec));
}

}  // namespace detail

/// That of the CPUs which this process may use. If there is none, its `reason` says why.
[[nodiscard]] inline Sensor find_sensor() { return detail::device_sensor("host", ""); }

/// That of a backend's device.
template <class Backend, class = typename Backend::Event>
[[nodiscard]] Sensor find_sensor(const Backend& device) {
  const auto info = device.info();
  return detail::device_sensor(info.backend, info.pci_address);
}

/// `read` is called on other threads, one at a time, and may throw.
[[nodiscard]] inline Sensor make_sensor(std::function<SensorReading()> read, SensorOptions options = {}) {
  if (!read) detail::bad_input("the sensor has no function to read it");
  detail::require_between("the sensor's period_seconds", options.period_seconds, 0.001, 86'400);
  detail::require_between("the sensor's window_seconds", options.window_seconds, 0.1, 86'400);
  detail::require_between("the sensor's lag_seconds", options.lag_seconds, 0, 86'400);
  // Each meter on the sensor reads it from a thread of its own.
  auto in_turn = [read = std::move(read), turn = std::make_shared<std::mutex>()](bool /*conditions*/) {
    const std::lock_guard<std::mutex> lock(*turn);
    return read();
  };
  return detail::sensor_from({std::move(options), std::move(in_turn)});
}

/// The same for a function that gives watts.
[[nodiscard]] inline Sensor make_sensor(std::function<double()> watts, SensorOptions options = {}) {
  if (!watts) detail::bad_input("the sensor has no function to read it");
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of what std::function owns.
  return make_sensor([watts = std::move(watts)] { return SensorReading{{}, watts()}; }, std::move(options));
}

/// The shell runs `line` for each reading, and it must print watts. It is tried at once, and throws Error if
/// that fails.
[[nodiscard]] inline Sensor command_sensor(const std::string& line) {
  return detail::sensor_from(detail::command_spec(line));
}

/// Reads nothing. Its figures are marked as assumed.
[[nodiscard]] inline Sensor assumed_sensor(double watts) {
  detail::require_between("the assumed power", watts, 0.001, 1e9, " W");
  return detail::sensor_from({{"assumed"}, {}, {}, watts});
}

}  // namespace flopwatch
