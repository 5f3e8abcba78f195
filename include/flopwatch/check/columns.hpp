#pragma once

// The columns of a product: a matmul's n, and the channels of a convolution that only its second operand and
// its output have. The output is linear in each column of that operand, and in no other.

#include <cstddef>

#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

/// An operand as [outer, columns, stride].
struct ColumnAxis {
  Index columns = 1;
  Index stride = 1;

  /// For any operand of a product but the first. A bias has one value for each column.
  ColumnAxis(const Op& op, std::size_t position) {
    const ProductForm form = op.data().product.value_or(ProductForm{});
    columns = form.columns;
    stride = form.column_strides[position == 1 ? 0 : 1];
  }

  [[nodiscard]] Index column_of(Index number) const { return number / stride % columns; }

  /// The number of the element that lies in `column` of an operand with `count` columns, and elsewhere as
  /// this one.
  [[nodiscard]] Index moved(Index number, Index column, Index count) const {
    return (((number / stride / columns * count) + column) * stride) + (number % stride);
  }
};

/// In the repeated fill, column j is a copy of column j modulo this. No vector or tile is a multiple of it
/// wide, so columns that a kernel mixes up differ.
inline constexpr Index distinct_columns = 31;

}  // namespace flopwatch::detail
