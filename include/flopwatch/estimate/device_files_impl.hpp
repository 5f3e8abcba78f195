#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/estimate/device_csv.hpp"
#include "flopwatch/estimate/device_files.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/harness/roof_share.hpp"
#include "flopwatch/io/destination.hpp"
#include "flopwatch/io/result_reader.hpp"
#include "flopwatch/io/text_file.hpp"

namespace flopwatch {

namespace detail {

/// A disturbance can only lower a measured roof, so the highest counts.
inline void raise_roof(std::optional<double>& roof, std::optional<double> measured, double factor) {
  const double rate = factor * measured.value_or(0);
  if (is_finite(rate) && rate > roof.value_or(0)) roof = rate;
}

inline void add_compute_roof(DeviceSpec& device, std::string_view type, std::optional<double> rate,
                             double factor) {
  if (type == "f32") raise_roof(device.f32_flops_per_second, rate, factor);
  if (type == "tf32") raise_roof(device.tf32_flops_per_second, rate, factor);
  if (type == "f16") raise_roof(device.f16_flops_per_second, rate, factor);
  if (type == "bf16") raise_roof(device.bf16_flops_per_second, rate, factor);
  if (type == "int8") raise_roof(device.int8_ops_per_second, rate, factor);
}

/// The type whose roof is over a result. Taking a kernel that multiplies in f32 for the roof of f16 would
/// give a bound that is far too low.
inline std::string roof_type(const Result& result) {
  if (!result.arithmetic.empty()) return result.arithmetic;
  return result.emulated ? "f32" : result.dtype;
}

/// Only a file of 0.1 has such a share. Later ones withhold it.
inline bool passes_roof(const Roofline& line) { return line.fraction > highest_share && !line.in_cache; }

/// A roof that the result has passed is raised to what the result reached.
inline void add_roofs(DeviceSpec& device, const Result& result, const Roofline& line) {
  const auto factor = [&](Bound roof) { return passes_roof(line) && line.bound == roof ? line.fraction : 1; };
  raise_roof(device.bytes_per_second, line.memory_bytes_per_second, factor(Bound::memory));
  raise_roof(device.read_bytes_per_second, line.memory_read_bytes_per_second, factor(Bound::memory));
  if (!line.memory_bytes_per_second && !line.in_cache)
    raise_roof(device.bytes_per_second, line.bytes_per_second, factor(Bound::memory));
  // A generation's own compute roof is a mean over several types.
  const std::vector<ComputeRoof> roofs =
      result.generation ? result.generation->compute_roofs
                        : std::vector<ComputeRoof>{{roof_type(result), line.flops_per_second.value_or(0)}};
  for (const ComputeRoof& roof : roofs) {
    add_compute_roof(device, roof.dtype, roof.flops_per_second, factor(Bound::compute));
    if (result.emulated && roof.dtype == "f32")
      add_compute_roof(device, result.dtype, roof.flops_per_second, factor(Bound::compute));
  }
}

inline void add_doubts(DeviceSpec& device, const Result& result) {
  const auto add = [&](std::string_view cause) {
    const std::string text = concat(cause, ", so the bound may be too low; measure again on an idle machine");
    if (std::ranges::count(device.warnings, text) == 0)
      device.warnings.add(WarningCode::doubtful_roofs, text);
  };
  if (result.roofline ? passes_roof(*result.roofline) : !result.roofline_reason.empty())
    add("one of its results passed its measured roof");
  if (result.warnings.has(WarningCode::busy_machine)) add("it was measured while other programs ran");
}

/// Without rates.
inline DeviceSpec measured_device(const Machine& machine, const Result& result) {
  const bool on_gpu = result.clock == "device" || result.backend == "cuda" || result.backend == "hip";
  const auto positive = [](std::optional<std::int64_t> bytes) { return bytes > 0 ? bytes : std::nullopt; };
  std::string name = result.device.empty() ? machine.cpu : result.device;
  // No commas, which separate the names in a list.
  name += concat(name.empty() ? "(measured" : " (measured", result.label.empty() ? "" : "; ", result.label);
  if (result.threads) name += concat("; ", *result.threads, *result.threads == 1 ? " thread" : " threads");
  DeviceSpec device{.name = name + ')',
                    .architecture = on_gpu ? "" : "cpu",
                    .memory_bytes = positive(on_gpu || result.device_memory_bytes ? result.device_memory_bytes
                                                                                  : machine.memory_bytes),
                    .cache_bytes = positive(result.device_cache_bytes),
                    .threads = result.threads,
                    .measured = true};
  // That is the largest level. A CPU's other levels can hold other data, and at most as much again.
  if (device.cache_bytes && !on_gpu)
    device.cache_bytes = 2 * std::min(*device.cache_bytes, largest_index / 2);
  return device;
}

}  // namespace detail

FLOPWATCH_API std::vector<DeviceSpec> devices_of(const ResultFile& file) {
  std::vector<DeviceSpec> devices;
  std::map<std::string, std::size_t> places;
  for (const Result& result : file.results) {
    if (!result.roofline || result.upper_bound || result.parallel) continue;
    DeviceSpec device = detail::measured_device(file.machine, result);
    const auto [place, is_new] = places.emplace(device.name, devices.size());
    if (is_new) devices.push_back(std::move(device));
    detail::add_roofs(devices[place->second], result, *result.roofline);
  }
  for (const Result& result : file.results) {
    if (result.upper_bound || result.parallel || (!result.roofline && result.roofline_reason.empty()))
      continue;
    const auto place = places.find(detail::measured_device(file.machine, result).name);
    if (place != places.end()) detail::add_doubts(devices[place->second], result);
  }
  if (devices.empty()) {
    detail::bad_input(
        "it has no result with a measured roofline; write one with `flopwatch matmul 1024x1024x1024 --json "
        "FILE`");
  }
  return devices;
}

FLOPWATCH_API std::vector<DeviceSpec> parse_devices(std::string_view text) {
  if (detail::trimmed(text).starts_with('{')) return devices_of(parse_results(text));
  return detail::DeviceCsvReader(text).devices();
}

FLOPWATCH_API std::vector<DeviceSpec> read_devices(const std::filesystem::path& path) {
  const std::string text =
      detail::read_text_file(path, path.extension() == ".json" ? 1'000'000'000 : 100'000'000);
  std::vector<DeviceSpec> devices = detail::in_context(
      [&] { return "cannot read " + detail::quoted_path(path); }, [&] { return parse_devices(text); });
  for (DeviceSpec& device : devices) device.source = path.filename().string();
  return devices;
}

}  // namespace flopwatch
