#pragma once

#include "flopwatch/bench/generate/options.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/any_backend.hpp"

namespace flopwatch {

/// Counts a generation without running it: parameters, FLOPs, bytes, memory, and the kernels of a decode
/// step.
[[nodiscard]] FLOPWATCH_API Result describe(const Llama& model, DType dtype = DType::f32,
                                            const GenerateOptions& options = {});

/// Times whole greedy generations, prefill included. `dtype` is that of the activations, and of the weights
/// unless they have 4 bits. A kernel that fails its check, or logits that are not finite, give a failed
/// result with no timing. Throws cannot_run, before it loads anything, for what does not fit.
[[nodiscard]] FLOPWATCH_API Result generate(const AnyBackend& device, const Llama& model, DType dtype,
                                            const GenerateOptions& options = {});

template <FloatElement T>
[[nodiscard]] Result generate(const AnyBackend& device, const Llama& model,
                              const GenerateOptions& options = {}) {
  return generate(device, model, dtype_of<T>, options);
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/generate/generate_impl.hpp"
#endif
