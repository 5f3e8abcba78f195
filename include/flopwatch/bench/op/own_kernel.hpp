#pragma once

// Benchmarks of the user's kernels: one against the vendor's, or several against each other.

#include <utility>
#include <vector>

#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/bench/op/tuning.hpp"
#include "flopwatch/check/user_kernel.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/backend_for.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API Result benchmark_own(const AnyBackend& device, const Op& given, const UserKernel& kernel,
                                   const BenchmarkOptions& options);

FLOPWATCH_API Tuning tune_own(const AnyBackend& device, const Op& given,
                              const std::vector<UserKernel>& kernels, const BenchmarkOptions& options);

}  // namespace detail

/// Checks a kernel of yours, times it, and compares it in turn with the vendor's, in `versus`. If it fails
/// its check or throws, or the vendor has no right kernel to compare with, the result has failed.
template <FloatElement T, OpDescription D, KernelLike K>
[[nodiscard]] Result benchmark(const detail::BackendFor<D>& device, const D& description, K kernel,
                               const BenchmarkOptions& options = {}) {
  return detail::benchmark_own(device, Op(description, dtype_of<T>), UserKernel(std::move(kernel)), options);
}

/// Checks each candidate, ranks those that are right, and benchmarks the winner as above.
template <FloatElement T, OpDescription D>
[[nodiscard]] Tuning tune(const detail::BackendFor<D>& device, const D& description,
                          const std::vector<UserKernel>& candidates, const BenchmarkOptions& options = {}) {
  return detail::tune_own(device, Op(description, dtype_of<T>), candidates, options);
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/op/own_kernel_impl.hpp"
#endif
