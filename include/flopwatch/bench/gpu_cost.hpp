#pragma once

#include "flopwatch/core/result.hpp"
#include "flopwatch/kernels/gpu/op_cost.hpp"
#include "flopwatch/layers/between_ranks.hpp"

namespace flopwatch::detail {

/// Counts the launches of one step of `program` on a GPU, and the bytes that they move.
inline void set_gpu_cost(Result& result, const Program& program) {
  gpu::Cost total;
  for (const Call& call : program.calls) {
    if (!program.is_setup(call) && !is_transfer(call)) total.add(gpu::cost_of(call.op));
  }
  result.gpu_launches = total.launches;
  result.gpu_bytes = total.bytes;
}

}  // namespace flopwatch::detail
