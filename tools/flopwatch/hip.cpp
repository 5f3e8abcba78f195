#include "flopwatch/backends/hip.hpp"

#include "backends.hpp"

namespace flopwatch::command {

AnyBackend make_hip(const GpuFlags& flags) {
  return Hip({.device = flags.device_among(detail::hip::Runtime::device_count()),
              .graphs = flags.graphs,
              .vendor = flags.vendor,
              .vendor_only = flags.vendor_only});
}

}  // namespace flopwatch::command
