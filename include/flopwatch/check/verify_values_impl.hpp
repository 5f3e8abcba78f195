#pragma once

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/eigen_types.hpp"
#include "flopwatch/check/verify.hpp"
#include "flopwatch/check/verify_values.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API std::vector<double> HostValues::pick(const Operand& operand,
                                                   std::span<const Index> offsets) const {
  const Index count = is_matrix_ ? element_count(operand.shape) : stored_elements(operand);
  if (dtype_ != operand.dtype)
    detail::bad_input(operand.name, " holds ", name_of(dtype_), ", not ", name_of(operand.dtype));
  const bool padded = !is_matrix_ && operand.pitch != 0 && rows_ * columns_ > count;
  if ((rows_ * columns_ != count && !padded) || (is_matrix_ && columns_ != detail::matrix_columns(operand))) {
    detail::bad_input(operand.name, " has ",
                      is_matrix_ ? detail::concat(rows_, 'x', columns_) : detail::concat(rows_ * columns_),
                      " elements, and must be ", detail::format_shape(operand.shape));
  }
  const Index width = is_matrix_ ? std::max(columns_, operand.pitch) : columns_;
  std::vector<double> values;
  values.reserve(offsets.size());
  detail::visit_dtype(dtype_, [&]<class T>(T) {
    for (const Index offset : offsets) {
      const Index at = (offset / width * row_stride_) + (offset % width * column_stride_);
      values.push_back(detail::convert_element<double>(static_cast<const T*>(data_)[at]));
    }
  });
  return values;
}

namespace detail {

FLOPWATCH_API Check check_values(const Op& op, const std::vector<HostValues>& given,
                                 const KernelTraits& traits) {
  const Operands& operands = op.operands();
  if (given.size() != operands.size())
    bad_input("the op has ", operands.size(), " operands, not ", given.size());
  Storages storages;
  for (const Operand& operand : operands) {
    if (operand.access == Access::update)
      bad_input(operand.name, " is updated, and its old values are unknown; use verify");
    storages.push_back(storage_in(operand, traits.layout, traits.filter, traits.images));
  }
  const auto read = [&](std::size_t i, std::span<const Index> offsets) {
    return given[i].pick(operands[i], offsets);
  };
  const Numerics numerics{float_type(traits.accumulator.value_or(accumulator_of(op.dtype()))),
                          traits.algorithm,
                          true,
                          {},
                          traits.tolerance};
  for (std::size_t i = 0; i < given.size(); ++i) (void)read(i, {});  // Throws for a wrong type or size.
  const ReadOutput written = [&](std::size_t i, const Picks& picks) { return read(i, picks.offsets); };
  const Oracle oracle({std::move(storages), read}, Fill::dense, numerics);
  // Data that is not made for the purpose has no repeated columns, so what cannot be projected is worked out
  // whole.
  const Slice some(op, covered_budget, 1);
  const Slice slice = can_cover(op, some, Fill::dense) ? some : Slice::whole(op);
  Check check{.passed = true};
  for (const Judgement& judged : judge_call(op, slice, oracle, written, true, 1)) {
    check = {judged.wrong == 0, std::max(check.error, judged.error), check.elements + judged.checked,
             judged.wrong == 0 ? "" : concat(judged.worst, judged.extent, " (", op.text(), ')'),
             traits.tolerance};
    if (!check.passed) break;
  }
  return check;
}

}  // namespace detail

}  // namespace flopwatch
