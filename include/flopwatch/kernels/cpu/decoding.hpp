#pragma once

// The small ops of a decoder.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>

#include "flopwatch/core/finite.hpp"
#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/row_sums.hpp"
#include "flopwatch/ops/advance.hpp"
#include "flopwatch/ops/common/kv_cache.hpp"
#include "flopwatch/ops/embed_tokens.hpp"
#include "flopwatch/ops/pick_token.hpp"
#include "flopwatch/ops/rms_norm.hpp"
#include "flopwatch/ops/rope.hpp"
#include "flopwatch/ops/silu_gate.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// `bind(arguments)` gives a function, which is called as `(row, buffer)` with room for `floats`.
template <class Bind>
Kernel buffered_row_kernel(int threads, Index rows, Index floats, Bind bind) {
  const Index stride = round_up(floats, 16);
  const auto run = [=](const Arguments& arguments) {
    const auto body = bind(arguments);
    for_rows(threads, rows, floats, [&](Span span, Index part) {
      for (Index row = span.begin; row < span.end; ++row)
        body(row, static_cast<float*>(arguments.workspace) + (part * stride));
    });
  };
  return {"flopwatch", run, product({part_count(threads, rows, floats), stride, size_of(DType::f32)})};
}

template <std::same_as<RmsNorm> D>
Kernel make_kernel(const D& op, int threads) {
  return buffered_row_kernel(threads, op.rows, op.channels, [op](const Arguments& arguments) {
    return [op, from = Stored(arguments, "x"), to = Stored(arguments, "y"),
            gamma = arguments.get<float>("gamma")](Index row, float* buffer) {
      const Index n = op.channels;
      const float* const x = from.read((((row + 1) * op.last_of) - 1) * n, n, buffer);
      const float squares = sum_row(n, [=](Index c) { return x[c] * x[c]; });
      const float inverse = 1 / std::sqrt((squares / static_cast<float>(n)) + static_cast<float>(op.epsilon));
      float* const y = to.place(row * n, buffer);
      FLOPWATCH_SIMD
      for (Index c = 0; c < n; ++c) y[c] = x[c] * inverse * gamma[c];
      to.write(row * n, n, y);
    };
  });
}

template <std::same_as<SiluGate> D>
Kernel make_kernel(const D& op, int threads) {
  return buffered_row_kernel(
      threads, op.rows, 2 * op.channels, [n = op.channels](const Arguments& arguments) {
        return [n, from = Stored(arguments, "x"), to = Stored(arguments, "y")](Index row, float* buffer) {
          const float* const x = from.read(2 * row * n, 2 * n, buffer);
          float* const y = to.place(row * n, buffer);
          FLOPWATCH_SIMD
          for (Index c = 0; c < n; ++c) y[c] = x[c] * sigmoid(x[c]) * x[n + c];
          to.write(row * n, n, y);
        };
      });
}

inline void rotate(const float* x, const float* rotation, Index half, float* y) {
  FLOPWATCH_SIMD
  for (Index i = 0; i < half; ++i) {
    y[i] = (x[i] * rotation[i]) - (x[half + i] * rotation[half + i]);
    y[half + i] = (x[half + i] * rotation[i]) + (x[i] * rotation[half + i]);
  }
}

template <std::same_as<Rope> D>
Kernel make_kernel(const D& op, int threads) {
  const AttentionShape shape = op.shape;
  const Index size = shape.head_size;
  const Index width = (shape.share() + 2) * size;
  return buffered_row_kernel(
      threads, shape.batch * shape.tokens * shape.kv_heads, width + size, [=](const Arguments& arguments) {
        return
            [=, qkv = Stored(arguments, "qkv"), q = Stored(arguments, "q"), keys = Stored(arguments, "keys"),
             values = Stored(arguments, "values"), rotations = arguments.get<float>("rotations"),
             position = position_of(arguments, shape.tokens, shape.capacity)](Index row, float* turned) {
              const Index token = row / shape.kv_heads;
              const Index place = position + (token % shape.tokens);
              const Index cache = (token / shape.tokens * shape.kv_heads) + (row % shape.kv_heads);
              const Index cached = ((cache * shape.capacity) + place) * size;
              const float* x = qkv.read(row * width, width, turned + size);
              for (Index head = 0; head < shape.share(); ++head, x += size) {
                rotate(x, rotations + (place * size), size / 2, turned);
                q.write(((row * shape.share()) + head) * size, size, turned);
              }
              rotate(x, rotations + (place * size), size / 2, turned);
              keys.write(cached, size, turned);
              values.write(cached, size, x + size);
            };
      });
}

template <std::same_as<EmbedTokens> D>
Kernel make_kernel(const D& op, int threads) {
  return buffered_row_kernel(threads, op.batch * op.tokens, op.width, [op](const Arguments& arguments) {
    return [op, table = Stored(arguments, "table"), y = Stored(arguments, "y"),
            ids = arguments.get<std::int32_t>("ids") + position_of(arguments, op.tokens, op.capacity)](
               Index row, float* buffer) {
      const Index id = ids[(row / op.tokens * op.capacity) + (row % op.tokens)] - op.first.value_or(0);
      const bool known = id >= 0 && id < op.vocabulary;
      if (!known) std::fill_n(buffer, op.width, op.first ? 0 : static_cast<float>(not_a_number()));
      y.write(row * op.width, op.width, known ? table.read(id * op.width, op.width, buffer) : buffer);
    };
  });
}

template <std::same_as<PickToken> D>
Kernel make_kernel(const D& op, int threads) {
  return {
      "flopwatch", [=](const Arguments& arguments) {
        std::int32_t* const ids = arguments.get<std::int32_t>("ids") + position_of(arguments, 1, op.capacity);
        for_rows(threads, op.batch, op.vocabulary, [&](Span rows, Index) {
          for (Index row = rows.begin; row < rows.end; ++row) {
            const std::span logits(arguments.get<const float>("logits") + (row * op.vocabulary),
                                   to_size(op.vocabulary));
            const float largest = reduce_row(
                op.vocabulary, logits[0], [x = logits.data()](Index c) { return x[c]; },
                [](float a, float b) { return select(b > a, b, a); });
            const auto id = static_cast<std::int32_t>(std::ranges::find(logits, largest) - logits.begin());
            ids[row * op.capacity] = all_finite(std::as_bytes(logits), DType::f32) ? id : -1;
          }
        });
      }};
}

template <std::same_as<Advance> D>
Kernel make_kernel(const D& op, int /*threads*/) {
  return {"flopwatch", [tokens = static_cast<std::uint32_t>(op.tokens)](const Arguments& arguments) {
            *arguments.get<std::uint32_t>("position") += tokens;
          }};
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
