#pragma once

// The ops on each channel of [rows, channels].

#include "flopwatch/kernels/gpu/channelwise/device.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/ops/batch_norm.hpp"
#include "flopwatch/ops/batch_norm_backward.hpp"
#include "flopwatch/ops/bias_gradient.hpp"
#include "flopwatch/ops/fold_batch_norm.hpp"

namespace flopwatch::detail::gpu {

// Each grid has about as many blocks as the device holds at once.
template <class Target>
ChannelGrid summing(const Launcher<Target>& launch, DType dtype, Index rows, Index channels) {
  return ChannelGrid::over(rows, channels, dtype, 2 * launch.processors, 8);
}

template <class Target>
ChannelGrid mapping(const Launcher<Target>& launch, DType dtype, Index rows, Index channels) {
  return ChannelGrid::over(rows, channels, dtype, 12 * launch.processors, 4);
}

inline Index sums_bytes(const ChannelGrid& grid) {
  return Index{grid.slices} * 2 * grid.channels * size_of(DType::f32);
}

template <class Target>
void launch_sums(const Launcher<Target>& launch, DType dtype, const ChannelGrid& grid, const Arguments& given,
                 ChannelTotals totals, const Gate& gate = {}) {
  auto* const sums = static_cast<float*>(given.workspace);
  with_element(dtype, [&](auto element) {
    launch(grid.blocks(), ChannelSums<decltype(element)>{grid, given.get<void>("x"), given.get<void>("dy"),
                                                         given.get<float>("mean"), sums, gate});
  });
  totals.sums = sums;
  totals.slices = grid.slices;
  totals.channels = grid.channels;
  launch(divide_up(grid.channels, ChannelTotals::across), totals);
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const BatchNorm& op) {
  const DType dtype = float_type(op.dtype);
  const ChannelGrid sums = summing(launch, dtype, op.rows, op.channels);
  const ChannelGrid grid = mapping(launch, dtype, op.rows, op.channels);
  return named(op.training ? sums_bytes(sums) : 0, [=](const Arguments& given) {
    auto* const running_mean = given.get<float>("running_mean");
    auto* const variance = given.get<float>("running_variance");
    float* const mean = op.training ? given.get<float>("mean") : running_mean;
    auto* const inverse = given.get<float>("inverse_deviation");
    const auto epsilon = static_cast<float>(op.epsilon);
    if (op.training) {
      launch_sums(launch, dtype, sums, given,
                  {.inverse_deviation = inverse,
                   .mean = mean,
                   .running_mean = running_mean,
                   .running_variance = variance,
                   .rows = static_cast<float>(op.rows),
                   .epsilon = epsilon,
                   .momentum = static_cast<float>(op.momentum)});
    }
    with_element(dtype, [&](auto element) {
      launch(grid.blocks(),
             Normalize<decltype(element)>{grid, given.get<void>("x"), given.get<float>("gamma"),
                                          given.get<float>("beta"), mean, inverse, variance, epsilon,
                                          given.get<void>("residual"), op.activation, given.get<void>("y")});
    });
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const BatchNormBackward& op) {
  const DType dtype = float_type(op.dtype);
  const ChannelGrid sums = summing(launch, dtype, op.rows, op.channels);
  const ChannelGrid grid = mapping(launch, dtype, op.rows, op.channels);
  return named(sums_bytes(sums), [=](const Arguments& given) {
    const ChannelTotals totals{.inverse_deviation = given.get<float>("inverse_deviation"),
                               .dbeta = given.get<float>("dbeta"),
                               .dgamma = given.get<float>("dgamma")};
    const Gate gate{op.activation, given.get<float>("gamma"), given.get<float>("beta"),
                    given.get<float>("mean"), totals.inverse_deviation};
    launch_sums(launch, dtype, sums, given, totals, gate);
    with_element(dtype, [&](auto element) {
      launch(grid.blocks(),
             NormalizeBackward<decltype(element)>{grid, given.get<void>("x"), given.get<void>("dy"), gate,
                                                  totals.dgamma, totals.dbeta, given.get<void>("dx")});
    });
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const BiasGradient& op) {
  const DType dtype = float_type(op.dtype);
  const ChannelGrid sums = summing(launch, dtype, op.rows, op.channels);
  return named(sums_bytes(sums), [=](const Arguments& given) {
    launch_sums(launch, dtype, sums, given, {.dbeta = given.get<float>("dbias")});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const FoldBatchNorm& op) {
  const DType dtype = float_type(op.dtype);
  return named(0, [=](const Arguments& given) {
    launch(op.channels,
           Fold{kernel_type(dtype), op.width, static_cast<float>(op.epsilon), given.get<void>("w"),
                given.get<float>("bias"), given.get<float>("gamma"), given.get<float>("beta"),
                given.get<float>("running_mean"), given.get<float>("running_variance"),
                given.get<void>("folded_w"), given.get<float>("folded_bias")});
  });
}

}  // namespace flopwatch::detail::gpu
