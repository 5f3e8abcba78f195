#pragma once

// Tells a fault of the device from an error that leaves it usable, and says which work caused it.

#include <functional>
#include <string_view>

#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::detail {

/// Waits for the device, and throws device_fault if it has faulted. Any other error is left to the caller's.
inline void require_no_fault(const AnyBackend& device) {
  try {
    device.synchronize();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device_fault) throw;
  }
}

/// Runs `body`. A library reports a faulted device as an error of its own, so after any error the device is
/// asked, and its fault is thrown in place of that error.
inline void revealing_faults(const AnyBackend& device, const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::device_fault) require_no_fault(device);
    throw;
  }
}

/// Runs `body`, which launches only `work`, and waits for it. A fault's message then names that work.
inline void blaming_faults_on(const AnyBackend& device, std::string_view work,
                              const std::function<void()>& body) {
  try {
    revealing_faults(device, body);
    device.synchronize();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::device_fault) throw;
    throw_error(error.kind(), {"the device faulted in ", work, ": ", error.what()});
  }
}

inline void blaming_faults_on(const AnyBackend& device, const Kernel& kernel, const Op& op,
                              const std::function<void()>& body) {
  blaming_faults_on(device, concat("the kernel ", in_quotes(kernel.name), " of ", op.text()), body);
}

}  // namespace flopwatch::detail
