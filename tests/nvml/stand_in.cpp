// A library in place of NVML, with a different kind of GPU at each address. Its prototypes are flopwatch's,
// which prototypes.cpp holds against NVIDIA's header.

#include <array>
#include <chrono>
#include <string_view>

#include "flopwatch/system/nvml.hpp"

namespace {

namespace nvml = flopwatch::detail::nvml;

constexpr int not_found = 6;
constexpr int lost = 15;

struct Gpu {
  std::string_view address;
  unsigned milliwatts;
  bool counts;
  bool instant;
  int power_status;
  int readings_left;  ///< Until it falls off the bus. Negative for never.
};

Gpu& gpu_of(void* device) { return *static_cast<Gpu*>(device); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, google-runtime-int, misc-use-internal-linkage): NVML's own
extern "C" {

int nvmlInit_v2() { return nvml::success; }

const char* nvmlErrorString(int status) {
  if (status == nvml::no_permission) return "Insufficient Permissions";
  return status == lost ? "GPU is lost" : "Not Found";
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
  static std::array<Gpu, 5> gpus{{{"0000:01:00.0", 300'000, true, true, nvml::success, -1},
                                  {"0000:02:00.0", 150'000, true, false, nvml::success, -1},
                                  {"0000:03:00.0", 220'000, false, false, nvml::success, -1},
                                  {"0000:04:00.0", 0, false, false, nvml::no_permission, -1},
                                  {"0000:05:00.0", 300'000, true, true, nvml::success, 2}}};
  for (Gpu& gpu : gpus) {
    if (gpu.address != address) continue;
    *device = &gpu;
    return nvml::success;
  }
  return not_found;
}

int nvmlDeviceGetTotalEnergyConsumption(void* device, unsigned long long* millijoules) {
  Gpu& gpu = gpu_of(device);
  if (!gpu.counts) return nvml::not_supported;
  if (gpu.readings_left == 0) return lost;
  if (gpu.readings_left > 0) --gpu.readings_left;
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  *millijoules = (1ULL << 40U) + static_cast<unsigned long long>(now.count() * gpu.milliwatts);
  return nvml::success;
}

int nvmlDeviceGetPowerUsage(void* device, unsigned* milliwatts) {
  *milliwatts = gpu_of(device).milliwatts;
  return gpu_of(device).power_status;
}

int nvmlDeviceGetEnforcedPowerLimit(void* /*device*/, unsigned* milliwatts) {
  *milliwatts = 350'000;
  return nvml::success;
}

int nvmlDeviceGetClockInfo(void* /*device*/, int clock, unsigned* megahertz) {
  *megahertz = clock == nvml::multiprocessor_clock ? 1980 : 2619;
  return clock == nvml::multiprocessor_clock || clock == nvml::memory_clock ? nvml::success : not_found;
}

int nvmlDeviceGetMaxClockInfo(void* /*device*/, int clock, unsigned* megahertz) {
  *megahertz = 3105;
  return clock == nvml::multiprocessor_clock ? nvml::success : not_found;
}

int nvmlDeviceGetTemperature(void* /*device*/, int sensor, unsigned* celsius) {
  *celsius = 67;
  return sensor == nvml::die_temperature ? nvml::success : not_found;
}

// The call succeeds even where its field does not.
int nvmlDeviceGetFieldValues(void* device, int /*count*/, nvml::Field* field) {
  const bool known = gpu_of(device).instant && field->id == nvml::instant_power_field;
  field->status = known ? nvml::success : nvml::not_supported;
  field->type = nvml::unsigned_type;
  field->value = gpu_of(device).milliwatts + 40'000;
  return nvml::success;
}
}
// NOLINTEND(readability-identifier-naming, google-runtime-int, misc-use-internal-linkage)

// It compiles only if each has the type that flopwatch calls it by.
[[maybe_unused]] constexpr nvml::Functions all{nvmlInit_v2,
                                               nvmlErrorString,
                                               nvmlDeviceGetHandleByPciBusId_v2,
                                               nvmlDeviceGetTotalEnergyConsumption,
                                               nvmlDeviceGetPowerUsage,
                                               nvmlDeviceGetEnforcedPowerLimit,
                                               nvmlDeviceGetClockInfo,
                                               nvmlDeviceGetMaxClockInfo,
                                               nvmlDeviceGetTemperature,
                                               nvmlDeviceGetFieldValues};
