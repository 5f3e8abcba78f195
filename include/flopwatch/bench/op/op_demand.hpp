#pragma once

// What a timed call of one op must compute and move.

#include <algorithm>
#include <cstddef>

#include "flopwatch/harness/roof_share.hpp"
#include "flopwatch/tune/rotation.hpp"

namespace flopwatch::detail {

/// With only the weights cold, they alone must come from main memory.
inline Demand demand_of(const OpBuffers& buffers, const Kernel& kernel, Cache cache) {
  const Op& op = buffers.op();
  const bool hot =
      std::ranges::none_of(op.operands(), [&](const Operand& operand) { return is_cold(operand, cache); });
  Demand demand{.flops = roof_flops(op, kernel.flops)};
  double distinct = 0;
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    const Operand& operand = op.operands()[i];
    if (!hot && !is_cold(operand, cache)) continue;
    auto bytes = static_cast<double>(touched_bytes(operand));
    if (kernel.packing && kernel.packing->operand == operand.name) {
      // Packing may narrow the weights to the op's type.
      bytes *= std::min(
          1.0, static_cast<double>(kernel.packing->bytes) / static_cast<double>(stored_bytes(operand)));
    }
    demand.bytes += operand.access == Access::update ? 2 * bytes : bytes;
    if (operand.access != Access::write) demand.read_bytes += bytes;
    if (buffers.home(i, buffers.timed_placement()) == i) distinct += bytes;
  }
  if (hot) demand.working_set_bytes = distinct;
  return demand;
}

}  // namespace flopwatch::detail
