#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "flopwatch/backends/reference/evaluate.hpp"
#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/device/kernel.hpp"

namespace flopwatch::detail::reference {

/// Converts an operand's elements, and leaves the gaps between its rows alone.
inline void convert_rows(const Operand& operand, void* source, DType from, void* target, DType to) {
  const Index count = element_count(operand.shape);
  const Index width = operand.pitch == 0 ? count : operand.shape.back();
  for (Index row = 0; row < count / width; ++row) {
    const Index first = row * operand.pitch;
    convert(offset_by(source, first * size_of(from)), from, offset_by(target, first * size_of(to)), to,
            width);
  }
}

/// Computes in double if any operand is f64, and else in float. Operands of other types go through the
/// workspace.
inline Kernel make_kernel(const Op& op) {
  const bool wide =
      find_function<float>(op) == nullptr ||
      std::ranges::any_of(op.operands(), [](const Operand& operand) { return operand.dtype == DType::f64; });
  const DType type = wide ? DType::f64 : DType::f32;
  const Op::ReferenceFunction function = wide ? find_function<double>(op) : find_function<float>(op);

  struct Converted {
    std::size_t position;
    Index offset;
  };
  std::vector<Converted> converted;
  Kernel kernel{.name = "reference", .vendor = true, .arithmetic = type};
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    const Operand& operand = op.operands()[i];
    if (!is_floating(operand.dtype) || operand.dtype == type) continue;
    converted.push_back({i, reserve_workspace(kernel, product({stored_elements(operand), size_of(type)}))});
  }
  if (!converted.empty()) kernel.name = concat("reference, emulated in ", name_of(type));
  if (size_of(op.dtype()) == 2) kernel.warning = emulation_warning(op.dtype(), type);
  kernel.run = [op, type, function, converted](const Arguments& given) {
    Arguments arguments = given;
    for (const auto& [i, offset] : converted) {
      const Operand& operand = op.operands()[i];
      arguments.pointers[i] = offset_by(given.workspace, offset);
      if (operand.access != Access::write)
        convert_rows(operand, given.pointers[i], operand.dtype, arguments.pointers[i], type);
    }
    function(op, arguments);
    for (const auto& [i, offset] : converted) {
      const Operand& operand = op.operands()[i];
      if (operand.access != Access::read)
        convert_rows(operand, arguments.pointers[i], type, given.pointers[i], operand.dtype);
    }
  };
  return kernel;
}

}  // namespace flopwatch::detail::reference
