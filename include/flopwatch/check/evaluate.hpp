#pragma once

// Runs an op's reference on vectors of float64.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "flopwatch/core/convert.hpp"
#include "flopwatch/ops/common/epilogue_reference.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

/// The elements of each operand.
using OperandValues = std::vector<std::vector<double>>;

/// A copy of `rows` rows of `width` values, with another distance from one row to the next.
inline std::vector<double> with_pitch(const std::vector<double>& values, Index rows, Index width, Index from,
                                      Index to) {
  std::vector<double> moved(to_size(((rows - 1) * to) + width));
  for (Index row = 0; row < rows; ++row)
    std::copy_n(values.begin() + (row * from), width, moved.begin() + (row * to));
  return moved;
}

/// Overwrites the outputs among `values`, which are laid out as the operands are.
inline void evaluate_as_stored(const Op& op, OperandValues& values) {
  const Operands& operands = op.operands();
  Arguments arguments{.operands = &operands};
  std::vector<std::vector<std::byte>> integers(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    arguments.pointers[i] = values[i].data();
    if (is_floating(operands[i].dtype)) continue;
    integers[i].resize(values[i].size() * to_size(size_of(operands[i].dtype)));
    arguments.pointers[i] = integers[i].data();
    convert_from_double(values[i].data(), integers[i].data(), operands[i].dtype, std::ssize(values[i]));
  }
  op.reference()(op, arguments);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!integers[i].empty())
      convert_to(integers[i].data(), operands[i].dtype, values[i].data(), std::ssize(values[i]));
  }
}

/// Overwrites the outputs among `values`, which are dense even where a user's op has gaps between rows.
inline void evaluate(const Op& op, OperandValues& values) {
  const auto lay_out = [&](bool dense) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Operand& operand = op.operands()[i];
      if (operand.pitch == 0) continue;
      const Index width = operand.shape.back();
      values[i] = with_pitch(values[i], element_count(operand.shape) / width, width,
                             dense ? operand.pitch : width, dense ? width : operand.pitch);
    }
  };
  lay_out(false);
  evaluate_as_stored(op, values);
  lay_out(true);
}

/// A product's output for some of its rows, from their `sums`. `values` holds those rows of the other
/// operands.
inline std::vector<double> with_epilogue(const Op& op, OperandValues values,
                                         const std::vector<double>& sums) {
  Operands operands = op.operands();
  const Index width = operands.back().shape.back();
  operands.back().shape = {std::ssize(sums) / width, width};
  Arguments arguments{.operands = &operands};
  for (std::size_t i = 0; i < values.size(); ++i) arguments.pointers[i] = values[i].data();
  with_epilogue<double>(*epilogue_of(op), arguments, [&] {
    std::ranges::transform(values.back(), sums, values.back().begin(), std::plus());
  });
  return std::move(values.back());
}

}  // namespace flopwatch::detail
