#pragma once

// The ops on elements, channels and windows. Each has one kernel.

#include <algorithm>
#include <cstdint>

#include "flopwatch/kernels/gpu/channelwise/device.hpp"
#include "flopwatch/kernels/gpu/elementwise/dropout.hpp"
#include "flopwatch/kernels/gpu/gemm/conv_phases.hpp"
#include "flopwatch/kernels/gpu/gemm/staging.hpp"
#include "flopwatch/kernels/gpu/pool/device.hpp"
#include "flopwatch/ops/catalog.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
class MemoryKernels {
 public:
  MemoryKernels(const Launcher<Target>& launch, DType dtype) : launch_(launch), dtype_(dtype) {}

  [[nodiscard]] Kernel make(const Activate& op) const {
    return elementwise(op.count, {.activation = op.activation});
  }
  [[nodiscard]] Kernel make(const ActivateBackward& op) const {
    return elementwise(op.count, {.derivative = op.activation});
  }
  [[nodiscard]] Kernel make(const Add& op) const {
    return elementwise(op.count, {.activation = op.activation});
  }

  [[nodiscard]] Kernel make(const DrawKeys& op) const {
    return named(0, [=, launch = launch_](const Arguments& given) {
      launch(1, Keys{op.count, given.get<std::int64_t>("counter"), given.get<std::int32_t>("keys")});
    });
  }

  [[nodiscard]] Kernel make(const Dropout& op) const {
    const Divisor item_chunks(divide_up(op.width, chunk_elements(dtype_)));
    const int chunks = countable(op.batch * divide_up(op.width, chunk_elements(dtype_)));
    return named(0, [=, launch = launch_, dtype = dtype_](const Arguments& given) {
      with_element(dtype, [&](auto element) {
        launch(divide_up(chunks, block_threads),
               Drop<decltype(element)>{op.width, item_chunks, chunks, op.threshold(),
                                       static_cast<float>(1 / (1 - op.rate)), given.get<void>("x"),
                                       given.get<std::int32_t>("keys"), given.get<void>("residual"),
                                       given.get<void>("y")});
      });
    });
  }

  [[nodiscard]] Kernel make(const BatchNorm& op) const {
    const ChannelGrid sums = summing(op.rows, op.channels);
    const ChannelGrid grid = mapping(op.rows, op.channels);
    return named(
        op.training ? sums_bytes(sums) : 0, [=, launch = launch_, dtype = dtype_](const Arguments& given) {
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
            launch(grid.blocks(), Normalize<decltype(element)>{
                                      grid, given.get<void>("x"), given.get<float>("gamma"),
                                      given.get<float>("beta"), mean, inverse, variance, epsilon,
                                      given.get<void>("residual"), op.activation, given.get<void>("y")});
          });
        });
  }

  [[nodiscard]] Kernel make(const BatchNormBackward& op) const {
    const ChannelGrid sums = summing(op.rows, op.channels);
    const ChannelGrid grid = mapping(op.rows, op.channels);
    return named(sums_bytes(sums), [=, launch = launch_, dtype = dtype_](const Arguments& given) {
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

  [[nodiscard]] Kernel make(const BiasGradient& op) const {
    const ChannelGrid sums = summing(op.rows, op.channels);
    return named(sums_bytes(sums), [=, launch = launch_, dtype = dtype_](const Arguments& given) {
      launch_sums(launch, dtype, sums, given, {.dbeta = given.get<float>("dbias")});
    });
  }

  [[nodiscard]] Kernel make(const FoldBatchNorm& op) const {
    return named(0, [=, launch = launch_, dtype = dtype_](const Arguments& given) {
      launch(op.channels, Fold{dtype, op.width, static_cast<float>(op.epsilon), given.get<void>("w"),
                               given.get<float>("bias"), given.get<float>("gamma"), given.get<float>("beta"),
                               given.get<float>("running_mean"), given.get<float>("running_variance"),
                               given.get<void>("folded_w"), given.get<float>("folded_bias")});
    });
  }

  [[nodiscard]] Kernel make(const Pool& op) const {
    const Size2 out = op.output();
    const Window window{{Divisor(out.height), Divisor(out.width)},
                        window_axis(op.input.height, op.kernel.height, op.stride.height, -op.padding.top, 1),
                        window_axis(op.input.width, op.kernel.width, op.stride.width, -op.padding.left, 1)};
    const bool winners = op.backward && op.mode == Pooling::max;
    if (countable(op.kernel.height * op.kernel.width) > 65536 && winners && dtype_ != DType::f32)
      cannot_run("on a GPU, the gradient of a 16-bit max pool takes a kernel of at most 65536 pixels");
    const auto over = [&](Size2 size) {
      return ChannelGrid::over(countable(op.batch * size.height * size.width), op.channels, dtype_,
                               32 * launch_.processors, 1);
    };
    const ChannelGrid outputs = over(out);
    const ChannelGrid inputs = over(op.input);
    const Index workspace_bytes = winners ? outputs.rows * op.channels * size_of(dtype_) : 0;
    return named(workspace_bytes, [=, launch = launch_, dtype = dtype_](const Arguments& given) {
      with_element(dtype, [&](auto element) {
        using T = decltype(element);
        if (winners || !op.backward) {
          launch(outputs.blocks(), PoolForward<T>{outputs, window, op.mode, winners, given.get<void>("x"),
                                                  winners ? given.workspace : given.get<void>("y")});
        }
        if (!op.backward) return;
        launch(inputs.blocks(), PoolBackward<T>{inputs,
                                                window,
                                                {Divisor(op.input.height), Divisor(op.input.width)},
                                                Divisor(op.stride.height),
                                                Divisor(op.stride.width),
                                                op.mode,
                                                given.workspace,
                                                given.get<void>("dy"),
                                                given.get<void>("dx")});
      });
    });
  }

  [[nodiscard]] Kernel make(const AdaptivePool& op) const {
    const Size2 from = op.backward ? op.output : op.input;
    const Size2 to = op.backward ? op.input : op.output;
    countable(std::max((from.height + 1) * to.height, (from.width + 1) * to.width));
    const Index quads = divide_up(op.channels, 4);
    const Resample bare{dtype_,
                        op.backward,
                        op.channels,
                        countable(from.height),
                        countable(from.width),
                        Divisor(to.height),
                        Divisor(to.width),
                        Divisor(quads),
                        countable(op.batch * to.height * to.width * quads)};
    return named(0, [=, launch = launch_](const Arguments& given) {
      Resample kernel = bare;
      kernel.source = given.pointers[0];
      kernel.target = given.pointers[1];
      launch(divide_up(kernel.quads, block_threads), kernel);
    });
  }

 private:
  [[nodiscard]] Kernel elementwise(Index count, const Output& steps) const {
    return named(0, [=, launch = launch_, dtype = dtype_](const Arguments& given) {
      Output output = steps;
      output.data = given.pointers[given.operands->size() - 1];
      output.dtype = dtype;
      output.residual = given.get<void>("b");
      if (steps.derivative != Activation::none) output.saved = given.get<void>("saved");
      launch_elementwise(launch, given.pointers[0], output, count);
    });
  }

  // Each grid has about as many blocks as the device holds at once.
  [[nodiscard]] ChannelGrid summing(Index rows, Index channels) const {
    return ChannelGrid::over(rows, channels, dtype_, 2 * launch_.processors, 8);
  }
  [[nodiscard]] ChannelGrid mapping(Index rows, Index channels) const {
    return ChannelGrid::over(rows, channels, dtype_, 12 * launch_.processors, 4);
  }

  static Index sums_bytes(const ChannelGrid& grid) {
    return Index{grid.slices} * 2 * grid.channels * size_of(DType::f32);
  }

  static void launch_sums(const Launcher<Target>& launch, DType dtype, const ChannelGrid& grid,
                          const Arguments& given, ChannelTotals totals, const Gate& gate = {}) {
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

  Launcher<Target> launch_;
  DType dtype_;
};

}  // namespace flopwatch::detail::gpu
