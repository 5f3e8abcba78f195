#pragma once

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/backends/reference/eigen_view.hpp"
#include "flopwatch/device/provider.hpp"
#include "flopwatch/device/tensor.hpp"
#include "flopwatch/ops/parse.hpp"

namespace flopwatch {

namespace detail::reference {
class Provider;
}  // namespace detail::reference

/// Plain code on one thread, with Eigen's matrix product: the fallback where there is no other backend. It
/// runs every floating-point type, and any op that has a `reference` member. Its kernels allocate as they
/// run.
class Reference : public detail::WithProvider<detail::HostDevice, detail::reference::Provider> {
 public:
  FLOPWATCH_API Reference();

  [[nodiscard]] const DeviceInfo& info() const { return info_; }

 private:
  DeviceInfo info_;
};

static_assert(Backend<Reference>);

}  // namespace flopwatch

#ifdef FLOPWATCH_COMPILED
FLOPWATCH_HOLDERS_OF(Reference, extern);
#else
#include "flopwatch/backends/reference/reference_impl.hpp"
#endif
