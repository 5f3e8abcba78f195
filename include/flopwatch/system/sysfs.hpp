#pragma once

// The tree in which the kernel shows its sensors.

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "flopwatch/system/files.hpp"
#include "flopwatch/system/process.hpp"

namespace flopwatch::detail {

/// Paths are given from its root: "class/powercap".
class Sysfs {
 public:
  Sysfs() : Sysfs(environment_variable("FLOPWATCH_SYSFS").value_or("")) {}
  explicit Sysfs(std::string root) : root_(root.empty() ? "/sys" : std::move(root)) {}

  [[nodiscard]] const std::string& root() const { return root_; }

  /// Off Linux, only a tree that was named is.
  [[nodiscard]] bool available() const { return !is_unavailable(root_); }

  /// For a message. Results keep those, and hold no path of the user's.
  [[nodiscard]] std::string shown(std::string_view path) const {
    return concat(root_ == "/sys" ? "/sys/" : "$FLOPWATCH_SYSFS/", path);
  }

  /// The first line. Empty if the file cannot be read.
  [[nodiscard]] std::string line(std::string_view path) const {
    const std::string text = read_system_file(concat(root_, '/', path));
    return text.substr(0, text.find_first_of("\r\n"));
  }

  /// The whole number that the file holds, times `scale`.
  [[nodiscard]] std::optional<double> amount(std::string_view path, double scale = 1) const {
    const std::optional<std::int64_t> count = leading_count(line(path));
    return count ? std::optional(scale * static_cast<double>(*count)) : std::nullopt;
  }

  /// Drivers write 0 for what they do not know.
  [[nodiscard]] std::optional<double> known_amount(std::string_view path, double scale = 1) const {
    const std::optional<double> value = amount(path, scale);
    return value > 0 ? value : std::nullopt;
  }

  /// Why the file cannot be opened, if it cannot.
  [[nodiscard]] std::error_code open_error(std::string_view path) const {
    std::FILE* const file = std::fopen(concat(root_, '/', path).c_str(), "rb");
    if (file == nullptr) return {errno, std::generic_category()};
    static_cast<void>(std::fclose(file));
    return {};
  }

  /// Why `amount` gives nothing.
  [[nodiscard]] std::string complaint(std::string_view path) const {
    const std::error_code error = open_error(path);
    return concat(shown(path), error ? " cannot be read: " + error.message() : " holds no number");
  }

  /// The paths of those entries of `folder` whose names start with `prefix`, in order.
  [[nodiscard]] std::vector<std::string> entries(std::string_view folder, std::string_view prefix) const {
    std::vector<std::string> paths;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(concat(root_, '/', folder), error), end;
         !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().filename().string();
      if (name.compare(0, prefix.size(), prefix) == 0) paths.push_back(concat(folder, '/', name));
    }
    std::sort(paths.begin(), paths.end());
    return paths;
  }

  /// The folder of a PCI device's sensors. Empty if it has none.
  [[nodiscard]] std::string pci_sensors(std::string address) const {
    for (char& digit : address) {
      if (digit >= 'A' && digit <= 'F') digit = static_cast<char>(digit - 'A' + 'a');
    }
    const std::vector<std::string> folders = entries(concat("bus/pci/devices/", address, "/hwmon"), "hwmon");
    return folders.empty() ? "" : folders.front();
  }

 private:
  std::string root_;
};

}  // namespace flopwatch::detail
