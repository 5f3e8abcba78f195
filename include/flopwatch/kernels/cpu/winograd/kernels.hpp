#pragma once

// Winograd's convolution as a candidate. It does a quarter of the multiplications for a filter of 3 x 3, and
// 36% of them for one of 5 x 5, if the tiles fill the image.

#include <concepts>
#include <memory>

#include "flopwatch/kernels/cpu/gemm/kernels.hpp"
#include "flopwatch/kernels/cpu/winograd/convolution.hpp"
#include "flopwatch/kernels/cpu/winograd/weight_gradient.hpp"
#include "flopwatch/ops/conv/winograd.hpp"

namespace flopwatch::detail::cpu::winograd {

template <std::same_as<Conv> D>
Kernel convolution_kernel(const Tiler& tiler, const D& op, int threads) {
  const auto convolution = std::make_shared<const Convolution>(tiler, op, threads);
  return {.run =
              [=](const Arguments& arguments) {
                convolution->run(ConvolutionOperands(arguments), static_cast<float*>(arguments.workspace));
              },
          .workspace_bytes = product({convolution->workspace_floats(), size_of(DType::f32)}),
          .packing = Packing{"w", product({convolution->packed_floats(), size_of(DType::f32)}),
                             [=](const void* w, void* packed) {
                               convolution->pack(static_cast<const float*>(w), static_cast<float*>(packed));
                             }}};
}

template <std::same_as<Conv> D>
Kernel weight_gradient_kernel(const Tiler& tiler, const D& op, int threads) {
  const auto gradient = std::make_shared<const WeightGradient>(tiler, op, threads);
  return {.run =
              [=](const Arguments& arguments) {
                gradient->run({arguments, "x"}, {arguments, "dy"}, arguments.get<float>("dw"),
                              static_cast<float*>(arguments.workspace));
              },
          .workspace_bytes = product({gradient->workspace_floats(), size_of(DType::f32)})};
}

/// For an op that `suits_winograd`, and whose weights are f32.
template <std::same_as<Conv> D>
Kernel make_kernel(const Tiler& tiler, const D& op, int threads) {
  Kernel kernel = op.pass == ConvPass::backward_weights ? weight_gradient_kernel(tiler, op, threads)
                                                        : convolution_kernel(tiler, op, threads);
  kernel.name = concat("flopwatch winograd:", tiler.name);
  kernel.algorithm = Algorithm::winograd;
  kernel.flops = product({2, points, Tiling(op).tiles(), op.in_channels, op.out_channels});
  return kernel;
}

}  // namespace flopwatch::detail::cpu::winograd
