#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "flopwatch/backends/reference/eigen_gemm.hpp"
#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/roofs/kernels.hpp"
#include "flopwatch/kernels/cpu/threads.hpp"
#include "flopwatch/ops/products.hpp"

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

/// Runs `function`, which takes each floating-point operand as `type`. Operands of other types go through the
/// workspace.
inline Kernel make_kernel(const Op& op, Op::ReferenceFunction function, DType type) {
  struct Converted {
    std::size_t position;
    Index offset;
  };
  std::vector<Converted> converted;
  Kernel kernel{.name = "reference", .vendor = true, .arithmetic = type, .maker = "reference"};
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

template <class S, class D>
void compute(const Op& op, const Arguments& arguments) {
  if constexpr (ProductDescription<D>) {
    const ThreadScope one_thread(1);  // Eigen would take every CPU of the host, whatever the quota.
    op.as<D>()->template reference<S>(arguments, eigen_multiply_add<S>);
  } else {
    op.as<D>()->template reference<S>(arguments);
  }
}

/// Computes in double if any operand is f64, and else in float.
template <HasFloatReference D>
Kernel make_kernel(const Op& op) {
  if (has_operand_of(op, DType::f64)) return make_kernel(op, compute<double, D>, DType::f64);
  return make_kernel(op, compute<float, D>, DType::f32);
}

class Provider : public CpuRoofProvider {
 public:
  Provider() : CpuRoofProvider(1) {}

  template <OpDescription D>
  [[nodiscard]] static bool accepts(const D& description, const Op& op) {
    return HasFloatReference<D> ? !wants_tf32(op) : CpuRoofProvider::accepts(description, op);
  }

  template <OpDescription D>
  [[nodiscard]] Kernels kernels(const D& description, const Op& op) const {
    if constexpr (HasFloatReference<D>) {
      return {make_kernel<D>(op)};
    } else {
      return CpuRoofProvider::kernels(description, op);
    }
  }
};

}  // namespace flopwatch::detail::reference
