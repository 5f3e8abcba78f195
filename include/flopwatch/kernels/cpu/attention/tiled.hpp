#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "flopwatch/kernels/cpu/attention/operands.hpp"
#include "flopwatch/kernels/cpu/gemm/tilers.hpp"
#include "flopwatch/kernels/cpu/row_sums.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// For many queries. They lie along the lanes of the tile: scores' = keys q', and y' = values' weights. So
/// the cache needs no packing, and the softmax no sum across lanes.
class TiledAttention {
 public:
  static constexpr Index most_queries = 64;

  static Index floats(Index head_size) {
    return (2 * (most_queries + block_keys) * head_size) + (block_keys * most_queries);
  }

  TiledAttention(const Tiler& tiler, const AttentionOperands& operands, Index cache, Span queries,
                 float* memory)
      : tiler_(&tiler),
        operands_(&operands),
        size_(operands.shape.head_size),
        cache_(cache),
        queries_(queries),
        q_(memory),
        y_(q_ + (most_queries * size_)),
        scores_(y_ + (most_queries * size_)),
        buffer_(scores_ + (block_keys * most_queries)) {}

  void run() {
    start();
    const Index end = operands_->seen_by(queries_.end - 1);
    for (Index first = 0; first < end; first += block_keys) {
      const Index count = std::min(block_keys, end - first) * size_;
      const Index at = operands_->key_offset(cache_, first);
      const float* const keys = operands_->keys.read(at, count, buffer_);
      const float* const values = operands_->values.read(at, count, buffer_ + (block_keys * size_));
      for (Index lane = 0; lane < queries_.size(); lane += tiler_->columns)
        add_block(lane, first, keys, values);
    }
    for (Index lane = 0; lane < queries_.size(); ++lane) {
      for (Index c = 0; c < size_; ++c) buffer_[c] = y_[place(lane, c)] / totals_[to_size(lane)];
      operands_->y.write(operands_->query_offset(cache_, queries_.begin + lane), size_, buffer_);
    }
  }

 private:
  static constexpr Index block_keys = 96;

  [[nodiscard]] Index place(Index lane, Index c) const {
    const Index within = lane & (tiler_->columns - 1);
    return ((lane - within) * size_) + (c * tiler_->columns) + within;
  }

  void start() {
    std::fill_n(q_, 2 * most_queries * size_, 0.0F);
    largest_.fill(lowest_score);
    for (Index lane = 0; lane < most_queries; ++lane)
      seen_[to_size(lane)] = static_cast<std::int32_t>(operands_->seen_by(queries_.begin + lane));
    for (Index lane = 0; lane < queries_.size(); ++lane) {
      const float* const q =
          operands_->q.read(operands_->query_offset(cache_, queries_.begin + lane), size_, buffer_);
      for (Index c = 0; c < size_; ++c) q_[place(lane, c)] = q[c] * operands_->scale;
    }
  }

  /// For the panel that starts at `lane`.
  void add_block(Index lane, Index first, const float* keys, const float* values) {
    const Index used = std::min(tiler_->columns, queries_.size() - lane);
    const Index count = std::min<Index>(block_keys, seen_[to_size(lane + used - 1)] - first);
    if (count <= 0) return;
    const Index columns = round_up(used, 16);
    float* const y = y_ + (lane * size_);
    multiply_panel(*tiler_, {keys, count, size_, size_, 1}, q_ + (lane * size_), columns, scores_, false);
    for (Index j = 0; j < columns; j += 16) weigh(lane + j, first, count, scores_ + j, y + j);
    multiply_panel(*tiler_, {values, size_, count, 1, size_}, scores_, columns, y, true);
  }

  /// Turns the scores of 16 queries into weights, and rescales what they have summed before.
  void weigh(Index lane, Index first, Index count, float* scores, float* y) {
    const Index pitch = tiler_->columns;
    const std::int32_t* const seen = seen_.data() + lane;
    float* const largest = largest_.data() + lane;
    float* const totals = totals_.data() + lane;
    std::array<float, 16> storage{};
    float* const factors = storage.data();
    std::copy_n(largest, 16, factors);
    for (Index s = 0; s < count; ++s) {
      float* const row = scores + (s * pitch);
      const auto key = static_cast<std::int32_t>(first + s);
      FLOPWATCH_SIMD
      for (Index j = 0; j < 16; ++j) {
        row[j] = select(key < seen[j], row[j], lowest_score);
        largest[j] = select(row[j] > largest[j], row[j], largest[j]);
      }
    }
    FLOPWATCH_SIMD
    for (Index j = 0; j < 16; ++j) {
      factors[j] = weight_of(factors[j] - largest[j]);
      totals[j] *= factors[j];
    }
    for (Index s = 0; s < count; ++s) {
      float* const row = scores + (s * pitch);
      FLOPWATCH_SIMD
      for (Index j = 0; j < 16; ++j) {
        row[j] = weight_of(row[j] - largest[j]);
        totals[j] += row[j];
      }
    }
    for (Index c = 0; c < size_; ++c) {
      FLOPWATCH_SIMD
      for (Index j = 0; j < 16; ++j) y[(c * pitch) + j] *= factors[j];
    }
  }

  const Tiler* tiler_;
  const AttentionOperands* operands_;
  Index size_;
  Index cache_;
  Span queries_;
  float* q_;
  float* y_;
  float* scores_;
  float* buffer_;
  std::array<float, most_queries> largest_{};
  std::array<float, most_queries> totals_{};
  std::array<std::int32_t, most_queries> seen_{};
};

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
