#pragma once

// The first convolution of a network has too few channels for a library's fast kernels. Folding neighbouring
// pixels into channels (space to depth) gives an equal one of stride 1 that has enough.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/kernels/gpu/gemm/conv_phases.hpp"
#include "flopwatch/kernels/gpu/library/fold_pixels.hpp"
#include "flopwatch/kernels/gpu/library/launch.hpp"

namespace flopwatch::detail::gpu {

/// Returns the windows that are worth folding. On each axis, one spans the stride or the whole kernel.
inline std::vector<Size2> fold_windows(const Conv& op) {
  std::vector<Size2> windows;
  if (op.in_channels >= 8 || op.groups != 1 || op.dilation != Size2{1} ||
      op.pass == ConvPass::backward_data || size_of(float_type(op.dtype)) != 2)
    return windows;
  if (op.weights_dtype.value_or(DType::f32) != DType::f32 && op.weights_dtype != op.dtype) return windows;
  for (const Size2 window : {op.stride, Size2{op.stride.height, op.kernel.width}, op.kernel}) {
    if (window.height * window.width <= 64 / op.in_channels && std::ranges::count(windows, window) == 0)
      windows.push_back(window);
  }
  return windows;
}

inline Conv folded_conv(const Conv& op, Size2 window) {
  Conv folded = op;
  folded.kernel = {divide_up(op.kernel.height, window.height), divide_up(op.kernel.width, window.width)};
  folded.input = {op.output().height + folded.kernel.height - 1, op.output().width + folded.kernel.width - 1};
  folded.in_channels = static_cast<Index>(
      std::bit_ceil(to_size(std::max<Index>(window.height * window.width * op.in_channels, 8))));
  folded.stride = {1};
  folded.padding = {};
  folded.constant_weights = false;
  if (op.pass == ConvPass::forward) folded.weights_dtype.reset();
  return folded;
}

/// Folds `from` into `to`, which are images or filters. The caller gives the addresses.
inline FoldPixels pixel_folder(const Operand& from, const Operand& to, Size2 window, Size2 step,
                               Padding padding) {
  countable(product({from.shape[2], from.shape[3]}));
  return {.window = {{Divisor(to.shape[1]), Divisor(to.shape[2])},
                     window_axis(from.shape[1], window.height, step.height, -padding.top, 1),
                     window_axis(from.shape[2], window.width, step.width, -padding.left, 1)},
          .channels = countable(from.shape[3]),
          .line = Divisor(window.width * from.shape[3]),
          .pixel_chunks = Divisor(to.shape[3] / 8),
          .chunks = countable(element_count(to.shape) / 8),
          .source_dtype = kernel_type(from.dtype),
          .target_dtype = kernel_type(to.dtype)};
}

/// Makes a kernel of `folded` one of `op`.
template <class Target>
Kernel around_folded(Kernel kernel, const Launcher<Target>& launch, const Op& op, const Op& folded,
                     Size2 window) {
  const Conv& conv = *op.as<Conv>();
  const bool forward = conv.pass == ConvPass::forward;
  const std::size_t filter = forward ? 1 : 2;
  const Operand& w = op.operands()[filter];
  const Operand& folded_w = folded.operands()[filter];
  const Index x_at = reserve_workspace(kernel, stored_bytes(folded.operands()[0]));
  const Index w_at = reserve_workspace(kernel, stored_bytes(folded_w));
  const FoldPixels images =
      pixel_folder(op.operands()[0], folded.operands()[0], window, conv.stride, conv.padding);
  const FoldPixels filters = pixel_folder(w, folded_w, window, window, {});
  const UnfoldFilter gradient{.elements = {Divisor(w.shape[1]), Divisor(w.shape[2] * w.shape[3])},
                              .window_height = Divisor(window.height),
                              .line = filters.line,
                              .folded_height = countable(folded_w.shape[1]),
                              .folded_width = countable(folded_w.shape[2]),
                              .folded_channels = countable(folded_w.shape[3]),
                              .count = countable(element_count(w.shape)),
                              .source_dtype = kernel_type(w.dtype),
                              .target_dtype = kernel_type(w.dtype)};
  kernel.name += concat(", ", format_size(window), " pixels folded");
  kernel.run = [=, run = std::move(kernel.run)](const Arguments& given) {
    const auto copy = [&](auto copier, int threads, const void* source, void* target) {
      copier.source = source;
      copier.target = target;
      launch(divide_up(threads, block_threads), copier);
    };
    Arguments inner = given;
    inner.operands = &folded.operands();
    inner.pointers[0] = offset_by(given.workspace, x_at);
    inner.pointers[filter] = offset_by(given.workspace, w_at);
    if (forward) copy(filters, filters.chunks, given.pointers[filter], inner.pointers[filter]);
    copy(images, images.chunks, given.pointers[0], inner.pointers[0]);
    run(inner);
    if (!forward) copy(gradient, gradient.count, inner.pointers[filter], given.pointers[filter]);
  };
  return kernel;
}

/// Returns the libraries' kernels for each folded form of a convolution, if it has few channels.
template <class Target>
Kernels folded_kernels(const Launcher<Target>& launch, const Op& op, const Vendors& vendors) {
  Kernels kernels;
  const auto* const conv = op.as<Conv>();
  for (const Size2 window : conv != nullptr ? fold_windows(*conv) : std::vector<Size2>{}) {
    const Op folded(folded_conv(*conv, window));
    if (stored_bytes(folded.operands()[0]) > std::min(most_workspace_bytes(*conv), Index{1} << 34)) continue;
    for (const VendorProduct& product : VendorOffers(vendors, folded).products)
      kernels.push_back(around_folded(vendor_kernel(launch, folded, product), launch, op, folded, window));
  }
  return kernels;
}

}  // namespace flopwatch::detail::gpu
