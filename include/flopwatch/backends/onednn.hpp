#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/device/provider.hpp"
#include "flopwatch/device/tensor.hpp"
#include "flopwatch/ops/parse.hpp"

namespace flopwatch {

namespace detail::onednn {
class Provider;
}  // namespace detail::onednn

namespace detail {
class WaitPolicy;
}  // namespace detail

struct OnednnOptions {
  /// Unset: the CPUs that the process may use, by its affinity and its cgroup's quota, or OMP_NUM_THREADS if
  /// less.
  std::optional<int> threads{};
  /// Leaves out our own matmul and convolution kernels, to measure oneDNN's alone.
  bool vendor_only = false;
};

/// The tuned CPU backend, for f32, f16 and bf16.
class Onednn : public detail::WithProvider<detail::HostDevice, detail::onednn::Provider> {
 public:
  static constexpr int max_threads = 1024;

  Onednn() : Onednn(OnednnOptions{}) {}
  FLOPWATCH_API explicit Onednn(const OnednnOptions& options);

  [[nodiscard]] const DeviceInfo& info() const { return info_; }

  /// On all threads, since this is also the first touch of new pages.
  FLOPWATCH_API void fill(void* target, std::uint8_t byte, Index bytes) const;

  /// Makes the threads sleep when they wait while other programs compete for the CPUs, and spin otherwise.
  /// The harness calls it between samples.
  FLOPWATCH_API void adapt_waits() const;

 private:
  DeviceInfo info_;
  std::shared_ptr<detail::WaitPolicy> waits_;
};

static_assert(Backend<Onednn>);

}  // namespace flopwatch

#ifdef FLOPWATCH_COMPILED
FLOPWATCH_HOLDERS_OF(Onednn, extern);
#else
#include "flopwatch/backends/onednn/onednn_impl.hpp"
#endif
