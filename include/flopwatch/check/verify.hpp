#pragma once

#include <utility>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/user_kernel.hpp"

namespace flopwatch {

namespace detail {

inline void require_oracle(const Op& op) {
  if (!has_oracle(op)) bad_input(op.text(), " cannot be checked: give the op a `reference` member");
}

inline Check verify_kernel(const AnyBackend& device, const Op& op, const Kernel& kernel,
                           const CheckOptions& options, const Storages& storages = {}) {
  require_oracle(op);
  admit_check(device, op, options);
  OpBuffers buffers(device, op);
  return check_kernel(buffers, kernel, options, storages);
}

}  // namespace detail

/// Checks `kernel` against float64. It gets each operand on the device, in the op's order, and is called
/// several times. A wrong count or type of parameters throws.
template <FloatElement T, OpDescription D, KernelLike K>
[[nodiscard]] Check verify(const AnyBackend& device, const D& description, K kernel,
                           const CheckOptions& options = {}) {
  const Op op(description, dtype_of<T>);
  const detail::FittedKernel fitted = UserKernel(std::move(kernel)).fit(op);
  return detail::verify_kernel(device, op, fitted.kernel, options, fitted.storages);
}

/// The same, in host memory.
template <FloatElement T, OpDescription D, KernelLike K>
[[nodiscard]] Check verify(const D& description, K kernel, const CheckOptions& options = {}) {
  return verify<T>(Host{}, description, std::move(kernel), options);
}

}  // namespace flopwatch
