#pragma once

// The devices that some names and files stand for.

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "flopwatch/core/text.hpp"
#include "flopwatch/estimate/device_csv.hpp"
#include "flopwatch/estimate/device_files.hpp"
#include "flopwatch/io/csv.hpp"

namespace flopwatch::detail {

/// Devices with distinct names, since a name is part of a result's id.
class DeviceList {
 public:
  /// A second device of a name, from another file, gets that file's name added to its own.
  void add_file(const std::filesystem::path& path) {
    std::error_code ignored;
    if (!files_.insert(std::filesystem::absolute(path, ignored).lexically_normal()).second) return;
    for (DeviceSpec& device : read_devices(path)) {
      const std::string name = device.name;
      for (int copy = 1; !add(device); ++copy)
        device.name = concat(name, " in ", device.source, copy > 1 ? concat(" (", copy, ')') : "");
    }
  }

  /// False, and it is left out, if its name is taken.
  bool add(const DeviceSpec& device) {
    if (!keys_.insert(name_key(device.name)).second) return false;
    devices_.push_back(device);
    return true;
  }

  [[nodiscard]] const std::vector<DeviceSpec>& devices() const { return devices_; }

 private:
  std::vector<DeviceSpec> devices_;
  std::set<std::string> keys_;
  std::set<std::filesystem::path> files_;
};

[[noreturn]] inline void refuse_device(std::string_view name, const std::vector<DeviceSpec>& devices) {
  constexpr std::size_t most_listed = 25;
  const std::string key = device_key(name);
  std::vector<std::string> like;
  std::vector<std::string> all;
  for (const DeviceSpec& device : devices) {
    const std::string other = device_key(device.name);
    if (!key.empty() && (other.find(key) != std::string::npos || key.starts_with(other)) &&
        like.size() < most_listed)
      like.push_back(in_quotes(device.name));
    if (all.size() < most_listed) all.push_back(in_quotes(device.name));
  }
  bad_input("there is no device or file ", in_quotes(name),
            like.empty() ? concat("; describe it in a CSV file, or use one of ", join(all, ", "),
                                  devices.size() > most_listed ? ", ..." : "")
                         : concat("; did you mean ", join(like, " or "), '?'));
}

inline bool names_file(const std::string& text) {
  std::error_code ignored;
  const std::string extension = name_key(std::filesystem::path(text).extension().string());
  return std::filesystem::exists(text, ignored) || is_among(extension, "csv tsv json");
}

/// Each of `wanted` is a name, or a file that stands for all its devices. A name is looked up in `files`,
/// and then among the built-in devices. With nothing wanted, it gives all of those.
inline std::vector<DeviceSpec> choose_devices(const std::vector<std::string>& wanted,
                                              const std::vector<std::string>& files) {
  DeviceList offered;
  for (const std::string& file : files) offered.add_file(file);
  const std::vector<DeviceSpec> own = offered.devices();
  for (const DeviceSpec& device : known_devices()) {
    if (!find_device(device.name, own)) offered.add(device);
  }
  if (wanted.empty()) return offered.devices();
  DeviceList chosen;
  for (const std::string& text : wanted) {
    const std::string name(trimmed(text));
    if (std::optional<DeviceSpec> device = find_device(name, offered.devices())) {
      const auto is_it = [&](const DeviceSpec& other) {
        return other.source == device->source && other.name == device->name;
      };
      if (std::ranges::any_of(chosen.devices(), is_it) || chosen.add(*device)) continue;
      device->name += " in " + device->source;
      chosen.add(*device);
    } else if (names_file(name)) {
      chosen.add_file(name);
    } else if (!find_device(name, chosen.devices())) {
      refuse_device(name, offered.devices());
    }
  }
  return chosen.devices();
}

}  // namespace flopwatch::detail
