#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "flopwatch/check/user_kernel.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API detail::FittedKernel UserKernel::fit(const Op& op) const {
  return detail::in_context([&] { return op.text(); },
                            [&] {
                              require_traits(op);
                              require_signature(op);
                              const Kernel kernel{.name = name_,
                                                  .run = run_,
                                                  .workspace_bytes = traits_.workspace_bytes,
                                                  .packing = traits_.packing,
                                                  .algorithm = traits_.algorithm,
                                                  .accumulator = traits_.accumulator,
                                                  .alignment = traits_.alignment,
                                                  .tolerance = traits_.tolerance,
                                                  .finite_only = traits_.finite_only,
                                                  .from_user = true};
                              return detail::FittedKernel{kernel, storages(op)};
                            });
}

FLOPWATCH_API void UserKernel::require_traits(const Op& op) const {
  if (traits_.accumulator) detail::float_type(traits_.accumulator);
  if (traits_.workspace_bytes < 0)
    detail::bad_input("workspace_bytes is ", traits_.workspace_bytes, "; it must not be negative");
  if (traits_.alignment < 0 || traits_.alignment > detail::tensor_alignment ||
      (traits_.alignment & (traits_.alignment - 1)) != 0)
    detail::bad_input("the alignment is ", traits_.alignment, "; it must be 0, or a power of two up to ",
                      detail::tensor_alignment);
  const Tolerance tolerance = traits_.tolerance.value_or(Tolerance{});
  for (const double part : {tolerance.absolute, tolerance.relative}) {
    if (!detail::is_finite(part) || part < 0)
      detail::bad_input("a part of the tolerance is ", part, "; it must be finite and not negative");
  }
  if (!traits_.packing) return;
  detail::require_positive("the size of the packed operand", traits_.packing->bytes);
  if (!op.position(traits_.packing->operand))
    detail::bad_input("it packs ", detail::in_quotes(traits_.packing->operand), ", which is no operand");
  if (!traits_.packing->run) detail::bad_input("the packing has no `run` function");
}

FLOPWATCH_API void UserKernel::require_signature(const Op& op) const {
  const auto spell = [](const detail::ParameterFacts& type) {
    return detail::concat(type.is_const ? "const " : "", type.dtype ? name_of(*type.dtype) : "void", '*');
  };
  const Operands& operands = op.operands();
  const bool takes_workspace = parameters_.size() == operands.size() + 1 && !parameters_.back().dtype;
  bool matches = takes_workspace || (parameters_.size() == operands.size() && traits_.workspace_bytes == 0);
  std::vector<std::string> wanted;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool input = operands[i].access == Access::read;
    if (!input && packs(operands[i]))
      detail::bad_input(operands[i].name, " is an output, so it cannot be packed");
    wanted.push_back(detail::concat(spell({operands[i].dtype, input}), ' ', operands[i].name));
    matches = matches && (parameters_[i].dtype == operands[i].dtype || packs(operands[i])) &&
              (input || !parameters_[i].is_const);
  }
  if (matches) return;
  if (traits_.workspace_bytes > 0) wanted.emplace_back("void* workspace");
  std::vector<std::string> taken(parameters_.size());
  std::ranges::transform(parameters_, taken.begin(), spell);
  detail::bad_input("the kernel takes (", detail::join(taken, ", "), "), and must take (",
                    detail::join(wanted, ", "), ')');
}

FLOPWATCH_API detail::Storages UserKernel::storages(const Op& op) const {
  detail::Storages all;
  for (const Operand& operand : op.operands()) {
    const detail::ParameterFacts& facts = parameters_[all.size()];
    if (packs(operand) && !facts.is_pointer)
      detail::bad_input(operand.name, " is packed, so it has no shape; take it as a pointer");
    detail::require_fitting_shape(facts, operand);
    all.push_back(detail::storage_in(operand, traits_.layout, traits_.filter, traits_.images));
    if (!facts.column_major) continue;
    if (all.back().is_reordered())
      detail::bad_input(operand.name, " has a layout, so it cannot be a column-major matrix too");
    all.back() = detail::column_major(operand);
  }
  return all;
}

}  // namespace flopwatch
