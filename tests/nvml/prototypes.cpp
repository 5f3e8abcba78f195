// Compiles only if flopwatch's declarations of NVML agree with NVIDIA's header. It is never run.

#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "flopwatch/system/nvml.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // The temperature's function, since CUDA 13.

namespace {

namespace ours = flopwatch::detail::nvml;

/// The type that stands for one of the header's in our declarations, and is passed alike.
template <class T>
struct Plain {
  static_assert(!std::is_enum_v<T> || sizeof(T) == sizeof(int));
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
struct Plain<T*> {
  using Type = std::conditional_t<std::is_same_v<T*, nvmlDevice_t>, void, typename Plain<T>::Type>*;
};
template <>
struct Plain<nvmlDevice_st> {
  using Type = void;
};
template <>
struct Plain<nvmlFieldValue_t> {
  using Type = ours::Field;
};

template <class Ours, class Return, class... Arguments>
constexpr bool agree(Ours ours::Functions::* /*ours*/, Return (* /*theirs*/)(Arguments...)) {
  return std::is_same_v<Ours, typename Plain<Return>::Type (*)(typename Plain<Arguments>::Type...)>;
}

static_assert(agree(&ours::Functions::start, nvmlInit_v2));
static_assert(agree(&ours::Functions::error_text, nvmlErrorString));
static_assert(agree(&ours::Functions::find, nvmlDeviceGetHandleByPciBusId_v2));
static_assert(agree(&ours::Functions::millijoules, nvmlDeviceGetTotalEnergyConsumption));
static_assert(agree(&ours::Functions::milliwatts, nvmlDeviceGetPowerUsage));
static_assert(agree(&ours::Functions::limit_milliwatts, nvmlDeviceGetEnforcedPowerLimit));
static_assert(agree(&ours::Functions::megahertz, nvmlDeviceGetClockInfo));
static_assert(agree(&ours::Functions::most_megahertz, nvmlDeviceGetMaxClockInfo));
static_assert(agree(&ours::Functions::celsius, nvmlDeviceGetTemperature));
static_assert(agree(&ours::Functions::fields, nvmlDeviceGetFieldValues));
static_assert(!agree(&ours::Functions::milliwatts, nvmlDeviceGetTotalEnergyConsumption));
static_assert(sizeof(ours::Functions) == 10 * sizeof(void*), "a function was added; check it here");

static_assert(ours::success == NVML_SUCCESS);
static_assert(ours::not_supported == NVML_ERROR_NOT_SUPPORTED);
static_assert(ours::no_permission == NVML_ERROR_NO_PERMISSION);
static_assert(ours::function_not_found == NVML_ERROR_FUNCTION_NOT_FOUND);
static_assert(ours::multiprocessor_clock == NVML_CLOCK_SM);
static_assert(ours::memory_clock == NVML_CLOCK_MEM);
static_assert(ours::die_temperature == NVML_TEMPERATURE_GPU);
static_assert(ours::instant_power_field == NVML_FI_DEV_POWER_INSTANT);
static_assert(ours::unsigned_type == NVML_VALUE_TYPE_UNSIGNED_INT);

static_assert(sizeof(ours::Field) == sizeof(nvmlFieldValue_t));
static_assert(offsetof(ours::Field, id) == offsetof(nvmlFieldValue_t, fieldId));
static_assert(offsetof(ours::Field, scope) == offsetof(nvmlFieldValue_t, scopeId));
static_assert(offsetof(ours::Field, type) == offsetof(nvmlFieldValue_t, valueType));
static_assert(offsetof(ours::Field, status) == offsetof(nvmlFieldValue_t, nvmlReturn));
static_assert(offsetof(ours::Field, value) == offsetof(nvmlFieldValue_t, value.uiVal));

}  // namespace
