#pragma once

// This file is C++17.

#include <cstdint>

namespace flopwatch {

enum class DeviceKind : std::uint8_t {
  other,  ///< Its memory is not the host's, and no power sensor is known for it.
  cpu,
  nvidia_gpu,
  amd_gpu,
};

}  // namespace flopwatch
