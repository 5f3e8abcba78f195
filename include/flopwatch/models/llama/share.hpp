#pragma once

// The part of a Llama that one of several ranks holds.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "flopwatch/models/llama/description.hpp"
#include "flopwatch/models/llama/split.hpp"
#include "flopwatch/ops/int4_matmul.hpp"

namespace flopwatch::detail {

struct RankPart {
  Split split = Split::tensor;
  int rank = 0;
  int ranks = 1;

  [[nodiscard]] bool is(Split way) const { return ranks > 1 && split == way; }
};

struct Stretch {
  Index first = 0;
  Index count = 0;
};

/// Whole units, as evenly as may be. The last rank also has what is less than a unit.
inline Stretch stretch_of(Index total, Index unit, const RankPart& part) {
  const auto start = [&](int rank) {
    return rank == part.ranks ? total : total / unit * rank / part.ranks * unit;
  };
  return {start(part.rank), start(part.rank + 1) - start(part.rank)};
}

struct LlamaShare {
  Stretch layers;
  Stretch kv_heads;
  Stretch feed_forward;
  Stretch vocabulary;
  bool embeds = true;  ///< It starts from the ids.
  bool picks = true;   ///< It has the head.
};

/// 4-bit weights are cut between their groups. Any cut keeps a GPU's addresses aligned.
inline Index feed_forward_unit(std::optional<Index> group) { return group.value_or(8); }
inline constexpr Index vocabulary_unit = 8;

inline LlamaShare share_of(const Llama& model, const RankPart& part, std::optional<Index> group) {
  const RankPart across = part.is(Split::tensor) ? part : RankPart{};
  const RankPart along = part.is(Split::pipeline) ? part : RankPart{};
  return {stretch_of(model.layers, 1, along),
          stretch_of(model.kv_heads, 1, across),
          stretch_of(model.feed_forward, feed_forward_unit(group), across),
          stretch_of(model.vocabulary, vocabulary_unit, across),
          along.rank == 0,
          along.rank == along.ranks - 1};
}

/// A model with the sizes of that share, and no weights.
inline Llama sizes_of(const Llama& model, const LlamaShare& share) {
  Llama own = model;
  own.weights = {};
  own.layers = share.layers.count;
  own.heads = share.kv_heads.count * (model.heads / model.kv_heads);
  own.kv_heads = share.kv_heads.count;
  own.feed_forward = share.feed_forward.count;
  own.vocabulary = share.vocabulary.count;
  return own;
}

/// The outputs and the inputs of one of `linear_layers` that lie in the share.
inline std::array<Stretch, 2> stretches_of(const Llama& model, const LlamaShare& share, std::size_t linear) {
  const auto times = [&](Index size) {
    return Stretch{share.kv_heads.first * size, share.kv_heads.count * size};
  };
  const Stretch queries = times(model.heads / model.kv_heads * model.head_size);
  const Stretch hidden{0, model.hidden};
  if (linear < 3) return {linear == 0 ? queries : times(model.head_size), hidden};
  if (linear == 3) return {hidden, queries};
  return linear < 6 ? std::array{share.feed_forward, hidden} : std::array{hidden, share.feed_forward};
}

/// Gives the same answer on every rank.
inline void require_split(const Llama& model, const RankPart& part, std::optional<Index> group) {
  const auto refuse = [&](const auto&... why) {
    bad_input(printable(model.name), " cannot be split among ", part.ranks, " ranks", why...);
  };
  if (part.is(Split::pipeline) && part.ranks > model.layers)
    refuse(" by layers, since it has ", model.layers, "; use fewer ranks");
  if (!part.is(Split::tensor)) return;
  if (model.kv_heads % part.ranks != 0) {
    refuse(" by heads: it has ", model.heads, " heads and ", model.kv_heads,
           " key-value heads; use a number of ranks that divides both, or a pipeline");
  }
  if (model.feed_forward / feed_forward_unit(group) < part.ranks ||
      model.vocabulary / vocabulary_unit < part.ranks)
    refuse(" by heads: its feed-forward layers or its vocabulary are too small; use fewer ranks");
  const Index queries = model.heads / part.ranks * model.head_size;
  const Index keys = model.kv_heads / part.ranks * model.head_size;
  if (group && (queries % *group != 0 || keys % Int4Matmul::panel != 0)) {
    refuse(" by heads: each would have ", queries, " query and ", keys,
           " key channels, and 4-bit weights need multiples of ", *group, " and ", Int4Matmul::panel,
           "; use a smaller group, fewer ranks or a pipeline");
  }
}

}  // namespace flopwatch::detail
