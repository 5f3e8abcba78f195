#pragma once

#include "flopwatch/bench/train/options.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/models/network.hpp"

namespace flopwatch {

/// Times real training steps on one batch that stays on the device: forward, loss, backward and update. A
/// kernel that fails its check, or a loss that is not finite, gives a failed result with no timing.
[[nodiscard]] FLOPWATCH_API Result train(const AnyBackend& device, const Network& network, DType dtype,
                                         const RunOptions& options = {});

/// Times forward passes, with batch norm folded and the weights packed beforehand.
[[nodiscard]] FLOPWATCH_API Result infer(const AnyBackend& device, const Network& network, DType dtype,
                                         const RunOptions& options = {});

template <FloatElement T>
[[nodiscard]] Result train(const AnyBackend& device, const Network& network, const RunOptions& options = {}) {
  return train(device, network, dtype_of<T>, options);
}

template <FloatElement T>
[[nodiscard]] Result infer(const AnyBackend& device, const Network& network, const RunOptions& options = {}) {
  return infer(device, network, dtype_of<T>, options);
}

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/train/train_impl.hpp"
#endif
