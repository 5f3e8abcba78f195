#pragma once

// Weights, inputs and outputs as safetensors files.

#include <filesystem>

#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/core/linkage.hpp"

namespace flopwatch {

/// Every tensor of the file, in its stored type and layout. Throws Error: bad_input if the file is missing or
/// malformed, cannot_run if it is larger than the free memory.
FLOPWATCH_API NamedTensors read_safetensors(const std::filesystem::path& path);

/// Replaces the file in one step, so that a failure leaves what was there.
FLOPWATCH_API void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/safetensors_impl.hpp"
#endif
