#pragma once

// The Llama family, as a plain value.

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"

namespace flopwatch {

/// Trained weights, which are fetched one tensor at a time.
struct LlamaWeights {
  /// By Hugging Face's names and in its shapes. Empty: the weights are random.
  std::function<HostTensor(const std::string& name)> read{};
  /// Set if the linear layers of the blocks are in AutoAWQ's `gemm` layout: the size of their groups.
  std::optional<Index> awq_group{};
  /// Holds the embeddings and the head without loss. They keep it beside 4-bit weights and f32 activations.
  DType table_dtype = DType::f16;
  /// Where a tensor is stored, for messages. Empty: they name the model.
  std::function<std::string(const std::string& name)> place{};
};

struct Llama {
  std::string name{};
  Index layers = 0;
  Index hidden = 0;
  Index feed_forward = 0;
  Index heads = 0;
  Index kv_heads = 0;
  Index head_size = 0;
  Index vocabulary = 0;
  Index context = 0;  ///< The most tokens in a sequence.
  double rope_theta = 1e4;
  double epsilon = 1e-5;  ///< Of the RMS norms.
  bool tied = false;      ///< The head is the table of embeddings.
  LlamaWeights weights{};
};

namespace models {

inline Llama llama2_7b() { return {"llama2-7b", 32, 4096, 11008, 32, 32, 128, 32000, 4096}; }
inline Llama tinyllama_1_1b() { return {"tinyllama-1.1b", 22, 2048, 5632, 32, 4, 64, 32000, 2048}; }
inline Llama smollm2_135m() {
  return {"smollm2-135m", 30, 576, 1536, 9, 3, 64, 49152, 8192, 1e5, 1e-5, true};
}

}  // namespace models

namespace detail {

inline std::array<Llama, 3> llama_presets() {
  return {models::llama2_7b(), models::tinyllama_1_1b(), models::smollm2_135m()};
}

/// The limits keep every count of a model far from overflow.
inline void require_valid(const Llama& model) {
  const auto require = [](std::string_view name, Index value, double most) {
    require_between(name, static_cast<double>(value), 1, most);
  };
  require("the number of layers", model.layers, 1024);
  require("the hidden size", model.hidden, 1 << 20);
  require("the feed-forward size", model.feed_forward, 1 << 20);
  require("the number of heads", model.heads, 4096);
  require("the vocabulary", model.vocabulary, 1 << 24);
  require("the context", model.context, 1e9);
  require_between("RoPE's theta", model.rope_theta, 1, 1e12);
  require_between("the norms' epsilon", model.epsilon, 1e-30, 1);
  require_valid(AttentionShape{1, 1, model.heads, model.kv_heads, model.head_size, 1});
}

/// One of the seven in a block. Its name lacks the block's prefix, and ".weight".
struct LlamaLinear {
  std::string_view name;
  Index outputs;
  Index inputs;
};

inline std::array<LlamaLinear, 7> linear_layers(const Llama& model) {
  const Index queries = model.heads * model.head_size;
  const Index keys = model.kv_heads * model.head_size;
  return {{{"self_attn.q_proj", queries, model.hidden},
           {"self_attn.k_proj", keys, model.hidden},
           {"self_attn.v_proj", keys, model.hidden},
           {"self_attn.o_proj", model.hidden, queries},
           {"mlp.gate_proj", model.feed_forward, model.hidden},
           {"mlp.up_proj", model.feed_forward, model.hidden},
           {"mlp.down_proj", model.hidden, model.feed_forward}}};
}

inline Index parameter_count(const Llama& model) {
  Index block = 2 * model.hidden;
  for (const LlamaLinear& linear : linear_layers(model)) block += linear.outputs * linear.inputs;
  return (model.layers * block) + model.hidden + ((model.tied ? 1 : 2) * model.vocabulary * model.hidden);
}

inline std::string block_prefix(Index layer) { return concat("model.layers.", layer, '.'); }

/// A tensor that LlamaWeights::read must give.
struct CheckpointTensor {
  std::string name;
  Shape shape;
  std::optional<DType> dtype{};  ///< Unset: any floating-point type.
};

/// The model must be valid, and AWQ's group must divide the inputs of each linear layer.
inline std::vector<CheckpointTensor> checkpoint_tensors(const Llama& model) {
  std::vector<CheckpointTensor> all{{"model.embed_tokens.weight", {model.vocabulary, model.hidden}},
                                    {"model.norm.weight", {model.hidden}}};
  if (!model.tied) all.push_back({"lm_head.weight", {model.vocabulary, model.hidden}});
  for (Index layer = 0; layer < model.layers; ++layer) {
    const std::string prefix = block_prefix(layer);
    all.push_back({prefix + "input_layernorm.weight", {model.hidden}});
    all.push_back({prefix + "post_attention_layernorm.weight", {model.hidden}});
    for (const auto& [name, outputs, inputs] : linear_layers(model)) {
      if (const std::optional<Index> group = model.weights.awq_group) {
        all.push_back({concat(prefix, name, ".qweight"), {inputs, outputs / 8}, DType::i32});
        all.push_back({concat(prefix, name, ".qzeros"), {inputs / *group, outputs / 8}, DType::i32});
        all.push_back({concat(prefix, name, ".scales"), {inputs / *group, outputs}, DType::f16});
      } else {
        all.push_back({concat(prefix, name, ".weight"), {outputs, inputs}});
      }
    }
  }
  return all;
}

}  // namespace detail
}  // namespace flopwatch
