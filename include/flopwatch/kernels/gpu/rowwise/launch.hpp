#pragma once

// The ops that normalise whole rows.

#include <cstdint>

#include "flopwatch/kernels/gpu/channelwise/device.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/kernels/gpu/rowwise/device.hpp"
#include "flopwatch/ops/layer_norm.hpp"
#include "flopwatch/ops/softmax.hpp"

namespace flopwatch::detail::gpu {

/// `bind(rows, arguments)` gives the kernel.
template <class Target, class Bind>
Kernel by_rows(const Launcher<Target>& launch, DType dtype, Index count, Index width, Bind bind) {
  const Rows rows = Rows::over(dtype, count, width, launch.processors);
  return named(0, [=](const Arguments& given) { launch(rows.blocks(launch.warp_width), bind(rows, given)); });
}

inline NormalizedRows saved_by_norm(const Arguments& given) {
  return {given.get<void>("x"), given.get<void>("dy"), given.get<float>("mean"),
          given.get<float>("inverse_deviation")};
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const LayerNorm& op) {
  const DType dtype = float_type(op.dtype);
  return by_rows(launch, dtype, op.rows, op.channels, [=](const Rows& rows, const Arguments& given) {
    return NormalizeRows{rows,
                         given.get<void>("x"),
                         given.get<float>("gamma"),
                         given.get<float>("beta"),
                         static_cast<float>(op.epsilon),
                         given.get<void>("y"),
                         given.get<float>("mean"),
                         given.get<float>("inverse_deviation")};
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const LayerNormBackward& op) {
  const DType dtype = float_type(op.dtype);
  if (!op.parameters) {
    return by_rows(launch, dtype, op.rows, op.channels, [](const Rows& rows, const Arguments& given) {
      return NormalizeRowsBackward{rows, saved_by_norm(given), given.get<float>("gamma"),
                                   given.get<void>("dx")};
    });
  }
  const ChannelGrid grid = ChannelGrid::over(op.rows, op.channels, DType::f32, 8 * launch.processors, 4);
  return named(Index{grid.slices} * 2 * op.channels * size_of(DType::f32), [=](const Arguments& given) {
    auto* const sums = static_cast<float*>(given.workspace);
    launch(grid.blocks(), NormalizedSums{grid, kernel_type(dtype), saved_by_norm(given), sums});
    launch(divide_up(grid.channels, ChannelTotals::across),
           ChannelTotals{.sums = sums,
                         .slices = grid.slices,
                         .channels = grid.channels,
                         .dbeta = given.get<float>("dbeta"),
                         .dgamma = given.get<float>("dgamma")});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Softmax& op) {
  const DType dtype = float_type(op.dtype);
  const int count = countable(op.batch * op.rows);
  const auto scale = static_cast<float>(op.scale);
  if (op.backward) {
    return by_rows(launch, dtype, count, op.width, [=](const Rows& rows, const Arguments& given) {
      return SoftmaxRowsBackward{rows, scale, given.get<void>("y"), given.get<void>("dy"),
                                 given.get<void>("dx")};
    });
  }
  return by_rows(
      launch, dtype, count, op.width, [=, each = Divisor(op.rows)](const Rows& rows, const Arguments& given) {
        return SoftmaxRows{
            rows, scale, given.get<void>("x"), given.get<std::int32_t>("mask"), each, given.get<void>("y")};
      });
}

}  // namespace flopwatch::detail::gpu
