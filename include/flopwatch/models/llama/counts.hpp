#pragma once

// The work and the memory of a generation.

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "flopwatch/device/backend.hpp"
#include "flopwatch/models/footprint.hpp"
#include "flopwatch/models/llama/lower.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

/// The shares of an op's FLOPs, and of the cache that it reads, that are in use.
struct Filling {
  double flops = 1;
  double cache = 1;
};

/// The mean over `steps` steps, the first of them at `position`. Only attention has less than all.
inline Filling filling_of(const Op& op, Index position, double steps) {
  const auto* const attention = op.as<CausalAttention>();
  if (attention == nullptr) return {};
  const auto tokens = static_cast<double>(attention->shape.tokens);
  const auto capacity = static_cast<double>(attention->shape.capacity);
  const double mean_end = static_cast<double>(position) + (tokens * (steps + 1) / 2);
  return {(mean_end - ((tokens - 1) / 2)) / (capacity - ((tokens - 1) / 2)), mean_end / capacity};
}

/// Of some steps. Attention counts the part of the cache that is filled.
struct DecoderWork {
  double flops = 0;
  double bytes = 0;
  double weight_bytes =
      0;  ///< Those of `bytes` that are weights or cache, which no step finds in a CPU's cache.
  std::map<std::pair<DType, Math>, double> flops_by_arithmetic{};

  /// `steps` runs of `program`, the first of them at `position`.
  void add(const Program& program, Index position, Index steps) {
    for (const Call& call : program.calls) {
      if (!is_transfer(call)) add(call, position, static_cast<double>(steps));
    }
  }

 private:
  void add(const Call& call, Index position, double steps) {
    const Op& op = call.op;
    const Filling filling = filling_of(op, position, steps);
    const double own_flops = static_cast<double>(op.flops().value_or(0)) * filling.flops;
    bytes += steps * static_cast<double>(op.bytes());
    for (const Operand& operand : op.operands()) {
      if (!operand.weights) continue;
      const auto whole = static_cast<double>(touched_bytes(operand));
      weight_bytes += steps * whole * filling.cache;
      bytes -= steps * whole * (1 - filling.cache);
    }
    if (!op.flops()) return;
    flops += steps * own_flops;
    flops_by_arithmetic[arithmetic_of(op, call.kernel ? call.kernel->arithmetic : std::nullopt)] +=
        steps * own_flops;
  }
};

/// The programs of a generation. One that it does not need has no calls.
struct DecoderPrograms {
  Program early_chunk;
  Program last_chunk;
  Program decode;
};

inline DecoderPrograms lower_generation(const Llama& model, const DecoderSetup& setup,
                                        const LlamaLayout& layout) {
  const auto lower = [&](bool needed, const DecoderStep& step) {
    return needed ? LlamaLowerer(model, setup, layout, step).lower() : Program{};
  };
  return {lower(setup.chunks() > 1, early_chunk(setup)), lower(true, last_chunk(setup)),
          lower(setup.output_tokens > 1, decode_step)};
}

inline DecoderWork prefill_work(const DecoderPrograms& programs, const DecoderSetup& setup) {
  DecoderWork work;
  work.add(programs.early_chunk, 0, setup.chunks() - 1);
  work.add(programs.last_chunk, setup.prompt_tokens - setup.last_chunk(), 1);
  return work;
}

inline DecoderWork decode_work(const DecoderPrograms& programs, const DecoderSetup& setup) {
  DecoderWork work;
  work.add(programs.decode, setup.prompt_tokens, setup.output_tokens - 1);
  return work;
}

struct DecoderMemory {
  Index weights = 0;
  Index cache = 0;
  Index other = 0;

  [[nodiscard]] Index total() const { return sum({weights, cache, other}); }
};

/// What the host holds beside the weights while it reads the largest tensor of a checkpoint, and converts it.
inline Index staging_bytes(const Llama& model, const DecoderSetup& setup, const DeviceInfo& device) {
  if (is_queued(device) || !model.weights.read) return 0;
  const DType stored = model.weights.table_dtype;
  return product({model.vocabulary, model.hidden,
                  size_of(stored) + (stored == setup.table_dtype ? 0 : size_of(setup.table_dtype))});
}

/// Before the kernels are chosen, so it allows for the copies of a matrix that one may make.
inline Footprint estimate_footprint(const Llama& model, const DecoderSetup& setup, const DeviceInfo& device) {
  const LlamaLayout layout(model, setup);
  // Further blocks have the same ops, and reuse the same places.
  Program program = LlamaLowerer(model, setup, layout, {setup.chunk, true}).lower(2);
  const Index arena = plan_arena(program);
  Index largest = 0;
  for (const WeightMatrix& matrix : layout.blocks[0].matrices)
    largest = std::max(largest, matrix.outputs * matrix.inputs);
  Index copy_bytes = is_queued(device) ? size_of(setup.dtype) : 0;
  if (!is_queued(device) && !setup.group) copy_bytes = setup.dtype == DType::f32 ? 4 : 8;
  // A CPU streams the head past a few rows. For more, it may widen and pack it.
  const Index head_copies =
      !is_queued(device) && setup.batch > 16
          ? layout.share.vocabulary.count * model.hidden * (setup.table_dtype == DType::f32 ? 4 : 8)
          : 0;
  Footprint footprint{.weights = layout.weight_bytes,
                      .kv_cache = layout.cache_bytes,
                      .activations = sum({layout.sequence_bytes - layout.cache_bytes, arena}),
                      .allowance = sum({arena, std::max(largest * copy_bytes, head_copies)}),
                      .reserve = reserve_bytes(device)};
  footprint.preparing = std::max(search_bytes(program, device),
                                 sum({footprint.planned(), staging_bytes(model, setup, device)}));
  return footprint;
}

}  // namespace flopwatch::detail
