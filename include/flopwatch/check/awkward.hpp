#pragma once

// Shapes on which kernels tend to go wrong.

#include <cstdint>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch {

struct AwkwardOptions {
  Index tile = 16;   ///< The kernel's tile size or vector width, at most 1024.
  Index count = 24;  ///< How many ops to make.
  std::uint64_t seed = 1;
  // Switch off what your kernel does not have.
  bool strides = true;
  bool padding = true;
  bool groups = true;  ///< Depthwise too.
  // Switch on what it has.
  bool dilation = false;
  bool transposes = false;
  bool leading_dimensions = false;
  bool batched = false;  ///< For a matmul.
  /// Ops after the first 12 have one long side of up to this, so that they cross a kernel's cache blocks. 0
  /// for none.
  Index longest = 4099;
};

/// 1, small primes, one and two tiles with their neighbours, and the next prime after those. In rising order.
[[nodiscard]] FLOPWATCH_API std::vector<Index> awkward_sizes(Index tile = 16);

/// The first is 1x1x1. From 12 ops up, each of awkward_sizes comes as m, as n and as k.
[[nodiscard]] FLOPWATCH_API std::vector<Matmul> awkward_matmuls(const AwkwardOptions& options = {});

/// Channels are awkward_sizes, and later ops have many channels or wide images. Height and width differ, and
/// padding is the same on both sides of each.
[[nodiscard]] FLOPWATCH_API std::vector<Conv> awkward_convs(ConvPass pass = ConvPass::forward,
                                                            const AwkwardOptions& options = {});

[[nodiscard]] FLOPWATCH_API std::vector<Pool> awkward_pools(Pooling mode = Pooling::max,
                                                            bool backward = false,
                                                            AwkwardOptions options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/check/awkward_impl.hpp"
#endif
