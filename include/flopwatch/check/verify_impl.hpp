#pragma once

#include <utility>

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/user_kernel.hpp"
#include "flopwatch/check/verify.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

FLOPWATCH_API void require_oracle(const Op& op) {
  if (!has_oracle(op)) bad_input(op.text(), " cannot be checked: give the op a `reference` member");
}

FLOPWATCH_API Check verify_kernel(const AnyBackend& device, const Op& op, const Kernel& kernel,
                                  const CheckOptions& options, const Storages& storages) {
  require_oracle(op);
  admit_check(device, op, options);
  OpBuffers buffers(device, op);
  return check_kernel(buffers, kernel, options, storages);
}

FLOPWATCH_API Check verify_on_host(const Op& op, const FittedKernel& fitted, const CheckOptions& options) {
  /// Host memory, without the roofs that `Host` has.
  struct HostMemory : HostDevice {
    [[nodiscard]] static DeviceInfo info() { return {.clock = "wall"}; }
  };
  return verify_kernel(HostMemory(), op, fitted.kernel, options, fitted.storages);
}

}  // namespace flopwatch::detail
