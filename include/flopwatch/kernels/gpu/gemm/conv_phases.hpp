#pragma once

// A data gradient with a stride falls into phases: the pixels with the same remainders by the stride, which
// the same taps reach. Each phase is a plain convolution of dy, so no work is spent on the zeros in between.

#include <algorithm>
#include <numeric>
#include <vector>

#include "flopwatch/kernels/gpu/window.hpp"
#include "flopwatch/ops/conv.hpp"

namespace flopwatch::detail::gpu {

struct ConvPhase {
  Window window{};
  Index positions = 0;
  RowMap rows{};
  // The window's taps among those of the filter, which count row by row.
  Index first_tap = 0;
  Index tap_step_down = 0;
  Index tap_step_across = 0;
};

struct PhaseAxis {
  WindowAxis window{};
  Index positions = 0;
  Index first_pixel = 0;
  Index pixel_step = 1;
  Index first_tap = 0;
  Index tap_step = 1;
};

inline WindowAxis window_axis(Index size, Index taps, Index stride, Index origin, Index dilation) {
  constexpr Index longest = Index{1} << 27;
  if (std::max({size, stride, origin, -origin, taps * dilation, -taps * dilation}) > longest)
    cannot_run("on a GPU, a side, stride, padding or kernel has at most ", longest, " pixels");
  return {static_cast<int>(size), static_cast<int>(taps), static_cast<int>(stride), static_cast<int>(origin),
          static_cast<int>(dilation)};
}

inline std::vector<PhaseAxis> phase_axes(const ConvAxis& axis, Index outputs, bool backward) {
  const WindowAxis forward = window_axis(axis.input, axis.kernel, axis.stride, -axis.before, axis.dilation);
  window_axis(outputs * axis.stride, 1, 1, 0, 1);  // The trailing padding has that limit too.
  if (!backward) return {{forward, outputs}};
  const Index count = std::min(axis.stride, axis.input);
  if (count > 256) cannot_run("on a GPU, flopwatch's own data gradient takes a stride of at most 256");
  const Index step = axis.stride / std::gcd(axis.stride, axis.dilation);
  std::vector<PhaseAxis> phases;
  for (Index pixel = 0; pixel < count; ++pixel) {
    const auto reach = [&](Index tap) { return pixel + axis.before - (tap * axis.dilation); };
    Index tap = 0;
    while (tap < axis.kernel && reach(tap) % axis.stride != 0) ++tap;
    phases.push_back({window_axis(outputs, divide_up(axis.kernel - tap, step), 1, reach(tap) / axis.stride,
                                  -step * axis.dilation / axis.stride),
                      divide_up(axis.input - pixel, axis.stride), pixel, axis.stride, tap, step});
  }
  return phases;
}

/// The other two passes have one phase, whose positions are the pixels of y.
inline std::vector<ConvPhase> conv_phases(const Conv& op) {
  const bool backward = op.pass == ConvPass::backward_data;
  const Size2 target = backward ? op.input : op.output();
  const Index pixel = backward ? op.in_channels : op.out_channels;
  const Index line = target.width * pixel;
  std::vector<ConvPhase> phases;
  for (const PhaseAxis& down : phase_axes(conv_axes(op)[0], op.output().height, backward)) {
    for (const PhaseAxis& across : phase_axes(conv_axes(op)[1], op.output().width, backward)) {
      const Raster raster{Divisor(down.positions), Divisor(across.positions)};
      phases.push_back({{raster, down.window, across.window},
                        countable(op.batch * down.positions * across.positions),
                        {raster, (down.first_pixel * line) + (across.first_pixel * pixel),
                         target.height * line, down.pixel_step * line, across.pixel_step * pixel},
                        (down.first_tap * op.kernel.width) + across.first_tap,
                        down.tap_step * op.kernel.width,
                        across.tap_step});
    }
  }
  return phases;
}

}  // namespace flopwatch::detail::gpu
