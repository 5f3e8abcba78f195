#pragma once

// The energy counters of Intel's and AMD's CPUs.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "flopwatch/core/error.hpp"
#include "flopwatch/probes/energy/reading.hpp"
#include "flopwatch/system/sysfs.hpp"

namespace flopwatch::detail {

class Rapl {
 public:
  /// Takes the packages that `cpus` are in, with their memory. A package holds its `core` and `uncore` zones
  /// already, and `psys` and the mmio zones repeat it.
  Rapl(Sysfs sysfs, const std::vector<int>& cpus) : sysfs_(std::move(sysfs)) {
    std::set<std::int64_t> packages;
    for (const int cpu : cpus) {
      const std::string folder = concat("devices/system/cpu/cpu", cpu);
      if (const auto package = leading_count(sysfs_.line(folder + "/topology/physical_package_id")))
        packages.insert(*package);
      clock_files_.push_back(folder + "/cpufreq/scaling_cur_freq");
    }
    add_packages(packages);
    for (const std::string& folder : sysfs_.entries("class/hwmon", "hwmon")) {
      if (has_field({"coretemp", "k10temp", "zenpower"}, sysfs_.line(folder + "/name")))
        temperature_files_.push_back(folder + "/temp1_input");
    }
  }

  [[nodiscard]] SensorSpec spec() const {
    if (zones_.empty()) {
      return no_sensor(concat("there is no RAPL package in ", sysfs_.shown("class/powercap"),
                              ", as is usual in a virtual machine; in a container, mount the host's /sys and "
                              "name it in FLOPWATCH_SYSFS"));
    }
    std::vector<std::string> names;
    for (const Zone& zone : zones_) {
      const std::string file = zone.folder + "/energy_uj";
      if (sysfs_.open_error(file) == std::errc::permission_denied) {
        return no_sensor(concat("only root may read ", sysfs_.shown(file), "; allow it with `sudo chmod a+r ",
                                sysfs_.shown("class/powercap/intel-rapl:*/energy_uj"), '`'));
      }
      if (sysfs_.open_error(file)) return no_sensor(sysfs_.complaint(file));
      names.push_back(zone.name);
    }
    const std::string scope = join(names, ", ");
    return {{"rapl", scope, 0.01},
            [rapl = *this](bool conditions) { return rapl.read(conditions); },
            {},
            {},
            concat(sysfs_.root(), ' ', scope)};
  }

 private:
  struct Zone {
    std::string folder;
    std::string name;
    std::optional<double> range;
    bool is_package;
  };

  /// AMD and Hygon have one counter for a package, which some kernels before Linux 6.12 list again for each
  /// die. Intel's dies have a counter each. The numbers are the kernel's X86_VENDOR_AMD and X86_VENDOR_HYGON.
  [[nodiscard]] bool dies_share_counter() const {
    const std::string alias = sysfs_.line("devices/system/cpu/modalias");
    return alias.find(",ven0002") != std::string::npos || alias.find(",ven0009") != std::string::npos;
  }

  /// All packages, if `wanted` is empty.
  void add_packages(const std::set<std::int64_t>& wanted) {
    const bool one_zone = dies_share_counter();
    std::set<std::int64_t> added;
    for (const std::string& zone : sysfs_.entries("class/powercap", "intel-rapl:")) {
      const std::string name = sysfs_.line(zone + "/name");  // "package-0" or "package-0-die-3"
      constexpr std::string_view prefix = "package-";
      if (name.compare(0, prefix.size(), prefix) != 0) continue;
      const std::int64_t package = leading_count(name.substr(prefix.size())).value_or(-1);
      if (!wanted.empty() && wanted.count(package) == 0) continue;
      if (!one_zone) {
        add_package(zone, name);
      } else if (added.insert(package).second) {
        add_package(zone, name.substr(0, name.find("-die-")));
      }
    }
  }

  void add_package(const std::string& folder, const std::string& name) {
    zones_.push_back({folder, name, sysfs_.known_amount(folder + "/max_energy_range_uj", 1e-6), true});
    // Its parts are listed both within it and beside it.
    const std::string prefix = folder.substr(folder.rfind('/') + 1) + ':';
    std::vector<std::string> parts = sysfs_.entries(folder, prefix);
    if (parts.empty()) parts = sysfs_.entries("class/powercap", prefix);
    for (const std::string& part : parts) {
      // Some CPUs list the zone and never count in it.
      if (sysfs_.line(part + "/name") == "dram" && sysfs_.amount(part + "/energy_uj") != 0)
        zones_.push_back({part, "dram", sysfs_.known_amount(part + "/max_energy_range_uj", 1e-6), false});
    }
  }

  /// The counters come last, so that they are fresh when the reading gets its time.
  [[nodiscard]] SensorReading read(bool conditions) const {
    SensorReading reading;
    if (conditions) {
      reading.power_cap_watts = cap_watts();
      reading.clock_hertz = highest(clock_files_, 1e3);
      reading.celsius = highest(temperature_files_, 1e-3);
    }
    for (const Zone& zone : zones_) {
      const std::string file = zone.folder + "/energy_uj";
      const std::optional<double> joules = sysfs_.amount(file, 1e-6);
      if (!joules) cannot_run(sysfs_.complaint(file));
      reading.counters.push_back({*joules, zone.range});
    }
    return reading;
  }

  /// The sum of the packages' long-term limits, if each has one in force.
  [[nodiscard]] std::optional<double> cap_watts() const {
    double total = 0;
    for (const Zone& zone : zones_) {
      if (!zone.is_package) continue;
      const auto limit = sysfs_.known_amount(zone.folder + "/constraint_0_power_limit_uw", 1e-6);
      if (!limit || sysfs_.line(zone.folder + "/enabled") == "0") return std::nullopt;
      total += *limit;
    }
    return total;
  }

  [[nodiscard]] std::optional<double> highest(const std::vector<std::string>& files, double scale) const {
    std::optional<double> most;
    for (const std::string& file : files) most = std::max(most, sysfs_.known_amount(file, scale));
    return most;
  }

  Sysfs sysfs_;
  std::vector<Zone> zones_;
  std::vector<std::string> clock_files_;
  std::vector<std::string> temperature_files_;
};

}  // namespace flopwatch::detail
