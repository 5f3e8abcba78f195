#pragma once

// Runs an f32 kernel on 16-bit operands, through whole copies of them in the workspace.

#include <cstddef>
#include <utility>
#include <vector>

#include "flopwatch/kernels/cpu/epilogue.hpp"

namespace flopwatch::detail::cpu {

/// Leaves the gaps between rows alone.
inline void convert_operand(const Operand& operand, Stored from, Stored to, int threads) {
  for_output_runs(operand, false, threads, [&](Index i, Index, Index count) {
    to.write(i, count, from.read(i, count, to.is_wide() ? to.place(i, nullptr) : nullptr));
  });
}

/// Lets the kernel's packing read 16 bits.
inline void widen_before_packing(Packing& packing, const Operand& operand, int threads) {
  const Index offset = round_up(packing.bytes, tensor_alignment);
  packing.bytes = sum({offset, product({stored_elements(operand), size_of(DType::f32)})});
  packing.run = [=, pack = std::move(packing.run)](const void* source, void* packed) {
    // NOLINTNEXTLINE(*-const-cast): it is only read
    convert_operand(operand, {const_cast<void*>(source), operand.dtype},
                    {offset_by(packed, offset), DType::f32}, threads);
    pack(offset_by(packed, offset), packed);
  };
}

/// `kernel` is for `wide`, which is `op` with f32 throughout.
inline Kernel with_widening(Kernel kernel, const Op& op, const Op& wide, int threads) {
  std::vector<std::pair<std::size_t, Index>> copies;
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    const Operand& operand = op.operands()[i];
    if (operand.dtype == wide.operands()[i].dtype) continue;
    if (kernel.packing && kernel.packing->operand == operand.name) {
      widen_before_packing(*kernel.packing, operand, threads);
    } else {
      copies.emplace_back(i, reserve_workspace(kernel, stored_bytes(wide.operands()[i])));
    }
  }
  kernel.name += ", in f32";
  kernel.arithmetic = DType::f32;
  kernel.run = [=, run = std::move(kernel.run)](const Arguments& given) {
    Arguments arguments = given;
    arguments.operands = &wide.operands();
    for (const auto& [i, offset] : copies) {
      const Operand& operand = op.operands()[i];
      arguments.pointers[i] = offset_by(given.workspace, offset);
      if (operand.access != Access::write)
        convert_operand(operand, {given.pointers[i], operand.dtype}, {arguments.pointers[i], DType::f32},
                        threads);
    }
    run(arguments);
    for (const auto& [i, offset] : copies) {
      const Operand& operand = op.operands()[i];
      if (operand.access != Access::read)
        convert_operand(operand, {arguments.pointers[i], DType::f32}, {given.pointers[i], operand.dtype},
                        threads);
    }
  };
  return kernel;
}

}  // namespace flopwatch::detail::cpu
