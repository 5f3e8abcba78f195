#pragma once

// Where a Llama's weights and its cache lie in device memory.

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "flopwatch/layers/program.hpp"
#include "flopwatch/models/llama/share.hpp"
#include "flopwatch/ops/common/epilogue.hpp"

namespace flopwatch::detail {

/// A generation with every choice made.
struct DecoderSetup {
  Index batch = 1;
  Index prompt_tokens = 1;
  Index output_tokens = 1;
  Index chunk = 1;  ///< Tokens of each sequence in a step of the prefill. The last step may have fewer.
  DType dtype = DType::f32;
  DType cache_dtype = DType::f32;
  DType table_dtype = DType::f32;
  std::optional<Index> group{};  ///< Set for 4-bit weights.
  bool int8 = false;
  Math math = Math::ieee;
  RankPart part{};

  [[nodiscard]] Index capacity() const { return prompt_tokens + output_tokens; }
  [[nodiscard]] Index chunks() const { return divide_up(prompt_tokens, chunk); }
  [[nodiscard]] Index last_chunk() const { return prompt_tokens - ((chunks() - 1) * chunk); }
};

/// One or several linear layers that share their input. The scales and zeros are those of 4-bit weights.
struct WeightMatrix {
  Index outputs = 0;
  Index inputs = 0;
  Slot weights{};
  Slot scales{};
  Slot zeros{};
};

/// For each of `linear_layers`, the matrix of its block that holds it.
inline constexpr std::array<std::size_t, 7> matrix_of_linear{0, 0, 0, 1, 2, 2, 3};

/// Where an output of one of `linear_layers` stands in its matrix: as Rope and SiluGate want their input.
inline Index row_in_matrix(const Llama& model, std::size_t linear, Index row) {
  if (linear > 2) return linear == 5 ? model.feed_forward + row : row;
  const Index queries = model.heads / model.kv_heads * model.head_size;
  const Index own = linear == 0 ? queries : model.head_size;
  const std::array<Index, 3> starts{0, queries, queries + model.head_size};
  return (row / own * (queries + (2 * model.head_size))) + starts[linear] + (row % own);
}

struct BlockLayout {
  std::array<Slot, 2> norms{};
  std::array<WeightMatrix, 4> matrices{};
  Slot keys{};
  Slot values{};
};

class LlamaLayout {
 public:
  /// Of this rank's share.
  LlamaLayout(const Llama& whole, const DecoderSetup& setup)
      : share(share_of(whole, setup.part, setup.group)), blocks(to_size(share.layers.count)) {
    const Llama model = sizes_of(whole, share);
    const Index wide = size_of(accumulator_of(setup.dtype));
    const Index table = model.vocabulary * model.hidden * size_of(setup.table_dtype);
    const Index cache =
        product({setup.batch, model.kv_heads, setup.capacity(), model.head_size, size_of(setup.cache_dtype)});
    if (share.embeds || (share.picks && model.tied)) embeddings = take(Region::parameters, table);
    for (BlockLayout& block : blocks) {
      for (Slot& norm : block.norms) norm = take(Region::parameters, model.hidden * wide);
      std::size_t number = 0;
      for (const LlamaLinear& linear : linear_layers(model)) {
        WeightMatrix& matrix = block.matrices[matrix_of_linear[number++]];
        matrix.outputs += linear.outputs;
        matrix.inputs = linear.inputs;
      }
      for (WeightMatrix& matrix : block.matrices) place(matrix, setup);
      block.keys = take(Region::sequences, cache);
      block.values = take(Region::sequences, cache);
    }
    if (share.picks) {
      final_norm = take(Region::parameters, model.hidden * wide);
      head = model.tied ? embeddings : take(Region::parameters, table);
    }
    cache_bytes = product({2, model.layers, cache});
    ids = take(Region::sequences, product({setup.batch, setup.capacity(), size_of(DType::i32)}));
    position = take(Region::sequences, size_of(DType::i32));
    rotations = take(Region::sequences, setup.capacity() * model.head_size * wide);
    logits = take(Region::sequences, product({setup.batch, whole.vocabulary, wide}));
    if (setup.part.is(Split::tensor)) own_logits = take(Region::sequences, logits.bytes);
  }

  LlamaShare share;
  std::vector<BlockLayout> blocks;
  Slot embeddings;  ///< A slot that this rank lacks has no bytes.
  Slot final_norm;
  Slot head;
  Slot ids;
  Slot position;
  Slot rotations;
  Slot logits;
  Slot own_logits;  ///< Those of this rank's part of the vocabulary, among zeros.
  Index weight_bytes = 0;
  Index sequence_bytes = 0;  ///< The cache, and the few tensors that last from step to step beside it.
  Index cache_bytes = 0;

 private:
  Slot take(Region region, Index bytes) {
    Index& end = region == Region::parameters ? weight_bytes : sequence_bytes;
    const Slot slot{bytes, region, end};
    end = sum({end, round_up(bytes, tensor_alignment)});
    return slot;
  }

  void place(WeightMatrix& matrix, const DecoderSetup& setup) {
    const Index count = matrix.outputs * matrix.inputs;
    matrix.weights = take(Region::parameters, setup.group ? count / 2 : count * size_of(setup.dtype));
    if (!setup.group) return;
    matrix.scales = take(Region::parameters, count / *setup.group * size_of(DType::f16));
    matrix.zeros = take(Region::parameters, count / *setup.group / 2);
  }
};

}  // namespace flopwatch::detail
