#pragma once

#include <vector>

#include "flopwatch/device/any_backend.hpp"
#include "request.hpp"

namespace flopwatch::command {

/// The backend that the flags choose, once for each thread count that was asked for.
/// `ranks` may gain a shorter way between their devices.
std::vector<AnyBackend> make_devices(const Request& request, Ranks& ranks);

/// Whether the backend that the flags choose is a CPU's. It needs no device.
bool chooses_cpu(const Request& request);

/// For a process alone.
inline std::vector<AnyBackend> make_devices(const Request& request) {
  Ranks alone;
  return make_devices(request, alone);
}

}  // namespace flopwatch::command
