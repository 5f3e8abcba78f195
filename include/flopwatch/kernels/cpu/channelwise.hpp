#pragma once

// Batch norm in two passes over memory: sums per channel, then the output with its residual and activation.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <tuple>

#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/channel_sums.hpp"
#include "flopwatch/ops/batch_norm.hpp"
#include "flopwatch/ops/batch_norm_backward.hpp"
#include "flopwatch/ops/bias_gradient.hpp"
#include "flopwatch/ops/fold_batch_norm.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

inline void batch_statistics(const BatchNorm& op, const Arguments& arguments,
                             const ChannelSums& channel_sums) {
  // With exact squares in double, the variance survives a mean that is thousands of deviations from 0.
  const ChannelSums::Sums sums = channel_sums(
      arguments.workspace, {arguments, "x"}, {}, [](double x, float, Index, Index) { return x; },
      [](double x, float, Index, Index) { return x * x; });
  auto* const means = arguments.get<float>("mean");
  auto* const inverse_deviations = arguments.get<float>("inverse_deviation");
  auto* const running_mean = arguments.get<float>("running_mean");
  auto* const running_variance = arguments.get<float>("running_variance");
  const auto rows = static_cast<double>(op.rows);
  for (Index c = 0; c < op.channels; ++c) {
    const double mean = sums.first[c] / rows;
    const double variance = std::max((sums.second[c] / rows) - (mean * mean), 0.0);
    means[c] = static_cast<float>(mean);
    inverse_deviations[c] = static_cast<float>(1 / std::sqrt(variance + op.epsilon));
    running_mean[c] = static_cast<float>(running_mean[c] + (op.momentum * (mean - running_mean[c])));
    running_variance[c] = static_cast<float>(
        running_variance[c] + (op.momentum * ((variance * rows / (rows - 1)) - running_variance[c])));
  }
}

template <std::same_as<BatchNorm> D>
Kernel make_kernel(const D& op, int threads) {
  const PieceGrid grid(op.rows, op.channels);
  const Index stride = round_up(grid.band_elements(), 16);
  Kernel kernel{.name = "flopwatch", .workspace_bytes = product({3, stride, size_of(DType::f32)})};
  const ChannelSums sums(kernel, threads, grid);
  kernel.run = [=](const Arguments& arguments) {
    if (op.training) batch_statistics(op, arguments, sums);
    const float* const gamma = arguments.get<float>("gamma");
    const float* const spread = arguments.get<float>(op.training ? "inverse_deviation" : "running_variance");
    auto* const scale = static_cast<float*>(arguments.workspace);
    float* const mean = scale + stride;
    float* const beta = mean + stride;
    for (Index c = 0; c < op.channels; ++c) {
      scale[c] = op.training ? gamma[c] * spread[c]
                             : static_cast<float>(gamma[c] / std::sqrt(spread[c] + op.epsilon));
    }
    std::copy_n(arguments.get<float>(op.training ? "mean" : "running_mean"), op.channels, mean);
    std::copy_n(arguments.get<float>("beta"), op.channels, beta);
    for (float* const values : {scale, mean, beta}) grid.repeat_over_band(values);
    const auto normalize = [=]<LoopElement T>(const T* x, const T* residual, float* y, Piece piece) {
      const auto normal = [=](Index i) {
        const Index c = piece.channel + i;
        return ((value_of(x[i]) - mean[c]) * scale[c]) + beta[c];
      };
      if (residual == nullptr) {
        store_activated(op.activation, y, piece.count, normal);
      } else {
        store_activated(op.activation, y, piece.count,
                        [=](Index i) { return normal(i) + value_of(residual[i]); });
      }
    };
    map_pieces(threads, grid,
               {{arguments, "x"}, {arguments, "residual"}, {arguments, "y"}, op.rows * op.channels},
               normalize);
  };
  return kernel;
}

template <std::same_as<BatchNormBackward> D>
Kernel make_kernel(const D& op, int threads) {
  const PieceGrid grid(op.rows, op.channels);
  const Index stride = round_up(grid.band_elements(), 16);
  Kernel kernel{.name = "flopwatch", .workspace_bytes = product({6, stride, size_of(DType::f32)})};
  const ChannelSums channel_sums(kernel, threads, grid);
  kernel.run = [=](const Arguments& arguments) {
    const Stored xs(arguments, "x");
    const Stored dys(arguments, "dy");
    const float* const gamma = arguments.get<float>("gamma");
    const float* const inverse_deviation = arguments.get<float>("inverse_deviation");
    const float* const beta = arguments.get<float>("beta");
    auto* const mean = static_cast<float*>(arguments.workspace);
    float* const low = mean + stride;
    float* const high = low + stride;
    std::copy_n(arguments.get<float>("mean"), op.channels, mean);
    for (Index c = 0; c < op.channels; ++c)
      std::tie(low[c], high[c]) =
          sloped_range(op.activation, gamma[c], beta == nullptr ? 0 : beta[c], mean[c], inverse_deviation[c]);
    for (float* const values : {mean, low, high}) grid.repeat_over_band(values);
    const auto passed = [=](float dy, float x, Index c, Index = 0) {
      return select(x > low[c], select(x < high[c], dy, 0), 0);
    };
    const ChannelSums::Sums sums =
        channel_sums(arguments.workspace, dys, xs, passed,
                     [=](float dy, float x, Index c, Index) { return passed(dy, x, c) * (x - mean[c]); });
    auto* const dgamma = arguments.get<float>("dgamma");
    auto* const dbeta = arguments.get<float>("dbeta");
    float* const shift = high + stride;
    float* const slope = shift + stride;
    float* const scale = slope + stride;
    for (Index c = 0; c < op.channels; ++c) {
      const double weighted = sums.second[c] * inverse_deviation[c];
      dbeta[c] = static_cast<float>(sums.first[c]);
      dgamma[c] = static_cast<float>(weighted);
      shift[c] = static_cast<float>(sums.first[c] / static_cast<double>(op.rows));
      slope[c] = static_cast<float>(weighted * inverse_deviation[c] / static_cast<double>(op.rows));
      scale[c] = gamma[c] * inverse_deviation[c];
    }
    for (float* const values : {shift, slope, scale}) grid.repeat_over_band(values);
    map_pieces(threads, grid, {dys, xs, {arguments, "dx"}, op.rows * op.channels},
               [=]<LoopElement T>(const T* dy, const T* x, float* dx, Piece piece) {
                 FLOPWATCH_SIMD
                 for (Index i = 0; i < piece.count; ++i) {
                   const Index c = piece.channel + i;
                   const float input = value_of(x[i]);
                   dx[i] = (passed(value_of(dy[i]), input, c) - shift[c] - ((input - mean[c]) * slope[c])) *
                           scale[c];
                 }
               });
  };
  return kernel;
}

template <std::same_as<FoldBatchNorm> D>
Kernel make_kernel(const D& op, int threads) {
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            const float* const w = arguments.get<float>("w");
            auto* const folded = arguments.get<float>("folded_w");
            for_rows(threads, op.channels, op.width, [&](Span channels, Index) {
              for (Index c = channels.begin; c < channels.end; ++c) {
                const auto at = [&](std::string_view name) -> double {
                  return arguments.get<float>(name)[c];
                };
                const double scale = at("gamma") / std::sqrt(at("running_variance") + op.epsilon);
                const double shifted = (op.bias ? at("bias") : 0) - at("running_mean");
                arguments.get<float>("folded_bias")[c] = static_cast<float>(at("beta") + (shifted * scale));
                FLOPWATCH_SIMD
                for (Index i = c * op.width; i < (c + 1) * op.width; ++i)
                  folded[i] = static_cast<float>(scale * w[i]);
              }
            });
          }};
}

template <std::same_as<BiasGradient> D>
Kernel make_kernel(const D& op, int threads) {
  Kernel kernel{.name = "flopwatch"};
  const ChannelSums channel_sums(kernel, threads, {op.rows, op.channels});
  kernel.run = [=](const Arguments& arguments) {
    const ChannelSums::Sums sums = channel_sums(
        arguments.workspace, {arguments, "dy"}, {}, [](float dy, float, Index, Index) { return dy; },
        [](float, float, Index, Index) { return 0.0; });
    std::transform(sums.first, sums.first + op.channels, arguments.get<float>("dbias"),
                   [](double sum) { return static_cast<float>(sum); });
  };
  return kernel;
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
