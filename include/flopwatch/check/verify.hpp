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

/// A kernel that says it works in place is checked so.
inline CheckOptions check_options(const Op& op, const UserKernel& kernel, CheckOptions options) {
  options.in_place = options.in_place || (kernel.traits().in_place && is_product(op));
  return options;
}

FLOPWATCH_API Check verify_on_host(const Op& op, const FittedKernel& fitted, const CheckOptions& options);

}  // namespace detail

/// Checks `kernel` against float64. It gets each operand on the device, in the op's order, and is called
/// several times. A wrong count or type of parameters throws.
template <FloatElement T, OpDescription D, KernelLike K>
[[nodiscard]] Check verify(const detail::BackendWith<detail::OpList<detail::Digest>>& device,
                           const D& description, K kernel, const CheckOptions& options = {}) {
  const Op op(description, dtype_of<T>);
  const UserKernel wrapped(std::move(kernel));
  const detail::FittedKernel fitted = wrapped.fit(op);
  return detail::verify_kernel(device, op, fitted.kernel, detail::check_options(op, wrapped, options),
                               fitted.storages);
}

/// The same, in host memory.
template <FloatElement T, OpDescription D, KernelLike K>
[[nodiscard]] Check verify(const D& description, K kernel, const CheckOptions& options = {}) {
  const Op op(description, dtype_of<T>);
  const UserKernel wrapped(std::move(kernel));
  const detail::FittedKernel fitted = wrapped.fit(op);
  return detail::verify_on_host(op, fitted, detail::check_options(op, wrapped, options));
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/check/verify_impl.hpp"
#endif
