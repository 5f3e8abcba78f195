#pragma once

// What a device can do with a model at best, and whether the model fits. Nothing runs.

#include <optional>
#include <vector>

#include "flopwatch/bench/generate/options.hpp"
#include "flopwatch/bench/train/options.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/models/network.hpp"
#include "flopwatch/probes/known_devices.hpp"

namespace flopwatch {

/// For each device, the upper bound on the `items_per_second` that `train` or `infer` would measure with
/// these options, the roof that sets it, and the memory. Where a device lacks a rate that the bound needs,
/// its result is skipped and says why. It runs nothing, and allocates no model.
[[nodiscard]] FLOPWATCH_API std::vector<Result> estimate(const std::vector<DeviceSpec>& devices,
                                                         const Network& network, Mode mode,
                                                         DType dtype = DType::f32,
                                                         const RunOptions& options = {});

/// The same for `generate`. Without a `dtype`, it is f16 on a GPU and f32 on a CPU.
[[nodiscard]] FLOPWATCH_API std::vector<Result> estimate(const std::vector<DeviceSpec>& devices,
                                                         const Llama& model, std::optional<DType> dtype = {},
                                                         const GenerateOptions& options = {});

/// Those that fit come first, then those that may, then those that do not; each by falling bound.
FLOPWATCH_API void sort_estimates(std::vector<Result>& estimates);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/estimate/estimate_impl.hpp"
#endif
