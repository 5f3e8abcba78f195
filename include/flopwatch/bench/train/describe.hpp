#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/bench/gpu_cost.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/models/model.hpp"

namespace flopwatch {

namespace detail {

inline Index usual_batch(const Network& network, Mode mode) {
  return mode == Mode::training ? network.options().default_batch : 1;
}

/// What is known of a step before it runs.
inline Result count_step(const Network& network, const Program& program, Index batch) {
  Result result;
  Index flops = 0;
  Index bytes = 0;
  for (const ProfileRow& row : profile_rows(program)) {
    flops = sum({flops, row.flops.value_or(0)});
    bytes = sum({bytes, row.bytes});
  }
  if (flops > 0) result.flops = static_cast<double>(flops);
  result.bytes = static_cast<double>(bytes);
  result.batch = batch;
  result.item_unit = network.options().item_unit;
  result.parameters = network.parameter_count();
  result.settings = network.options().settings;
  return result;
}

}  // namespace detail

struct DescribeOptions {
  std::optional<Index> batch{};  ///< Unset: the network's default for training, and 1 for inference.
};

/// Counts one step without running it: parameters, FLOPs, bytes, the memory for its tensors, and each kernel,
/// as a backend with every fused form would run it.
[[nodiscard]] inline Result describe(const Network& network, Mode mode = Mode::inference,
                                     DType dtype = DType::f32, const DescribeOptions& options = {}) {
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
