#pragma once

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
#include "flopwatch/probes/energy/sensors.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/system/affinity.hpp"

namespace flopwatch {

namespace detail {

inline SensorSpec device_spec(DeviceKind kind, const std::string& backend, const std::string& pci_address,
                              const std::vector<int>& cpus) {
  if (!Sysfs().available()) return no_sensor("the device's sensor is unavailable, since this is not Linux");
  switch (kind) {
    case DeviceKind::cpu: return Rapl(Sysfs(), cpus).spec();
    case DeviceKind::nvidia_gpu: return nvml_spec(nvml::Library::installed(), pci_address);
    case DeviceKind::amd_gpu: return amdgpu_spec(Sysfs(), pci_address);
    case DeviceKind::other: break;
  }
  return no_sensor(concat("no sensor is known for the backend ", in_quotes(backend)));
}

FLOPWATCH_API Sensor device_sensor(DeviceKind kind, const std::string& backend,
                                   const std::string& pci_address,
                                   const std::optional<std::vector<int>>& cpus) {
  SensorSpec spec = device_spec(kind, backend, pci_address, cpus ? *cpus : affinity_cpu_numbers());
  if (!spec.reason.empty())
    spec.reason += ". Or use --power-command, --assume-watts, or a sensor of your own";
  return sensor_from(std::move(spec));
}

}  // namespace detail

FLOPWATCH_API Sensor find_sensor() { return detail::device_sensor(DeviceKind::cpu, "host", ""); }

FLOPWATCH_API Sensor make_sensor(std::function<SensorReading()> read, SensorOptions options) {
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

FLOPWATCH_API Sensor make_sensor(std::function<double()> watts, SensorOptions options) {
  if (!watts) detail::bad_input("the sensor has no function to read it");
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of what std::function owns.
  return make_sensor([watts = std::move(watts)] { return SensorReading{{}, watts()}; }, std::move(options));
}

FLOPWATCH_API Sensor command_sensor(const std::string& line) {
  return detail::sensor_from(detail::command_spec(line));
}

FLOPWATCH_API Sensor assumed_sensor(double watts) {
  detail::require_between("the assumed power", watts, 0.001, 1e9, " W");
  return detail::sensor_from({{"assumed"}, {}, {}, watts});
}

}  // namespace flopwatch
