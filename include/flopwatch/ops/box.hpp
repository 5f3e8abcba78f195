#pragma once

// Rectangular parts of a tensor.

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "flopwatch/core/shape.hpp"

namespace flopwatch::detail {

struct IndexRange {
  Index first = 0;
  Index count = 0;

  [[nodiscard]] Index end() const { return first + count; }
  friend bool operator==(const IndexRange&, const IndexRange&) = default;
};

/// The second is the longer, if they differ.
inline std::array<IndexRange, 2> halves_of(IndexRange range) {
  const Index half = range.count / 2;
  return {{{range.first, half}, {range.first + half, range.count - half}}};
}

inline IndexRange overlap(IndexRange one, IndexRange other) {
  const Index first = std::max(one.first, other.first);
  return {first, std::max<Index>(std::min(one.end(), other.end()) - first, 0)};
}

/// A range on each axis.
using Box = std::vector<IndexRange>;

inline Box whole_box(const Shape& shape) {
  Box box;
  for (const Index extent : shape) box.push_back({0, extent});
  return box;
}

inline Index elements_in(const Box& box) {
  Index count = 1;
  for (const IndexRange& range : box) count *= range.count;
  return count;
}

/// Adds the elements that lie in both boxes. Boxes that differ have four axes.
inline void add_overlap(const std::vector<double>& source, const Box& from, std::vector<double>& target,
                        const Box& to) {
  if (from == to) {
    std::ranges::transform(source, target, target.begin(), std::plus());
    return;
  }
  Box both;
  for (std::size_t axis = 0; axis < from.size(); ++axis) both.push_back(overlap(from[axis], to[axis]));
  for (Index row = 0; row < both[0].count * both[1].count * both[2].count; ++row) {
    const std::array at{row / both[2].count / both[1].count, row / both[2].count % both[1].count,
                        row % both[2].count, Index{0}};
    const auto start_in = [&](const Box& box) {
      Index offset = 0;
      for (std::size_t axis = 0; axis < at.size(); ++axis)
        offset = (offset * box[axis].count) + at[axis] + both[axis].first - box[axis].first;
      return offset;
    };
    const auto first = source.begin() + start_in(from);
    const auto place = target.begin() + start_in(to);
    std::transform(first, first + both[3].count, place, place, std::plus());
  }
}

}  // namespace flopwatch::detail
