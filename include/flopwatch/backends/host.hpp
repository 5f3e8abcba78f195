#pragma once

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/device/backend.hpp"
#include "flopwatch/device/tensor.hpp"
#include "flopwatch/kernels/cpu/roofs/kernels.hpp"

namespace flopwatch {

struct HostOptions {
  int threads = 1;  ///< How many your own code runs on. The roofs are measured on as many.
};

/// The CPU, for your own code: memory, a clock and roofs, but no kernels. It needs only the standard library.
class Host : public detail::HostDevice {
 public:
  Host() : Host(HostOptions{}) {}

  explicit Host(const HostOptions& options)
      : info_{.backend = "host",
              .device = detail::cpu_name(),
              .threads = options.threads,
              .clock = "wall",
              .cache_bytes = detail::last_cache_bytes()} {
    detail::require_between("the thread count", options.threads, 1, 1024);
    detail::add_crowding_warning(info_, detail::usable_cpus());
    detail::add_roof_probes(registry(), options.threads);
  }

  [[nodiscard]] const DeviceInfo& info() const { return info_; }

 private:
  DeviceInfo info_;
};

static_assert(Backend<Host>);

}  // namespace flopwatch
