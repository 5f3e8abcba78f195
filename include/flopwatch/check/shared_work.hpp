#pragma once

// The check's own passes over large operands, on the threads that the backend's kernels use anyway.

#include <exception>
#include <functional>
#include <vector>

#include "flopwatch/device/backend.hpp"
#include "flopwatch/kernels/cpu/threads.hpp"

namespace flopwatch::detail {

/// How many threads may prepare and check a kernel's runs. OpenMP's would take CPUs from a kernel of the
/// user's that has threads of its own.
inline int checking_threads(const DeviceInfo& device, bool from_user) {
  return !from_user && is_on_host(device) ? device.threads.value_or(1) : 1;
}

/// Calls `body` for each part, in any order. If any throw, it throws what one of them did.
inline void share_work(int threads, Index parts, const std::function<void(Index)>& body) {
  std::vector<std::exception_ptr> errors(to_size(threads));
  parallel_for(threads, parts, [&](Index part, Index thread) {
    try {
      if (!errors[to_size(thread)]) body(part);
    } catch (...) {
      errors[to_size(thread)] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace flopwatch::detail
