#pragma once

// Devices for an estimate, from the roofs in a result file or from a user's CSV file.

#include <filesystem>
#include <string_view>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/io/result_file.hpp"
#include "flopwatch/probes/known_devices.hpp"

namespace flopwatch {

/// One for each device, thread count and label that has measured roofs. Throws Error if there is none.
[[nodiscard]] FLOPWATCH_API std::vector<DeviceSpec> devices_of(const ResultFile& file);

/// `text` is a result file, or a CSV file with a row for each device.
[[nodiscard]] FLOPWATCH_API std::vector<DeviceSpec> parse_devices(std::string_view text);

/// The same from a file in UTF-8 or UTF-16.
[[nodiscard]] FLOPWATCH_API std::vector<DeviceSpec> read_devices(const std::filesystem::path& path);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/estimate/device_files_impl.hpp"
#endif
