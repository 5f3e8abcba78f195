#pragma once

#include "flopwatch/bench/op/benchmark.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/device/backend_for.hpp"

namespace flopwatch {

FLOPWATCH_API Result benchmark(const AnyBackend& device, const Op& op, const BenchmarkOptions& options) {
  detail::validate_options(options.measure);
  detail::require_support(device, op);
  detail::OpBench bench(device, op, options);
  detail::Choice choice = bench.choose(false);
  return bench.time(choice);
}

}  // namespace flopwatch
