#pragma once

#include <utility>

#include "flopwatch/check/options.hpp"
#include "flopwatch/check/user_kernel.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/backend_for.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API void require_oracle(const Op& op);

FLOPWATCH_API Check verify_kernel(const AnyBackend& device, const Op& op, const Kernel& kernel,
                                  const CheckOptions& options, const Storages& storages = {});

FLOPWATCH_API Check verify_on_host(const Op& op, const FittedKernel& fitted, const CheckOptions& options);

}  // namespace detail

/// Checks `kernel` against float64. It gets each operand on the device, in the op's order, and is called
/// several times. A wrong count or type of parameters throws.
template <FloatElement T, OpDescription D, KernelLike K>
[[nodiscard]] Check verify(const detail::BackendWith<detail::OpList<detail::Digest>>& device,
                           const D& description, K kernel, const CheckOptions& options = {}) {
  const Op op(description, dtype_of<T>);
  const detail::FittedKernel fitted = UserKernel(std::move(kernel)).fit(op);
  return detail::verify_kernel(device, op, fitted.kernel, options, fitted.storages);
}

/// The same, in host memory.
template <FloatElement T, OpDescription D, KernelLike K>
[[nodiscard]] Check verify(const D& description, K kernel, const CheckOptions& options = {}) {
  const Op op(description, dtype_of<T>);
  const detail::FittedKernel fitted = UserKernel(std::move(kernel)).fit(op);
  return detail::verify_on_host(op, fitted, options);
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/check/verify_impl.hpp"
#endif
