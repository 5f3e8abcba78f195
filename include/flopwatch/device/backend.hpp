#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/device_kind.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/ops/op_list.hpp"

namespace flopwatch {

struct DeviceInfo {
  std::string backend{};
  std::string device{};
  std::optional<int> threads{};
  std::string threading{};
  std::string clock{};                             ///< "wall" or "device".
  std::map<std::string, std::string> libraries{};  ///< Name to version.
  Warnings warnings{};                             ///< What every result from this device should carry.
  Settings settings{};
  std::optional<Index> cache_bytes{};  ///< Of the last level, over all of the device that may be used.

  // For a GPU:
  std::string architecture{};  ///< "sm_90", "gfx906"
  std::optional<Index> memory_bytes{};
  /// From its attributes, at its top clock, by "f32", "tf32", "f16" and "bf16". What is unsure is left out.
  std::map<std::string, double> peak_flops_per_second{};
  std::optional<double> peak_bytes_per_second{};
  double settle_seconds =
      0;           ///< How long its clock takes to settle under load, which a model's warm-up lasts.
  int number = 0;  ///< Among the backend's devices.
  std::vector<DType> emulated{};  ///< The types that it stores, and computes in f32 for lack of instructions.
  std::string pci_address{};      ///< "0000:01:00.0", by which its power sensor is found.
  DeviceKind kind = DeviceKind::other;
};

/// Owns device memory. The address is for the backend's own calls and kernels: the host may not read it.
using DeviceMemory = std::unique_ptr<void, std::function<void(void*)>>;

/// A device and an in-order queue on it. One thread uses an instance at a time.
template <class B>
concept Backend = requires(B& backend, const B& view, const Op& op, Index bytes, void* target,
                           const void* source, std::uint8_t byte, typename B::Event& event) {
  { view.info() } -> std::convertible_to<DeviceInfo>;
  // What can still be allocated, if that is known.
  { view.free_bytes() } -> std::convertible_to<std::optional<Index>>;
  // Aligned to at least 64 bytes, with any contents. Throws cannot_run if there is no room.
  { backend.allocate(bytes) } -> std::same_as<DeviceMemory>;
  // Enqueued. When upload returns, the host's copy may be reused.
  backend.fill(target, byte, bytes);
  backend.upload(target, source, bytes);
  // These two wait for all work before them.
  backend.download(target, source, bytes);
  backend.synchronize();
  // record enqueues a time stamp, and seconds_between waits for the second one.
  { backend.make_event() } -> std::same_as<typename B::Event>;
  backend.record(event);
  { backend.seconds_between(event, event) } -> std::convertible_to<double>;
  // supports is quick, and covers fused forms. kernels may be slow; the caller checks, times and picks.
  { view.supports(op) } -> std::convertible_to<bool>;
  { backend.kernels(op) } -> std::same_as<Kernels>;
};

namespace detail {

/// Whether the device has a clock of its own, and runs its work from a queue.
inline bool is_queued(const DeviceInfo& device) { return device.clock == "device"; }

/// Whether the device's memory is the host's.
inline bool is_on_host(const DeviceInfo& device) { return device.kind == DeviceKind::cpu; }

// The members that a backend may also have. Those about its clock are in harness/stopwatch.hpp.

/// The result keeps the device current while it lives.
template <class B>
concept MakesCurrent = requires(B& backend) {
  { backend.make_current() } -> std::convertible_to<std::shared_ptr<void>>;
};

/// It enqueues a copy within the device.
template <class B>
concept Copies = requires(B& backend, void* target, const void* source, Index bytes) {
  backend.copy(target, source, bytes);
};

/// The result enqueues again all that `work` enqueued.
template <class B>
concept Captures = requires(B& backend, const std::function<void()>& work) {
  { backend.capture(work) } -> std::convertible_to<std::function<void()>>;
};

/// It lists the kernels that `work` would enqueue, and runs none.
template <class B>
concept Inspects = requires(B& backend, const std::function<void()>& work) {
  { backend.inspect(work) } -> std::convertible_to<std::optional<std::vector<GpuKernel>>>;
};

/// It can leave out the kernels of ops that are not on a list.
template <class B>
concept TakesOpList = requires(B& backend, const Op& op) {
  backend.template supports<OpList<>>(op);
  backend.template kernels<OpList<>>(op);
};

}  // namespace detail
}  // namespace flopwatch
