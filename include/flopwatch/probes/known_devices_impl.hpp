#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/probes/known_devices.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API std::vector<DeviceSpec> known_devices() {
  const auto known = [](double value, double unit) {
    return value > 0 ? std::optional(value * unit) : std::nullopt;
  };
  std::vector<DeviceSpec> devices;
  devices.reserve(detail::data_sheets.size());
  for (const detail::DataSheet& sheet : detail::data_sheets) {
    devices.push_back(
        {.name = std::string(sheet.name),
         .architecture = std::string(sheet.architecture),
         .f32_flops_per_second = known(sheet.f32_tflops, 1e12),
         .tf32_flops_per_second = known(sheet.tf32_tflops, 1e12),
         .f16_flops_per_second = known(sheet.f16_tflops, 1e12),
         .bytes_per_second = known(sheet.gb_per_second, 1e9),
         .memory_bytes = sheet.memory_gib > 0 ? std::optional(sheet.memory_gib << 30) : std::nullopt,
         .watts = known(sheet.watts, 1),
         .source = "data sheet",
         .bf16_flops_per_second = known(sheet.bf16_tflops, 1e12)});
  }
  return devices;
}

FLOPWATCH_API std::optional<DeviceSpec> find_device(std::string_view name,
                                                    const std::vector<DeviceSpec>& devices) {
  for (const auto key_of : {detail::name_key, detail::device_key}) {
    const std::string key = key_of(name);
    for (const DeviceSpec& device : devices) {
      if (!key.empty() && key_of(device.name) == key) return device;
    }
  }
  return std::nullopt;
}

}  // namespace flopwatch
