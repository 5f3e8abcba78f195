#pragma once

#include <cstdint>

#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/kernels/gpu/loss/device.hpp"
#include "flopwatch/kernels/gpu/optimizer/launch.hpp"
#include "flopwatch/ops/mean_absolute_error.hpp"
#include "flopwatch/ops/softmax_cross_entropy.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const SoftmaxCrossEntropy& op) {
  const DType dtype = float_type(op.dtype);
  const Rows rows = Rows::over(dtype, op.rows, op.classes, launch.processors);
  return named(op.rows * size_of(DType::f32), [=](const Arguments& given) {
    auto* const losses = static_cast<float*>(given.workspace);
    launch(rows.blocks(launch.warp_width),
           CrossEntropy{rows, given.get<void>("x"), given.get<std::int32_t>("labels"),
                        given.get<float>("scale"), losses, given.get<void>("dx")});
    launch(1, Total{losses, op.rows, static_cast<float>(op.rows), given.get<float>("loss")});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const MeanAbsoluteError& op) {
  const DType dtype = float_type(op.dtype);
  const Index blocks = strided(launch, dtype, op.count).blocks;
  return named(blocks * size_of(DType::f32), [=](const Arguments& given) {
    auto* const losses = static_cast<float*>(given.workspace);
    launch(blocks, AbsoluteError{kernel_type(dtype), op.count, blocks, given.get<void>("x"),
                                 given.get<void>("labels"), given.get<float>("scale"), losses,
                                 given.get<void>("dx")});
    launch(1, Total{losses, blocks, static_cast<float>(op.count), given.get<float>("loss")});
  });
}

}  // namespace flopwatch::detail::gpu
