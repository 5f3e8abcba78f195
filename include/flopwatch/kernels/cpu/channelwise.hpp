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

inline void batch_statistics(const BatchNorm& op, const Arguments& arguments,
                             const ChannelSums& channel_sums) {
  // With exact squares in double, the variance survives a mean that is thousands of deviations from 0.
  const double* const sums = channel_sums(
      arguments.workspace, {arguments, "x"}, {}, [](double x, float, Index, Index) { return x; },
      [](double x, float, Index, Index) { return x * x; });
  auto* const means = arguments.get<float>("mean");
  auto* const inverse_deviations = arguments.get<float>("inverse_deviation");
  auto* const running_mean = arguments.get<float>("running_mean");
  auto* const running_variance = arguments.get<float>("running_variance");
  const auto rows = static_cast<double>(op.rows);
  for (Index c = 0; c < op.channels; ++c) {
    const double mean = sums[c] / rows;
    const double variance = std::max((sums[op.channels + c] / rows) - (mean * mean), 0.0);
    means[c] = static_cast<float>(mean);
    inverse_deviations[c] = static_cast<float>(1 / std::sqrt(variance + op.epsilon));
    running_mean[c] = static_cast<float>(running_mean[c] + (op.momentum * (mean - running_mean[c])));
    running_variance[c] = static_cast<float>(
        running_variance[c] + (op.momentum * ((variance * rows / (rows - 1)) - running_variance[c])));
  }
}

/// Calls `body(a, b, y, piece)` on short pieces, whose output is then still in the first-level cache. It
/// takes them from four places in turn, which keeps more reads in flight.
template <class Body>
void map_rows(int threads, Index rows, Index channels, Stored a, Stored b, Stored y, const Body& body) {
  for_rows(threads, rows, channels, [=](Span span, Index) {
    Buffers buffers;
    const Index most = chunk_elements / (y.is_wide() ? 4 : 2);
    const Index height = std::max<Index>(most / channels, 1);
    const Index quarter = divide_up(span.size(), 4 * height) * height;
    for (Index turn = 0; turn < 4 * quarter / height; ++turn) {
      const Index top = span.begin + (turn % 4 * quarter) + (turn / 4 * height);
      for_pieces({top, std::min(top + height, span.end)}, channels, most, chunk_elements,
                 [&](const Piece& piece) {
                   float* const values = y.place(piece.first, buffers.first());
                   body(a.read(piece.first, piece.count, buffers.first()),
                        b.read(piece.first, piece.count, buffers.second()), values, piece);
                   y.write(piece.first, piece.count, values);
                 });
    }
  });
}

inline void normalize(const BatchNorm& op, const Arguments& arguments, const float* scales, int threads) {
  const float* const means = arguments.get<float>(op.training ? "mean" : "running_mean");
  const float* const betas = arguments.get<float>("beta");
  map_rows(threads, op.rows, op.channels, {arguments, "x"}, {arguments, "residual"}, {arguments, "y"},
           [=](const float* x, const float* residual, float* y, Piece piece) {
             const float* const mean = means + piece.channel;
             const float* const scale = scales + piece.channel;
             const float* const beta = betas + piece.channel;
             const Index n = piece.width;
             for (Index i = 0; i < piece.count; i += n) {
               if (residual == nullptr) {
                 FLOPWATCH_SIMD
                 for (Index c = 0; c < n; ++c) y[i + c] = ((x[i + c] - mean[c]) * scale[c]) + beta[c];
               } else {
                 FLOPWATCH_SIMD
                 for (Index c = 0; c < n; ++c)
                   y[i + c] = ((x[i + c] - mean[c]) * scale[c]) + beta[c] + residual[i + c];
               }
             }
             activate(op.activation, y, y, piece.count);
           });
}

template <std::same_as<BatchNorm> D>
Kernel make_kernel(const D& op, int threads) {
  Kernel kernel{.name = "flopwatch", .workspace_bytes = op.channels * size_of(DType::f32)};
  const ChannelSums sums(kernel, threads, op.rows, op.channels);
  kernel.run = [=](const Arguments& arguments) {
    if (op.training) batch_statistics(op, arguments, sums);
    const float* const gamma = arguments.get<float>("gamma");
    const float* const spread = arguments.get<float>(op.training ? "inverse_deviation" : "running_variance");
    auto* const scale = static_cast<float*>(arguments.workspace);
    for (Index c = 0; c < op.channels; ++c) {
      scale[c] = op.training ? gamma[c] * spread[c]
                             : static_cast<float>(gamma[c] / std::sqrt(spread[c] + op.epsilon));
    }
    normalize(op, arguments, scale, threads);
  };
  return kernel;
}

template <std::same_as<BatchNormBackward> D>
Kernel make_kernel(const D& op, int threads) {
  const Index n = op.channels;
  Kernel kernel{.name = "flopwatch", .workspace_bytes = product({5, n, size_of(DType::f32)})};
  const ChannelSums channel_sums(kernel, threads, op.rows, n);
  kernel.run = [=](const Arguments& arguments) {
    const Stored xs(arguments, "x");
    const Stored dys(arguments, "dy");
    const float* const gamma = arguments.get<float>("gamma");
    const float* const mean = arguments.get<float>("mean");
    const float* const inverse_deviation = arguments.get<float>("inverse_deviation");
    auto* const dgamma = arguments.get<float>("dgamma");
    auto* const dbeta = arguments.get<float>("dbeta");
    const float* const beta = arguments.get<float>("beta");
    auto* const low = static_cast<float*>(arguments.workspace);
    float* const high = low + n;
    for (Index c = 0; c < n; ++c)
      std::tie(low[c], high[c]) =
          sloped_range(op.activation, gamma[c], beta == nullptr ? 0 : beta[c], mean[c], inverse_deviation[c]);
    const auto passed = [=](float dy, float x, Index, Index c) {
      return select(x > low[c], select(x < high[c], dy, 0), 0);
    };
    const double* const sums = channel_sums(
        arguments.workspace, dys, xs, passed,
        [=](float dy, float x, Index row, Index c) { return passed(dy, x, row, c) * (x - mean[c]); });
    float* const shift = high + n;
    float* const slope = shift + n;
    float* const scale = slope + n;
    for (Index c = 0; c < n; ++c) {
      const double weighted = sums[n + c] * inverse_deviation[c];
      dbeta[c] = static_cast<float>(sums[c]);
      dgamma[c] = static_cast<float>(weighted);
      shift[c] = static_cast<float>(sums[c] / static_cast<double>(op.rows));
      slope[c] = static_cast<float>(weighted * inverse_deviation[c] / static_cast<double>(op.rows));
      scale[c] = gamma[c] * inverse_deviation[c];
    }
    map_rows(threads, op.rows, n, dys, xs, {arguments, "dx"},
             [=](const float* dy, const float* x, float* dx, Piece piece) {
               const Index end = piece.channel + piece.width;
               for (Index i = -piece.channel; i + end <= piece.count; i += piece.width) {
                 FLOPWATCH_SIMD
                 for (Index c = piece.channel; c < end; ++c)
                   dx[i + c] =
                       (passed(dy[i + c], x[i + c], 0, c) - shift[c] - ((x[i + c] - mean[c]) * slope[c])) *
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
  const ChannelSums channel_sums(kernel, threads, op.rows, op.channels);
  kernel.run = [=](const Arguments& arguments) {
    const double* const sums = channel_sums(
        arguments.workspace, {arguments, "dy"}, {}, [](float dy, float, Index, Index) { return dy; },
        [](float, float, Index, Index) { return 0.0; });
    std::transform(sums, sums + op.channels, arguments.get<float>("dbias"),
                   [](double sum) { return static_cast<float>(sum); });
  };
  return kernel;
}

}  // namespace flopwatch::detail::cpu
