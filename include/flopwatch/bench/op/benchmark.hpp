#pragma once

#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/backend_for.hpp"

namespace flopwatch {

/// Picks the backend's fastest kernel for `op` that passes its check, then times it on dense random data.
/// If none passes, the result has failed and holds no timing.
[[nodiscard]] FLOPWATCH_API Result benchmark(const AnyBackend& device, const Op& op,
                                             const BenchmarkOptions& options = {});

template <FloatElement T, OpDescription D>
[[nodiscard]] Result benchmark(const detail::BackendFor<D>& device, const D& description,
                               const BenchmarkOptions& options = {}) {
  return benchmark(device, Op(description, dtype_of<T>), options);
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/op/benchmark_impl.hpp"
#endif
