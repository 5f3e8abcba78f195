#pragma once

#include <algorithm>
#include <array>

#include "flopwatch/kernels/cpu/attention/operands.hpp"
#include "flopwatch/kernels/cpu/gemm/tilers.hpp"
#include "flopwatch/kernels/cpu/row_sums.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// For a few queries, whose time is that of reading the cache.
class StreamedAttention {
 public:
  static constexpr Index most_queries = 8;

  static Index floats(Index head_size) { return round_up(2 * (most_queries + block_keys) * head_size, 16); }

  StreamedAttention(const Tiler& /*tiler*/, const AttentionOperands& operands, Index cache, Span queries,
                    float* memory)
      : operands_(&operands),
        size_(operands.shape.head_size),
        cache_(cache),
        queries_(queries),
        q_(memory),
        y_(q_ + (most_queries * size_)),
        buffer_(y_ + (most_queries * size_)) {}

  void run() {
    std::fill_n(y_, queries_.size() * size_, 0.0F);
    largest_.fill(lowest_score);
    for (Index i = 0; i < queries_.size(); ++i)
      operands_->q.copy(operands_->query_offset(cache_, queries_.begin + i), size_, q_ + (i * size_));
    const Index end = operands_->seen_by(queries_.end - 1);
    for (Index first = 0; first < end; first += block_keys) {
      const Index count = std::min(block_keys, end - first) * size_;
      const Index at = operands_->key_offset(cache_, first);
      const float* const keys = operands_->keys.read(at, count, buffer_);
      const float* const values = operands_->values.read(at, count, buffer_ + (block_keys * size_));
      for (Index i = 0; i < queries_.size(); ++i) add_block(i, first, keys, values);
    }
    for (Index i = 0; i < queries_.size(); ++i) {
      float* const y = y_ + (i * size_);
      for (Index c = 0; c < size_; ++c) y[c] /= totals_[to_size(i)];
      operands_->y.write(operands_->query_offset(cache_, queries_.begin + i), size_, y);
    }
  }

 private:
  static constexpr Index block_keys = 16;

  void add_block(Index query, Index first, const float* keys, const float* values) {
    const Index size = size_;
    const Index count = std::min(block_keys, operands_->seen_by(queries_.begin + query) - first);
    const float* const q = q_ + (query * size);
    std::array<float, block_keys> storage{};
    storage.fill(lowest_score);
    float* const weights = storage.data();
    float largest = largest_[to_size(query)];
    for (Index s = 0; s < count; ++s) {
      if (query == 0) {
        operands_->keys.prefetch(operands_->key_offset(cache_, first + block_keys + s), size);
        operands_->values.prefetch(operands_->key_offset(cache_, first + block_keys + s), size);
      }
      weights[s] =
          operands_->scale * sum_row(size, [=, key = keys + (s * size)](Index c) { return q[c] * key[c]; });
      largest = std::max(largest, weights[s]);
    }
    FLOPWATCH_SIMD
    for (Index s = 0; s < block_keys; ++s) weights[s] = weight_of(weights[s] - largest);
    float& before = largest_[to_size(query)];
    float factor = weight_of(before - largest);
    before = largest;
    totals_[to_size(query)] =
        (factor * totals_[to_size(query)]) + sum_row(block_keys, [=](Index s) { return weights[s]; });
    float* const y = y_ + (query * size);
    for (Index s = 0; s < count; s += 4, factor = 1) {
      // A key beyond the last has no weight, and stands on the last one's value.
      const auto row = [&](Index i) { return values + (std::min(s + i, count - 1) * size); };
      const std::array v{row(0), row(1), row(2), row(3)};
      const std::array w{weights[s], weights[s + 1], weights[s + 2], weights[s + 3]};
      FLOPWATCH_SIMD
      for (Index c = 0; c < size; ++c)
        y[c] = (factor * y[c]) + (w[0] * v[0][c]) + (w[1] * v[1][c]) + (w[2] * v[2][c]) + (w[3] * v[3][c]);
    }
  }

  const AttentionOperands* operands_;
  Index size_;
  Index cache_;
  Span queries_;
  float* q_;
  float* y_;
  float* buffer_;
  std::array<float, most_queries> largest_{};
  std::array<float, most_queries> totals_{};
};

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
