#pragma once

// What the oracle reads and what it gives, a few elements at a time.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "flopwatch/check/picks.hpp"
#include "flopwatch/check/shared_work.hpp"
#include "flopwatch/check/slice.hpp"
#include "flopwatch/check/storage.hpp"
#include "flopwatch/core/nan.hpp"

namespace flopwatch::detail {

/// Where the oracle gets the operands' values from before the run.
struct OracleInputs {
  Storages storages;
  /// Gives the elements at these offsets of operand number `position`.
  std::function<std::vector<double>(std::size_t position, std::span<const Index> offsets)> read;
  int threads = 1;  ///< How many may call `read` at once, and work out a product.

  /// The values of some of the elements in `box`, which is a part of one of the slice's operands.
  [[nodiscard]] std::vector<double> values(const Slice& slice, std::size_t position, const Box& box,
                                           IndexRange some) const {
    std::vector<Index> offsets = slice.numbers(position, box, some);
    storages[position].to_offsets(offsets);
    return read(position, offsets);
  }

  [[nodiscard]] std::vector<double> values(const Slice& slice, std::size_t position, const Box& box) const {
    constexpr Index at_once = 16384;
    const Index count = elements_in(box);
    const Operand& operand = slice.op().operands()[position];
    if (operand.access == Access::write)
      return std::vector<double>(to_size(count), is_floating(operand.dtype) ? not_a_number() : 0);
    if (count <= at_once) return values(slice, position, box, {0, count});
    std::vector<double> all(to_size(count));
    share_work(threads, divide_up(count, at_once), [&](Index part) {
      const Index first = part * at_once;
      std::ranges::copy(values(slice, position, box, {first, std::min(at_once, count - first)}),
                        all.begin() + first);
    });
    return all;
  }
};

/// Some elements of one output, as they should be.
struct Expected {
  std::size_t position = 0;
  Picks picks;
  std::vector<double> values;
  std::vector<double> bounds;
  /// For a product: the values again, with this function applied to each element of the two factors.
  std::function<std::vector<double>(const std::function<double(double)>&)> with_factors{};
};

using ExpectedVisitor = std::function<void(Expected&)>;

}  // namespace flopwatch::detail
