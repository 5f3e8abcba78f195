#pragma once

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/device/provider.hpp"
#include "flopwatch/device/tensor.hpp"

namespace flopwatch {

namespace detail {
class CpuRoofProvider;
}  // namespace detail

struct HostOptions {
  int threads = 1;  ///< How many your own code runs on. The roofs are measured on as many.
};

/// The CPU, for your own code: memory, a clock and roofs, but no kernels. It needs only the standard library.
class Host : public detail::WithProvider<detail::HostDevice, detail::CpuRoofProvider> {
 public:
  Host() : Host(HostOptions{}) {}
  FLOPWATCH_API explicit Host(const HostOptions& options);

  [[nodiscard]] const DeviceInfo& info() const { return info_; }

 private:
  DeviceInfo info_;
};

static_assert(Backend<Host>);

}  // namespace flopwatch

#ifdef FLOPWATCH_COMPILED
FLOPWATCH_HOLDERS_OF(Host, extern);
#else
#include "flopwatch/backends/host/host_impl.hpp"
#endif
