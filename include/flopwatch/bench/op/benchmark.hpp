#pragma once

#include "flopwatch/bench/op/op_bench.hpp"

namespace flopwatch {

/// Picks the backend's fastest kernel for `op` that passes its check, then times it on dense random data.
/// If none passes, the result has failed and holds no timing.
[[nodiscard]] inline Result benchmark(const AnyBackend& device, const Op& op,
                                      const BenchmarkOptions& options = {}) {
  detail::validate_options(options.measure);
  detail::require_support(device, op);
  detail::OpBench bench(device, op, options);
  return bench.time(bench.choose(false));
}

template <FloatElement T, OpDescription D>
[[nodiscard]] Result benchmark(const AnyBackend& device, const D& description,
                               const BenchmarkOptions& options = {}) {
  return benchmark(device, Op(description, dtype_of<T>), options);
}

}  // namespace flopwatch
