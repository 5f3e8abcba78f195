#pragma once

#include "flopwatch/bench/train/describe_options.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/models/network.hpp"

namespace flopwatch {

/// Counts one step without running it: parameters, FLOPs, bytes, the memory for its tensors, and each kernel,
/// as a backend with every fused form would run it.
[[nodiscard]] FLOPWATCH_API Result describe(const Network& network, Mode mode = Mode::inference,
                                            DType dtype = DType::f32, const DescribeOptions& options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/train/describe_impl.hpp"
#endif
