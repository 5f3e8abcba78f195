#pragma once

// The power sensors of NVIDIA's and AMD's GPUs, found by PCI address.

#include <optional>
#include <string>

#include "flopwatch/core/error.hpp"
#include "flopwatch/probes/energy/reading.hpp"
#include "flopwatch/system/nvml.hpp"
#include "flopwatch/system/sysfs.hpp"

namespace flopwatch::detail {

struct NvmlReader {
  const nvml::Library* library;
  void* device;
  bool counts;   ///< It has an energy counter, as GPUs since Volta do.
  bool instant;  ///< It tells the power of the moment.

  SensorReading operator()(bool conditions) const {
    SensorReading reading;
    if (conditions) {
      reading.power_cap_watts = library->limit_watts(device);
      reading.clock_hertz = library->hertz(device, nvml::multiprocessor_clock);
      reading.memory_clock_hertz = library->hertz(device, nvml::memory_clock);
      reading.celsius = library->celsius(device);
    }
    if (instant) reading.watts = library->instant_watts(device);
    if (!counts && reading.watts) return reading;
    const nvml::Answer answer = counts ? library->joules(device) : library->mean_watts(device);
    if (!answer.value) cannot_run(library->text_of(answer.status));
    if (counts) {
      reading.counters.push_back({*answer.value});
    } else {
      reading.watts = answer.value;
    }
    return reading;
  }
};

/// `library` must outlive the sensor.
inline SensorSpec nvml_spec(const nvml::Library& library, const std::string& pci_address) {
  if (!library.trouble().empty()) {
    return no_sensor(library.trouble() +
                     "; it comes with NVIDIA's driver, and a container needs the 'utility' capability");
  }
  void* device = nullptr;
  if (const int status = library.find(pci_address, device); status != nvml::success)
    return no_sensor(concat("NVML does not give the GPU at ", pci_address, ": ", library.text_of(status)));
  const NvmlReader reader{&library, device, library.joules(device).value.has_value(),
                          library.instant_watts(device).has_value()};
  const bool prompt = reader.counts || reader.instant;
  if (const nvml::Answer answer = library.mean_watts(device); !prompt && !answer.value) {
    return no_sensor(concat("NVML does not tell this GPU's power: ", library.text_of(answer.status),
                            answer.status == nvml::no_permission ? "; run as root" : ""));
  }
  return {{"nvml", "the GPU's board", 0.01, 2, prompt ? 0.2 : 1.2}, reader, {}, {}, "nvml " + pci_address};
}

/// Its energy counter is left alone, since that freezes or runs backwards on some cards.
inline SensorSpec amdgpu_spec(const Sysfs& sysfs, const std::string& pci_address) {
  const std::string folder = sysfs.pci_sensors(pci_address);
  if (folder.empty()) {
    return no_sensor(concat("the GPU at ", pci_address, " has no hwmon folder under ",
                            sysfs.shown("bus/pci/devices"),
                            "; in a container, mount the host's /sys and name it in FLOPWATCH_SYSFS"));
  }
  // Some drivers list the average and then refuse to read it.
  const std::string average = folder + "/power1_average";
  const std::string input = folder + "/power1_input";
  const bool averaged = sysfs.amount(average) || (sysfs.open_error(input) && !sysfs.open_error(average));
  const std::string file = averaged ? average : input;
  if (sysfs.open_error(file)) return no_sensor(sysfs.complaint(file));
  const auto read = [sysfs, folder, file](bool conditions) {
    SensorReading reading;
    if (conditions) {
      reading.power_cap_watts = sysfs.known_amount(folder + "/power1_cap", 1e-6);
      reading.clock_hertz = sysfs.known_amount(folder + "/freq1_input");
      reading.memory_clock_hertz = sysfs.known_amount(folder + "/freq2_input");
      reading.celsius = sysfs.known_amount(folder + "/temp1_input", 1e-3);
      // An MI300 has no sensor at the edge, but only that of the hottest spot.
      if (!reading.celsius) reading.celsius = sysfs.known_amount(folder + "/temp2_input", 1e-3);
    }
    reading.watts = sysfs.amount(file, 1e-6);
    if (!reading.watts) cannot_run(sysfs.complaint(file));
    return reading;
  };
  return {{"amdgpu", "the GPU, and on an APU the CPU too", 0.02, 2, averaged ? 1 : 0.2},
          read,
          {},
          {},
          concat(sysfs.root(), '/', file)};
}

}  // namespace flopwatch::detail
