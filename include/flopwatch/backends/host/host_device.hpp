#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <optional>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/backend.hpp"

namespace flopwatch::detail {

/// What the CPU backends share: host memory, and a queue that runs each piece of work at once.
// NOLINTBEGIN(readability-convert-member-functions-to-static): the Backend concept asks an instance
class HostDevice {
 public:
  using Event = std::chrono::steady_clock::time_point;

  [[nodiscard]] FLOPWATCH_API std::optional<Index> free_bytes() const;

  [[nodiscard]] FLOPWATCH_API DeviceMemory allocate(Index bytes);

  void fill(void* target, std::uint8_t byte, Index bytes) { std::memset(target, byte, to_size(bytes)); }
  void upload(void* target, const void* source, Index bytes) { std::memcpy(target, source, to_size(bytes)); }
  void download(void* target, const void* source, Index bytes) {
    std::memcpy(target, source, to_size(bytes));
  }
  void copy(void* target, const void* source, Index bytes) { std::memcpy(target, source, to_size(bytes)); }
  void synchronize() {}

  [[nodiscard]] Event make_event() { return {}; }
  void record(Event& event) { event = std::chrono::steady_clock::now(); }
  [[nodiscard]] double seconds_between(const Event& first, const Event& second) {
    return std::chrono::duration<double>(second - first).count();
  }

  [[nodiscard]] bool supports(const Op& op) const { return registry_.supports(op); }
  [[nodiscard]] Kernels kernels(const Op& op) const { return registry_.kernels(op); }

  /// Where a program adds kernels: for an op of its own, or further candidates for one of ours.
  [[nodiscard]] KernelRegistry& registry() { return registry_; }

 protected:
  template <std::invocable Provide>
  [[nodiscard]] Kernels kernels_after(const Provide& provide, const Op& op) const {
    return registry_.kernels(op, provide());
  }

 private:
  KernelRegistry registry_;
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace flopwatch::detail

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/backends/host/host_device_impl.hpp"
#endif
