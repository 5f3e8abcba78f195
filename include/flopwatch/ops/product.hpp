#pragma once

// What the check and the kernels must know of a GEMM or a convolution, which sums products of its first two
// operands.

#include <array>

#include "flopwatch/ops/box.hpp"
#include "flopwatch/ops/common/epilogue.hpp"

namespace flopwatch::detail {

struct ProductForm {
  Epilogue epilogue{};
  Math math = Math::ieee;
  /// The second operand as [outer, summed, inner], where one output sums over the middle axis only.
  std::array<Index, 3> summed_axes{};
  /// The length of the axis that only the second operand and the output have, within one group.
  Index columns = 1;
  /// How many elements lie between two columns: in the second operand, and in the output.
  std::array<Index, 2> column_strides{1, 1};
};

/// The parts of the two inputs and of the output that a piece of a product works on.
using PieceBoxes = std::array<Box, 3>;

/// Describes `count` elements as [outer, summed, inner].
constexpr std::array<Index, 3> summed_between(Index count, Index outer, Index inner) {
  return {outer, count / outer / inner, inner};
}

}  // namespace flopwatch::detail
