#pragma once

// The parts of an epilogue that a matmul or convolution kernel cannot do itself, as passes before and after
// it.

#include <algorithm>
#include <utility>

#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/stored.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Calls `body(offset, column, count)` on short runs that cover the output, none of which crosses a row's end
/// unless `by_rows` is false and the rows are dense.
template <class Body>
void for_output_runs(const Operand& output, bool by_rows, int threads, const Body& body) {
  const Index count = stored_elements(output);
  if (!by_rows && output.pitch == 0) {
    for_chunks(threads, count, [&](Index first, Index length) { body(first, Index{0}, length); });
    return;
  }
  const Index width = output.shape.back();
  const Index pitch = std::max(output.pitch, width);
  for_rows(threads, divide_up(count, pitch), width, [&](Span rows, Index) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      for (Index column = 0; column < width; column += chunk_elements) {
        body((row * pitch) + column, column, std::min(chunk_elements, width - column));
      }
    }
  });
}

/// For a kernel that adds to its output: starts the output at the residual, if the op has one.
inline Kernel with_residual_first(Kernel kernel, const Epilogue& epilogue, int threads) {
  if (!epilogue.residual) return kernel;
  kernel.run = [run = std::move(kernel.run), threads](const Arguments& arguments) {
    const Operand& output = arguments.operands->back();
    const Stored y(arguments, output.name);
    const Stored residual(arguments, "residual");
    if (residual.data() != y.data()) {
      for_output_runs(output, false, threads, [&](Index i, Index, Index count) {
        Buffers buffers;
        const float* values = residual.read(i, count, buffers.first());
        if (output.access == Access::update) {
          add(y.read(i, count, buffers.second()), values, buffers.first(), count);
          values = buffers.first();
        }
        y.write(i, count, values);
      });
    }
    run(arguments);
  };
  return kernel;
}

/// Applies `rest` to the kernel's output, in one pass. If `rest` has a residual, which may be the output's
/// own memory, the kernel writes to the workspace instead.
inline Kernel with_epilogue_after(Kernel kernel, const Op& op, const Epilogue& rest, int threads) {
  if (rest == Epilogue{}) return kernel;
  const Index offset = rest.residual ? reserve_workspace(kernel, stored_bytes(op.operands().back())) : 0;
  kernel.run = [run = std::move(kernel.run), rest, offset, threads](Arguments arguments) {
    void*& target = arguments.pointers[arguments.operands->size() - 1];
    const Stored y(target, arguments.operands->back().dtype);
    if (rest.residual) target = offset_by(arguments.workspace, offset);
    run(arguments);
    const Stored product(target, arguments.operands->back().dtype);
    const float* const bias = arguments.get<float>("bias");
    const Stored residual(arguments, "residual");
    const Stored saved(arguments, "saved");
    for_output_runs(arguments.operands->back(), rest.bias, threads, [&](Index i, Index column, Index count) {
      Buffers buffers;
      const float* const sums = product.read(i, count, buffers.first());
      float* const values = y.place(i, buffers.first());  // The same as `sums`, unless there is a residual.
      if (rest.residual) add(sums, residual.read(i, count, buffers.second()), values, count);
      if (rest.bias) add(values, bias + column, values, count);
      activate(rest.activation, values, values, count);
      if (rest.derivative != Activation::none)
        activate_backward(rest.derivative, values, saved.read(i, count, buffers.second()), values, count);
      y.write(i, count, values);
    });
  };
  return kernel;
}

/// Completes a matmul kernel that knows no epilogue, and that adds to c if the op accumulates or has a
/// residual.
inline Kernel with_whole_epilogue(Kernel kernel, const Op& op, const Epilogue& epilogue, int threads) {
  Epilogue rest = epilogue;
  rest.residual = false;
  return with_epilogue_after(with_residual_first(std::move(kernel), epilogue, threads), op, rest, threads);
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
