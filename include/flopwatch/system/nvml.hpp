#pragma once

// NVIDIA's management library comes with the driver, and its header does not always come with the toolkit. So
// it is loaded at run time. tests/nvml/prototypes.cpp holds these declarations against that header.

#include <optional>
#include <string>

#if __has_include(<dlfcn.h>)
#include <dlfcn.h>
#endif

#include "flopwatch/core/text.hpp"

namespace flopwatch::detail::nvml {

// NOLINTBEGIN(google-runtime-int): the library's own types

inline constexpr int success = 0;
inline constexpr int not_supported = 3;
inline constexpr int no_permission = 4;
inline constexpr int function_not_found = 13;
inline constexpr int multiprocessor_clock = 1;
inline constexpr int memory_clock = 2;
inline constexpr int die_temperature = 0;
inline constexpr unsigned instant_power_field = 186;
inline constexpr int unsigned_type = 1;

struct Field {
  unsigned id = 0;
  unsigned scope = 0;
  long long timestamp = 0;
  long long latency = 0;
  int type = 0;
  int status = 0;
  alignas(8) unsigned value = 0;  ///< The start of a union of 8 bytes.
  unsigned rest = 0;
};

struct Functions {
  int (*start)() = nullptr;
  const char* (*error_text)(int) = nullptr;
  int (*find)(const char*, void**) = nullptr;
  int (*millijoules)(void*, unsigned long long*) = nullptr;
  int (*milliwatts)(void*, unsigned*) = nullptr;
  int (*limit_milliwatts)(void*, unsigned*) = nullptr;
  int (*megahertz)(void*, int, unsigned*) = nullptr;
  int (*most_megahertz)(void*, int, unsigned*) = nullptr;
  int (*celsius)(void*, int, unsigned*) = nullptr;
  int (*fields)(void*, int, Field*) = nullptr;
};

/// Calls `visit(member, name)` for each function.
template <class Visit>
void for_each_function(Functions& functions, const Visit& visit) {
  visit(functions.start, "nvmlInit_v2");
  visit(functions.error_text, "nvmlErrorString");
  visit(functions.find, "nvmlDeviceGetHandleByPciBusId_v2");
  visit(functions.millijoules, "nvmlDeviceGetTotalEnergyConsumption");
  visit(functions.milliwatts, "nvmlDeviceGetPowerUsage");
  visit(functions.limit_milliwatts, "nvmlDeviceGetEnforcedPowerLimit");
  visit(functions.megahertz, "nvmlDeviceGetClockInfo");
  visit(functions.most_megahertz, "nvmlDeviceGetMaxClockInfo");
  visit(functions.celsius, "nvmlDeviceGetTemperature");
  visit(functions.fields, "nvmlDeviceGetFieldValues");
}

/// A figure in SI units, or the status that says why there is none.
struct Answer {
  int status = success;
  std::optional<double> value{};
};

class Library {
 public:
  explicit Library([[maybe_unused]] const char* file) {
#if __has_include(<dlfcn.h>)
    if (void* const library = ::dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
      for_each_function(functions_, [&](auto*& function, const char* name) {
        function = reinterpret_cast<decltype(+function)>(::dlsym(library, name));
      });
    }
#endif
    if (functions_.start == nullptr || functions_.find == nullptr) {
      trouble_ = concat(file, " cannot be loaded");
    } else if (const int status = functions_.start(); status != success) {
      trouble_ = "NVML does not start: " + text_of(status);
    }
  }

  /// The driver's, which stays loaded.
  static const Library& installed() {
    static const Library library("libnvidia-ml.so.1");
    return library;
  }

  /// Empty if it has started.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

  [[nodiscard]] std::string text_of(int status) const {
    const char* const text = functions_.error_text != nullptr ? functions_.error_text(status) : nullptr;
    return text != nullptr ? text : concat("error ", status);
  }

  /// Its devices are numbered otherwise than CUDA's, so they are found by their address. Gives the status.
  [[nodiscard]] int find(const std::string& pci_address, void*& device) const {
    return trouble_.empty() ? functions_.find(pci_address.c_str(), &device) : function_not_found;
  }

  [[nodiscard]] Answer joules(void* device) const {
    return ask<unsigned long long>(1e-3, functions_.millijoules, device);
  }
  /// On most GPUs since Ampere, the mean of the last second.
  [[nodiscard]] Answer mean_watts(void* device) const {
    return ask<unsigned>(1e-3, functions_.milliwatts, device);
  }
  [[nodiscard]] std::optional<double> instant_watts(void* device) const {
    Field field{instant_power_field};
    const bool known = functions_.fields != nullptr && functions_.fields(device, 1, &field) == success &&
                       field.status == success && field.type == unsigned_type;
    return known ? std::optional(1e-3 * field.value) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> limit_watts(void* device) const {
    return above_zero(ask<unsigned>(1e-3, functions_.limit_milliwatts, device));
  }
  [[nodiscard]] std::optional<double> hertz(void* device, int clock) const {
    return above_zero(ask<unsigned>(1e6, functions_.megahertz, device, clock));
  }
  [[nodiscard]] std::optional<double> celsius(void* device) const {
    return above_zero(ask<unsigned>(1, functions_.celsius, device, die_temperature));
  }

  [[nodiscard]] std::optional<double> clock_hertz(const std::string& pci_address) const {
    void* device = nullptr;
    return find(pci_address, device) == success ? hertz(device, multiprocessor_clock) : std::nullopt;
  }

  [[nodiscard]] std::optional<double> clock_limit_hertz(const std::string& pci_address) const {
    void* device = nullptr;
    if (find(pci_address, device) != success) return std::nullopt;
    return above_zero(ask<unsigned>(1e6, functions_.most_megahertz, device, multiprocessor_clock));
  }

 private:
  template <class Value, class Function, class... Arguments>
  static Answer ask(double scale, Function function, Arguments... arguments) {
    Value value = 0;
    const int status = function != nullptr ? function(arguments..., &value) : function_not_found;
    return status == success ? Answer{status, scale * static_cast<double>(value)} : Answer{status};
  }

  static std::optional<double> above_zero(const Answer& answer) {
    return answer.value > 0 ? answer.value : std::nullopt;
  }

  Functions functions_;
  std::string trouble_;
};

// NOLINTEND(google-runtime-int)

}  // namespace flopwatch::detail::nvml
