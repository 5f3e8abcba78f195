#pragma once

#include <algorithm>
#include <cstddef>
#include <dnnl.hpp>
#include <utility>
#include <vector>

#include "flopwatch/backends/onednn/primitive.hpp"
#include "flopwatch/kernels/cpu/epilogue.hpp"
#include "flopwatch/ops/matmul.hpp"

namespace flopwatch::detail::onednn {

inline Layout matrix_layout(Index batch, Index rows, Index columns, MatrixStrides strides, DType dtype) {
  const Index whole = std::max(rows * strides.row, columns * strides.column);
  return {
      {strides.batch == 0 ? 1 : batch, rows, columns}, type_of(dtype), {whole, strides.row, strides.column}};
}

inline void add_matmul_primitives(Kernels& kernels, const Context& context, const Matmul& op, bool pack_b) {
  const DType type = float_type(op.dtype);
  if (!pack_b && op.b_dtype.value_or(type) != type) return;
  const Layout a = matrix_layout(op.batch, op.m, op.k, a_strides(op), type);
  const Layout b = matrix_layout(op.batch, op.k, op.n, b_strides(op), op.b_dtype.value_or(type));
  const Layout c = matrix_layout(op.batch, op.m, op.n, c_strides(op), op.c_dtype.value_or(type));
  const Layout bias = op.epilogue.bias ? Layout({1, 1, op.n}, f32, Tag::abc) : Layout();
  const dnnl::matmul::primitive_desc first(
      context.engine, a, pack_b ? Layout(b.get_dims(), type_of(type), Tag::any) : b, bias, c,
      attributes(op.accumulate || op.epilogue.residual, op.epilogue.activation), true);
  if (pack_b && first && first.weights_desc() == b) return;
  const std::ptrdiff_t before = std::ssize(kernels);
  add_implementations(kernels, first, [&](const dnnl::matmul::primitive_desc& description) {
    std::vector<Binding> bindings{
        {DNNL_ARG_SRC, "a", a}, {DNNL_ARG_WEIGHTS, "b", description.weights_desc()}, {DNNL_ARG_DST, "c", c}};
    if (op.epilogue.bias) bindings.push_back({DNNL_ARG_BIAS, "bias", bias});
    Kernel kernel = with_packing(primitive_kernel(context, description, bindings), context, "b", b,
                                 description.weights_desc());
    if (kernel.packing) kernel.name += ", packed";
    kernel = cpu::with_residual_first(std::move(kernel), op.epilogue, context.threads);
    return cpu::with_epilogue_after(std::move(kernel), Op(op), {.derivative = op.epilogue.derivative},
                                    context.threads);
  });
  // An implementation that keeps the plain layout has been listed already.
  if (pack_b && op.b_dtype.value_or(type) == type)
    kernels.erase(std::remove_if(kernels.begin() + before, kernels.end(),
                                 [](const Kernel& kernel) { return !kernel.packing; }),
                  kernels.end());
}

inline Kernel sgemm_kernel(const Matmul& op, int threads) {
  const auto run = [op, threads](const Arguments& arguments) {
    const ThreadScope scope(threads);
    const MatrixStrides a = a_strides(op);
    const MatrixStrides b = b_strides(op);
    const MatrixStrides c = c_strides(op);
    for (Index i = 0; i < op.batch; ++i) {
      Primitive::require_success(dnnl_sgemm(op.transpose_a ? 'T' : 'N', op.transpose_b ? 'T' : 'N', op.m,
                                            op.n, op.k, 1, arguments.get<float>("a") + (i * a.batch),
                                            a.row * a.column, arguments.get<float>("b") + (i * b.batch),
                                            b.row * b.column, op.accumulate || op.epilogue.residual ? 1 : 0,
                                            arguments.get<float>("c") + (i * c.batch), c.row));
    }
  };
  return cpu::with_whole_epilogue({.name = "onednn sgemm", .run = run, .vendor = true}, Op(op), op.epilogue,
                                  threads);
}

inline void add_kernels(Kernels& kernels, const Context& context, const Matmul& op) {
  if (op.dtype == DType::f32) kernels.push_back(sgemm_kernel(op, context.threads));
  if (op.broadcast_a && op.broadcast_b && op.batch > 1)
    return;  // The primitive wants one input to have the batch.
  add_matmul_primitives(kernels, context, op, false);
  add_matmul_primitives(kernels, context, op, true);
}

}  // namespace flopwatch::detail::onednn
