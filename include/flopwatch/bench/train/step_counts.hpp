#pragma once

// The counts of a step, as a result has them.

#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/bench/gpu_cost.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/bench/train/describe_options.hpp"
#include "flopwatch/models/model.hpp"

namespace flopwatch::detail {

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

}  // namespace flopwatch::detail
