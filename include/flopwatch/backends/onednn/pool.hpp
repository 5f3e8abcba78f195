#pragma once

#include <concepts>
#include <dnnl.hpp>

#include "flopwatch/backends/onednn/primitive.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch::detail::onednn {

/// The forward pass only: oneDNN's backward pass needs indices that the op does not keep.
template <std::same_as<Pool> D>
void add_kernels(Kernels& kernels, const Context& context, const D& op) {
  const DType dtype = float_type(op.dtype);
  if (op.backward || !has_instructions(dtype)) return;
  const Layout x({op.batch, op.channels, op.input.height, op.input.width}, type_of(dtype), Tag::nhwc);
  const Layout y({op.batch, op.channels, op.output().height, op.output().width}, type_of(dtype), Tag::nhwc);
  dnnl::algorithm algorithm = dnnl::algorithm::pooling_max;
  if (op.mode == Pooling::average) algorithm = dnnl::algorithm::pooling_avg_include_padding;
  if (op.mode == Pooling::average_inside) algorithm = dnnl::algorithm::pooling_avg_exclude_padding;
  const dnnl::pooling_forward::primitive_desc description(
      context.engine, dnnl::prop_kind::forward_inference, algorithm, x, y,
      {op.stride.height, op.stride.width}, {op.kernel.height, op.kernel.width}, {0, 0},
      {op.padding.top, op.padding.left}, {op.padding.bottom, op.padding.right}, attributes(), true);
  if (description)
    kernels.push_back(
        primitive_kernel(context, description, {{DNNL_ARG_SRC, "x", x}, {DNNL_ARG_DST, "y", y}}));
}

}  // namespace flopwatch::detail::onednn
