#pragma once

// Each backend is made in a file of its own, which is built only where its toolkit is found.

#include <algorithm>
#include <optional>

#include "flopwatch/core/ranks.hpp"
#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::command {

struct GpuFlags {
  int device = 0;
  bool graphs = true;
  bool vendor = true;
  bool vendor_only = false;
  Ranks* ranks = nullptr;  ///< They gain NCCL, where the build has it.

  /// The ranks of a host take the devices from `device` on, in turn.
  [[nodiscard]] int device_among(int count) const {
    return device + (ranks != nullptr ? ranks->local_rank() % std::max(count - device, 1) : 0);
  }
};

AnyBackend make_onednn(std::optional<int> threads, bool vendor_only);
AnyBackend make_cuda(const GpuFlags& flags);
AnyBackend make_hip(const GpuFlags& flags);

}  // namespace flopwatch::command
