#pragma once

// The candidates for attention over a cache. Their grids follow from its capacity, never from how full it is.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numbers>
#include <set>
#include <string_view>

#include "flopwatch/kernels/gpu/attention/streamed.hpp"
#include "flopwatch/kernels/gpu/attention/tensor_core.hpp"
#include "flopwatch/kernels/gpu/attention/tiled.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/ops/causal_attention.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"

namespace flopwatch::detail::gpu {

inline AttentionProblem attention_problem(const Op& op, const Arguments& given) {
  const AttentionShape& shape = op.as<CausalAttention>()->shape;
  return {.q = given.get<void>("q"),
          .keys = given.get<void>("keys"),
          .values = given.get<void>("values"),
          .position = {given.get<std::int32_t>("position"), countable(shape.capacity - shape.tokens)},
          .y = given.get<void>("y"),
          .dtype = kernel_type(op.dtype()),
          .cache_dtype = kernel_type(op.operands()[1].dtype),
          .tokens = countable(shape.tokens),
          .queries = countable(shape.tokens * shape.share()),
          .capacity = countable(shape.capacity),
          .head_size = countable(shape.head_size),
          .share = Divisor(shape.share()),
          .kv_heads = Divisor(shape.kv_heads),
          .scale = static_cast<float>(std::numbers::log2e / std::sqrt(static_cast<double>(shape.head_size)))};
}

inline int team_shift_for(const AttentionShape& shape) {
  return std::max(std::countr_zero(std::bit_ceil(to_size(divide_up(shape.head_size, 8)))),
                  KeySplit::least_team_shift);
}

/// A kernel whose blocks each take a few queries of a cache, and a part of its keys.
struct Streaming {
  std::string_view name;
  Index queries = 0;   ///< Of a block.
  Index keys = 0;      ///< That a block reads at a time.
  Index resident = 0;  ///< Blocks that a processor holds.
  std::function<void(Index blocks, const AttentionProblem&, const KeySplit&, Divisor tiles)> launch;

  [[nodiscard]] Index tiles(const AttentionShape& shape) const {
    return divide_up(shape.tokens * shape.share(), queries);
  }
};

/// Parts that fill the device, in two ways. A short cache may be done sooner without the launch that merges
/// them.
inline std::set<Index> key_cuts(const AttentionShape& shape, const Streaming& streaming, Index processors) {
  const Index rounds = divide_up(shape.capacity, streaming.keys);
  const Index blocks = shape.batch * shape.kv_heads * streaming.tiles(shape);
  const auto filling = [&](Index waves) {
    return std::clamp<Index>(waves * streaming.resident * processors / blocks, 1,
                             std::min<Index>(rounds, 64));
  };
  std::set<Index> cuts{filling(1), filling(4)};
  if (rounds <= 16) cuts.insert(1);
  return cuts;
}

/// Returns a kernel for each way to cut the keys.
template <class Target>
Kernels streamed_attention_kernels(const Launcher<Target>& launch, const Op& op, const Streaming& streaming) {
  const AttentionShape shape = op.as<CausalAttention>()->shape;
  const Index rows = shape.batch * shape.tokens * shape.heads;
  const Index quads = divide_up(shape.head_size, 4);
  Kernels kernels;
  for (const Index parts : key_cuts(shape, streaming, launch.processors)) {
    const int blocks = countable(shape.batch * shape.kv_heads * streaming.tiles(shape) * parts);
    const int way_shift = std::countr_zero(std::bit_ceil(to_size(divide_up(parts, 4))));
    const auto run = [=](const Arguments& given) {
      const AttentionProblem problem = attention_problem(op, given);
      const KeySplit split{team_shift_for(shape), Divisor(parts), Divisor(quads),
                           static_cast<float*>(given.workspace)};
      streaming.launch(blocks, problem, split, Divisor(streaming.tiles(shape)));
      if (parts == 1) return;
      launch(divide_up(rows * quads, block_threads >> way_shift),
             MergeAttention{problem, split, countable(rows * quads), way_shift});
    };
    kernels.push_back(
        {.name = concat("flopwatch ", streaming.name, parts > 1 ? concat(", ", parts, " parts") : ""),
         .run = run,
         .workspace_bytes =
             parts > 1 ? product({rows, parts, mix_header + (4 * quads), size_of(DType::f32)}) : 0});
  }
  return kernels;
}

template <class Target>
Kernels streamed_on_lanes(const Launcher<Target>& launch, const Op& op) {
  const auto start = [=](Index blocks, const AttentionProblem& problem, const KeySplit& split,
                         Divisor tiles) {
    if (problem.queries == 1) {
      launch(blocks, StreamedAttention<1>{problem, split});
    } else {
      launch(blocks, StreamedAttention<4>{problem, split, tiles});
    }
  };
  const Index keys =
      Index{KeySplit::keys_in_flight} * (block_threads >> team_shift_for(op.as<CausalAttention>()->shape));
  Kernels kernels = streamed_attention_kernels(launch, op, {"streamed", 4, keys, 3, start});
  for (Kernel& kernel : kernels) kernel.arithmetic = DType::f32;
  return kernels;
}

/// Launches K<Unit, Width>{parameters...} for the problem's type and head size.
template <template <class, int> class K, class Target, class... Parameters>
void launch_on_tensor_cores(const Launcher<Target>& launch, Index blocks, const AttentionProblem& problem,
                            const Parameters&... parameters) {
  const auto start = [&]<class Unit>(Unit) {
    if (problem.head_size <= 64) {
      launch(blocks, K<Unit, 64>{problem, parameters...});
    } else {
      launch(blocks, K<Unit, 128>{problem, parameters...});
    }
  };
  launch.with_16_bit_unit(problem.dtype, start);
}

template <class Target>
Kernels tensor_core_attention_kernels(const Launcher<Target>& launch, const Op& op) {
  const AttentionShape& shape = op.as<CausalAttention>()->shape;
  Kernels kernels;
  if (op.dtype() == DType::f32 || op.operands()[1].dtype != op.dtype() || shape.head_size % 8 != 0 ||
      shape.head_size > 128 || !launch.has_tensor_cores(precision_of(op.dtype(), false)))
    return kernels;
  if (shape.tokens <= 16) {
    const auto start = [=](Index blocks, const AttentionProblem& problem, const KeySplit& split,
                           Divisor tiles) {
      launch_on_tensor_cores<StreamedTensorCoreAttention>(launch, blocks, problem, split, tiles);
    };
    kernels = streamed_attention_kernels(launch, op,
                                         {"tensor cores, streamed", streamed_tensor_core_queries,
                                          streamed_tensor_core_keys, shape.head_size <= 64 ? 2 : 1, start});
  }
  if (shape.tokens * shape.share() > streamed_tensor_core_queries) {
    const Index caches = shape.batch * shape.kv_heads;
    const int tiles = countable(divide_up(shape.tokens * shape.share(), tensor_core_queries));
    const auto run = [=, blocks = countable(caches * tiles)](const Arguments& given) {
      launch_on_tensor_cores<TensorCoreAttention>(launch, blocks, attention_problem(op, given),
                                                  Divisor(caches), tiles);
    };
    kernels.push_back({.name = "flopwatch tensor cores", .run = run});
  }
  for (Kernel& kernel : kernels) kernel.rounds_to = op.dtype();  // The softmax's weights.
  return kernels;
}

template <class Target>
Kernel tiled_attention_kernel(const Launcher<Target>& launch, const Op& op) {
  const AttentionShape& shape = op.as<CausalAttention>()->shape;
  const DType type = op.operands()[1].dtype == op.dtype() ? op.dtype() : DType::f32;
  const Index slices = divide_up(shape.head_size, attention_slice);
  const Index caches = shape.batch * shape.kv_heads;
  const int tiles = countable(divide_up(shape.tokens * shape.share(), attention_tile));
  const int blocks = countable(slices * caches * tiles);
  const UnitKind kind = launch.unit(precision_of(type, false));
  Kernel kernel{.name = concat("flopwatch ", unit_text(kind), " tiles")};
  kernel.run = [=](const Arguments& given) {
    with_element(type, [&](auto element) {
      Target::template with_unit<decltype(element)>([&](auto unit) {
        launch(blocks, TiledAttention<decltype(unit)>{attention_problem(op, given), Divisor(slices),
                                                      Divisor(caches), tiles});
      });
    });
  };
  if (type == DType::f32 || kind == UnitKind::fma) kernel.arithmetic = DType::f32;
  if (type != DType::f32) kernel.rounds_to = type;  // The softmax's weights.
  return kernel;
}

template <class Target>
Kernels attention_kernels(const Launcher<Target>& launch, const Op& op) {
  const AttentionShape& shape = op.as<CausalAttention>()->shape;
  Kernels kernels = tensor_core_attention_kernels(launch, op);
  if (shape.head_size % 8 == 0 && shape.tokens * shape.share() > 8)
    kernels.push_back(tiled_attention_kernel(launch, op));
  if (shape.tokens <= 16 || kernels.empty())
    std::ranges::move(streamed_on_lanes(launch, op), std::back_inserter(kernels));
  return kernels;
}

}  // namespace flopwatch::detail::gpu
