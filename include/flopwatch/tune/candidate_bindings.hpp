#pragma once

// Keeps the candidates of a search ready to be timed, in memory that does not grow with their number.

#include <algorithm>
#include <cstddef>
#include <map>

#include "flopwatch/tune/rotation.hpp"

namespace flopwatch::detail {

/// Kernels that pack nothing take the same operands, so they share one set of cold copies. Each of the others
/// needs its own packed weights, and where those are large, only one has them at a time.
class CandidateBindings {
 public:
  /// The kernels and the inputs must outlive it. Without the memory for cold copies, the operands stay hot.
  CandidateBindings(const Kernels& kernels, TimedInputs& inputs, Cache cache, Index most_cold_bytes)
      : kernels_(&kernels), inputs_(&inputs), cache_(cache), most_cold_bytes_(most_cold_bytes) {
    const OpBuffers& buffers = inputs.buffers();
    const Index free = buffers.device().free_bytes().value_or(largest_index);
    Index packed = 0;
    Index largest = 0;
    std::map<std::size_t, Index> distinct;
    for (std::size_t i = 0; i < kernels.size(); ++i) distinct[key_of(i)] = packed_bytes(kernels[i]);
    for (const auto& [key, bytes] : distinct) {
      packed = sum({packed, bytes});
      largest = std::max(largest, bytes);
    }
    Index copies = rotation_bytes(buffers.device().info(), buffers.op(), cache, most_cold_bytes);
    if (sum({copies, largest}) > free) {
      cache_ = Cache::hot;
      copies = 0;
    }
    take_turns_ = distinct.size() > 1 && sum({packed, product({std::ssize(distinct), copies})}) >
                                             std::min(free, most_bytes_together);
  }

  /// Whether each turn of a kernel begins with packing and copying, which takes far longer than a short call.
  [[nodiscard]] bool take_turns() const { return take_turns_; }

  /// Readies the operands of kernel number `index`. The result lasts until the next call.
  RotatingKernel& operands_of(std::size_t index) {
    if (take_turns_ && !bound_.contains(key_of(index))) bound_.clear();
    return bound_.try_emplace(key_of(index), (*kernels_)[index], *inputs_, cache_, most_cold_bytes_)
        .first->second;
  }

 private:
  static constexpr Index most_bytes_together = Index{128} << 20;

  [[nodiscard]] std::size_t key_of(std::size_t index) const {
    return (*kernels_)[index].packing ? index : kernels_->size();
  }

  const Kernels* kernels_;
  TimedInputs* inputs_;
  Cache cache_;
  Index most_cold_bytes_;
  bool take_turns_ = false;
  std::map<std::size_t, RotatingKernel> bound_;
};

}  // namespace flopwatch::detail
