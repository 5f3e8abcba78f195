#pragma once

// Causal attention, a block of keys at a time. Each query keeps its largest score so far, and rescales its
// sums when that rises, so no whole row of scores is ever held.

#include <algorithm>
#include <concepts>
#include <string>

#include "flopwatch/kernels/cpu/attention/streamed.hpp"
#include "flopwatch/kernels/cpu/attention/tiled.hpp"
#include "flopwatch/ops/causal_attention.hpp"

namespace flopwatch::detail::cpu {

template <class Unit>
Kernel attention_kernel(const std::string& name, const Tiler& tiler, const AttentionShape& shape,
                        Index queries_in_unit, int threads) {
  const Index queries = shape.tokens * shape.share();
  const Index cuts = divide_up(queries, queries_in_unit);
  const Index floats = Unit::floats(shape.head_size);
  const auto run = [=](const Arguments& arguments) {
    const AttentionOperands operands(shape, arguments);
    parallel_for(threads, shape.batch * shape.kv_heads * cuts, [&](Index unit, Index thread) {
      const Index first = unit % cuts * queries_in_unit;
      vectorized([&] {
        Unit(tiler, operands, unit / cuts, {first, std::min(first + queries_in_unit, queries)},
             static_cast<float*>(arguments.workspace) + (thread * floats))
            .run();
      });
    });
  };
  return {.name = name,
          .run = run,
          .workspace_bytes = product({threads, floats, size_of(DType::f32)}),
          .arithmetic = DType::f32};
}

inline Kernel tiled_attention(const Tiler& tiler, const AttentionShape& shape, int threads) {
  return attention_kernel<TiledAttention>(concat("flopwatch tiled:", tiler.name), tiler, shape,
                                          TiledAttention::most_queries, threads);
}

template <std::same_as<CausalAttention> D>
Kernels make_kernels(const D& op, int threads) {
  const AttentionShape& shape = op.shape;
  const Index queries = shape.tokens * shape.share();
  Kernels kernels;
  if (queries >= 4) kernels.push_back(tiled_attention(best_tiler(), shape, threads));
  if (queries > 32) return kernels;
  // With fewer caches than threads, several threads read each.
  const Index together =
      std::clamp<Index>(queries * shape.batch * shape.kv_heads / threads, 1, StreamedAttention::most_queries);
  kernels.push_back(
      attention_kernel<StreamedAttention>("flopwatch streamed", portable_tiler, shape, together, threads));
  return kernels;
}

}  // namespace flopwatch::detail::cpu
