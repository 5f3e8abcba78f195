#pragma once

// What the two forms of causal attention share.

#include <cmath>
#include <limits>

#include "flopwatch/kernels/cpu/simd.hpp"
#include "flopwatch/kernels/cpu/stored.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// A cache is that of one sequence and KV head. Its queries count through tokens, and then its heads.
struct AttentionOperands {
  AttentionOperands(const AttentionShape& its_shape, const Arguments& arguments)
      : shape(its_shape),
        position(position_of(arguments, shape.tokens, shape.capacity)),
        scale(1 / std::sqrt(static_cast<float>(shape.head_size))),
        q(arguments, "q"),
        keys(arguments, "keys"),
        values(arguments, "values"),
        y(arguments, "y") {}

  [[nodiscard]] Index query_offset(Index cache, Index query) const {
    const Index token = (cache / shape.kv_heads * shape.tokens) + (query / shape.share());
    return ((token * shape.heads) + (cache % shape.kv_heads * shape.share()) + (query % shape.share())) *
           shape.head_size;
  }
  [[nodiscard]] Index key_offset(Index cache, Index key) const {
    return ((cache * shape.capacity) + key) * shape.head_size;
  }
  [[nodiscard]] Index seen_by(Index query) const { return position + (query / shape.share()) + 1; }

  AttentionShape shape;
  Index position;
  float scale;
  Stored q;
  Stored keys;
  Stored values;
  Stored y;
};

inline constexpr float lowest_score = std::numeric_limits<float>::lowest();

/// Of a score that lies this far above the largest. A tiny weight is 0, or its products would be subnormal.
inline float weight_of(float difference) { return select(difference < -50, 0, exponential(difference)); }

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
