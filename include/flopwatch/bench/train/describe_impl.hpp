#pragma once

#include "flopwatch/bench/train/describe.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/train/step_counts.hpp"

namespace flopwatch {

FLOPWATCH_API Result describe(const Network& network, Mode mode, DType dtype,
                              const DescribeOptions& options) {
  const Index batch = options.batch.value_or(detail::usual_batch(network, mode));
  const detail::Lowered lowered =
      detail::lower_step(network, dtype, mode, batch, {}, [](const Op&) { return true; });
  Result result = detail::count_step(network, lowered.program, batch);
  result.profile = detail::profile_rows(lowered.program);
  detail::set_gpu_cost(result, lowered.program);
  result.peak_memory_bytes = detail::estimate_footprint(lowered.program, detail::any_device(false)).peak();
  detail::set_header(result, detail::workload_name(network, mode), name_of(dtype), {});
  return result;
}

}  // namespace flopwatch
