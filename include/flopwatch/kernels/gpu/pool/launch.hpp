#pragma once

#include <algorithm>

#include "flopwatch/kernels/gpu/gemm/conv_phases.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/kernels/gpu/pool/device.hpp"
#include "flopwatch/ops/adaptive_pool.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Pool& op) {
  const DType dtype = float_type(op.dtype);
  const Size2 out = op.output();
  const Window window{{Divisor(out.height), Divisor(out.width)},
                      window_axis(op.input.height, op.kernel.height, op.stride.height, -op.padding.top, 1),
                      window_axis(op.input.width, op.kernel.width, op.stride.width, -op.padding.left, 1)};
  const bool winners = op.backward && op.mode == Pooling::max;
  if (countable(op.kernel.height * op.kernel.width) > 65536 && winners && dtype != DType::f32)
    cannot_run("on a GPU, the gradient of a 16-bit max pool takes a kernel of at most 65536 pixels");
  const auto over = [&](Size2 size) {
    return ChannelGrid::over(countable(op.batch * size.height * size.width), op.channels, dtype,
                             32 * launch.processors, 1);
  };
  const ChannelGrid outputs = over(out);
  const ChannelGrid inputs = over(op.input);
  const Index workspace_bytes = winners ? outputs.rows * op.channels * size_of(dtype) : 0;
  return named(workspace_bytes, [=](const Arguments& given) {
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

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const AdaptivePool& op) {
  const DType dtype = float_type(op.dtype);
  const Size2 from = op.backward ? op.output : op.input;
  const Size2 to = op.backward ? op.input : op.output;
  countable(std::max((from.height + 1) * to.height, (from.width + 1) * to.width));
  const Index quads = divide_up(op.channels, 4);
  const Resample bare{
      kernel_type(dtype),     op.backward,           op.channels,
      countable(from.height), countable(from.width), Divisor(to.height),
      Divisor(to.width),      Divisor(quads),        countable(op.batch * to.height * to.width * quads)};
  return named(0, [=](const Arguments& given) {
    Resample kernel = bare;
    kernel.source = given.pointers[0];
    kernel.target = given.pointers[1];
    launch(divide_up(kernel.quads, block_threads), kernel);
  });
}

}  // namespace flopwatch::detail::gpu
