#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "flopwatch/check/storage.hpp"

namespace flopwatch::detail {

/// Some elements of one operand, in the order of their numbers.
struct Picks {
  Picks(std::vector<Index> numbers, const Storage& storage) : offsets(std::move(numbers)) {
    for (Index& offset : offsets) offset = storage.offset_of(offset);
    if (!storage.is_reordered()) return;
    order_.resize(offsets.size());
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    std::ranges::sort(order_, {}, [&](std::size_t i) { return offsets[i]; });
  }

  /// Which pick comes at this place in memory.
  [[nodiscard]] std::size_t in_memory_order(std::size_t place) const {
    return order_.empty() ? place : order_[place];
  }

  std::vector<Index> offsets;

 private:
  std::vector<std::size_t> order_;
};

}  // namespace flopwatch::detail
