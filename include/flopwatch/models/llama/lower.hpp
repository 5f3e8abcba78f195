#pragma once

// One step of a Llama as a program: some new tokens of each sequence go through every block.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/layers/between_ranks.hpp"
#include "flopwatch/models/llama/layout.hpp"
#include "flopwatch/ops/advance.hpp"
#include "flopwatch/ops/causal_attention.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"
#include "flopwatch/ops/embed_tokens.hpp"
#include "flopwatch/ops/int4_matmul.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/pick_token.hpp"
#include "flopwatch/ops/rms_norm.hpp"
#include "flopwatch/ops/rope.hpp"
#include "flopwatch/ops/silu_gate.hpp"

namespace flopwatch::detail {

struct DecoderStep {
  Index tokens = 1;
  bool picks = true;  ///< It ends in the head and a new token.
  std::string_view pass{};
};

/// Every chunk of the prefill but its last, the last, and a step of the decoding.
inline DecoderStep early_chunk(const DecoderSetup& setup) { return {setup.chunk, false, "prefill"}; }
inline DecoderStep last_chunk(const DecoderSetup& setup) { return {setup.last_chunk(), true, "prefill"}; }
inline constexpr DecoderStep decode_step{1, true, "decode"};

class LlamaLowerer {
 public:
  LlamaLowerer(const Llama& model, const DecoderSetup& setup, const LlamaLayout& layout,
               const DecoderStep& step)
      : model_(sizes_of(model, layout.share)),
        vocabulary_(model.vocabulary),
        setup_(&setup),
        layout_(&layout),
        step_(step),
        rows_(product({setup.batch, step.tokens})),
        position_(slot(layout.position)),
        ids_(slot(layout.ids)) {}

  Program lower(Index most_blocks = largest_index) && {
    const LlamaShare& share = layout_->share;
    const int rank = setup_->part.rank;
    const Index count = product({rows_, model_.hidden});
    std::size_t x =
        share.embeds ? embed() : emit("pipeline", Transfer{Transfer::Way::receive, count, rank - 1}, {});
    for (Index layer = 0; layer < std::min(model_.layers, most_blocks); ++layer) x = block(layer, x);
    if (!share.picks) emit("pipeline", Transfer{Transfer::Way::send, count, rank + 1}, {x});
    emit("position", Advance{step_.tokens}, {position_});
    if (step_.picks && share.picks) pick(x);
    if (step_.picks && setup_->part.is(Split::pipeline)) {
      emit("pipeline",
           Transfer{Transfer::Way::broadcast, setup_->batch * setup_->capacity(), setup_->part.ranks - 1,
                    DType::i32},
           {ids_});
    }
    return std::move(program_);
  }

 private:
  std::size_t slot(const Slot& place) { return program_.add_slot(place); }

  [[nodiscard]] std::optional<DType> if_other(DType dtype) const {
    return dtype == setup_->dtype ? std::nullopt : std::optional(dtype);
  }

  /// Gives the last operand, which is a new temporary unless `slots` has it.
  template <OpDescription D>
  std::size_t emit(std::string layer, const D& description, std::vector<std::size_t> slots) {
    const Op op(description, setup_->dtype);
    if (slots.size() < op.operands().size()) slots.push_back(slot({stored_bytes(op.operands().back())}));
    return program_.calls.emplace_back(Call{op, std::move(slots), std::move(layer), step_.pass}).slots.back();
  }

  [[nodiscard]] bool is_split() const { return setup_->part.is(Split::tensor); }

  /// Of a row for each token, over the ranks that share the layer.
  std::size_t summed(const std::string& layer, std::size_t own) {
    return is_split() ? emit(layer, Transfer{Transfer::Way::sum, rows_ * model_.hidden}, {own}) : own;
  }

  std::size_t embed() {
    const EmbedTokens op{setup_->batch,
                         step_.tokens,
                         setup_->capacity(),
                         model_.vocabulary,
                         model_.hidden,
                         std::nullopt,
                         if_other(setup_->table_dtype),
                         is_split() ? std::optional(layout_->share.vocabulary.first) : std::nullopt};
    return summed("model.embed_tokens",
                  emit("model.embed_tokens", op, {ids_, position_, slot(layout_->embeddings)}));
  }

  std::size_t linear(std::string layer, const WeightMatrix& matrix, std::size_t x,
                     std::optional<std::size_t> residual = {}) {
    std::vector slots{x, slot(matrix.weights)};
    if (setup_->group) slots.insert(slots.end(), {slot(matrix.scales), slot(matrix.zeros)});
    if (residual) slots.push_back(*residual);
    if (setup_->group) {
      return emit(std::move(layer),
                  Int4Matmul{rows_, matrix.outputs, matrix.inputs, *setup_->group, residual.has_value(),
                             setup_->int8},
                  slots);
    }
    // A packed copy for the prefill would double the memory, so the weights are not declared constant.
    return emit(std::move(layer),
                Matmul{.m = rows_,
                       .n = matrix.outputs,
                       .k = matrix.inputs,
                       .transpose_b = true,
                       .epilogue = {.residual = residual.has_value()},
                       .math = setup_->math},
                slots);
  }

  /// Each rank has some of the layer's inputs, and the first adds the residual.
  std::size_t project(const std::string& layer, const WeightMatrix& matrix, std::size_t x,
                      std::size_t residual) {
    const bool adds = !is_split() || setup_->part.rank == 0;
    return summed(layer, linear(layer, matrix, x, adds ? std::optional(residual) : std::nullopt));
  }

  std::size_t block(Index layer, std::size_t x) {
    const Llama& model = model_;
    const BlockLayout& own = layout_->blocks[to_size(layer)];
    const std::string prefix = block_prefix(layout_->share.layers.first + layer);
    const RmsNorm norm{rows_, model.hidden, model.epsilon};
    const AttentionShape shape{setup_->batch,  step_.tokens,    model.heads,
                               model.kv_heads, model.head_size, setup_->capacity()};
    const std::optional<DType> cached = if_other(setup_->cache_dtype);
    const std::size_t keys = slot(own.keys);
    const std::size_t values = slot(own.values);

    std::size_t y = emit(prefix + "input_layernorm", norm, {x, slot(own.norms[0])});
    y = linear(prefix + "self_attn.qkv_proj", own.matrices[0], y);
    y = emit(prefix + "self_attn.rope", Rope{shape, std::nullopt, cached},
             {y, slot(layout_->rotations), position_, keys, values});
    y = emit(prefix + "self_attn", CausalAttention{shape, std::nullopt, cached},
             {y, keys, values, position_});
    x = project(prefix + "self_attn.o_proj", own.matrices[1], y, x);

    y = emit(prefix + "post_attention_layernorm", norm, {x, slot(own.norms[1])});
    y = linear(prefix + "mlp.gate_up_proj", own.matrices[2], y);
    y = emit(prefix + "mlp.act_fn", SiluGate{rows_, model.feed_forward}, {y});
    return project(prefix + "mlp.down_proj", own.matrices[3], y, x);
  }

  void pick(std::size_t x) {
    const Llama& model = model_;
    const Index batch = setup_->batch;
    const DType wide = accumulator_of(setup_->dtype);
    Slot logits = is_split() ? layout_->own_logits : layout_->logits;
    logits.offset += layout_->share.vocabulary.first * size_of(wide);
    x = emit("model.norm", RmsNorm{batch, model.hidden, model.epsilon, step_.tokens},
             {x, slot(layout_->final_norm)});
    x = emit("lm_head",
             Matmul{.m = batch,
                    .n = model.vocabulary,
                    .k = model.hidden,
                    .transpose_b = true,
                    .ldc = is_split() && batch > 1 ? vocabulary_ : 0,
                    .b_dtype = if_other(setup_->table_dtype),
                    .c_dtype = if_other(wide),
                    .math = setup_->math},
             {x, slot(layout_->head), slot(logits)});
    if (is_split())
      x = emit("lm_head", Transfer{Transfer::Way::sum, batch * vocabulary_, 0, wide},
               {slot(layout_->own_logits), slot(layout_->logits)});
    emit("greedy", PickToken{batch, setup_->capacity(), vocabulary_}, {x, position_, ids_});
  }

  Program program_;
  Llama model_;  ///< With the sizes of this rank's share.
  Index vocabulary_;
  const DecoderSetup* setup_;
  const LlamaLayout* layout_;
  DecoderStep step_;
  Index rows_;
  std::size_t position_;
  std::size_t ids_;
};

}  // namespace flopwatch::detail
