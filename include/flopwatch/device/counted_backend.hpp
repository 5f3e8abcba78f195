#pragma once

// Measures how much of a device's memory one benchmark holds.

#include <algorithm>
#include <memory>
#include <utility>

#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::detail {

/// The same device, which counts what is allocated through it, through its copies and through any AnyBackend
/// that is made from it.
class CountedBackend : public AnyBackend {
 public:
  explicit CountedBackend(AnyBackend device) : AnyBackend(std::move(device)) {}

  [[nodiscard]] DeviceMemory allocate(Index bytes) const {
    DeviceMemory memory = AnyBackend::allocate(bytes);
    use_->held_bytes += bytes;
    use_->peak_bytes = std::max(use_->peak_bytes, use_->held_bytes);
    memory.get_deleter() = [use = use_, bytes, release = memory.get_deleter()](void* address) {
      release(address);
      use->held_bytes -= bytes;
    };
    return memory;
  }

  /// The most that was allocated at once.
  [[nodiscard]] Index peak_bytes() const { return use_->peak_bytes; }

  /// A handle that counts here, and may outlive this object.
  [[nodiscard]] AnyBackend counting() const { return {CountedBackend(*this)}; }

  /// The device itself, for work that is no part of the benchmark.
  [[nodiscard]] const AnyBackend& uncounted() const { return *this; }

 private:
  struct Use {
    Index held_bytes = 0;
    Index peak_bytes = 0;
  };

  std::shared_ptr<Use> use_ = std::make_shared<Use>();
};

}  // namespace flopwatch::detail
