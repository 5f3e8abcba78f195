#pragma once

#include "flopwatch/ops/conv.hpp"

namespace flopwatch::detail {

/// The tiles of 6 x 6 inputs that cover a convolution with a square filter of at most 5 x 5 and stride 1.
inline Index winograd_tiles(const Conv& op) {
  const Size2 size = op.pass == ConvPass::backward_data ? op.input : op.output();
  const Index step = 7 - op.kernel.height;
  return op.batch * divide_up(size.height, step) * divide_up(size.width, step);
}

/// Whether Winograd's algorithm, on tiles of 6 x 6 and 8 channels at a time, is worth trying. With few tiles
/// its larger weights cost more than is saved, as soon as they have left the cache. A search would not see
/// that, since it times one op over and over.
inline bool suits_winograd(const Conv& op) {
  if ((op.kernel != Size2{3} && op.kernel != Size2{5}) || op.stride != Size2{1} || op.dilation != Size2{1} ||
      op.groups != 1 || op.in_channels % 8 != 0 || op.out_channels % 8 != 0)
    return false;
  return winograd_tiles(op) >= 48;
}

}  // namespace flopwatch::detail
