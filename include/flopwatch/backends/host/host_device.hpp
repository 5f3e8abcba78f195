#pragma once

#include <chrono>
#include <cstdint>
#include <cstring>
#include <optional>

#include "flopwatch/device/backend.hpp"
#include "flopwatch/system/all.hpp"

namespace flopwatch::detail {

inline void add_crowding_warning(DeviceInfo& info, int cpus) {
  if (info.threads.value_or(1) <= cpus) return;
  info.warnings.push_back(concat(info.threads.value_or(1), " threads share ", cpus,
                                 " CPUs, which can be many times slower than one thread each"));
}

/// What the CPU backends share: host memory, and a queue that runs each piece of work at once.
// NOLINTBEGIN(readability-convert-member-functions-to-static): the Backend concept asks an instance
class HostDevice {
 public:
  using Event = std::chrono::steady_clock::time_point;

  [[nodiscard]] std::optional<Index> free_bytes() const { return free_memory_bytes(); }

  [[nodiscard]] DeviceMemory allocate(Index bytes) {
    const std::size_t size = to_size(bytes);
    void* const address = allocate_pages(size);
    if (address == nullptr) {
      cannot_run("the system refused ", format_bytes(bytes), " of memory; use smaller sizes");
    }
    return {address, [size](void* pages) { free_pages(pages, size); }};
  }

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
  [[nodiscard]] Kernels kernels(const Op& op) { return registry_.kernels(op); }

  /// Where a program adds kernels: for an op of its own, or further candidates for one of ours.
  [[nodiscard]] KernelRegistry& registry() { return registry_; }

 private:
  KernelRegistry registry_;
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace flopwatch::detail
