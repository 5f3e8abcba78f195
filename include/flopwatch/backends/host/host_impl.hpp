#pragma once

#include <memory>

#include "flopwatch/backends/host.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/backends/host/cpu_info.hpp"
#include "flopwatch/kernels/cpu/roofs/kernels.hpp"

namespace flopwatch {

FLOPWATCH_API Host::Host(const HostOptions& options) {
  detail::require_between("the thread count", options.threads, 1, 1024);
  info_ = detail::cpu_info("host", options.threads);
  set_provider(std::make_shared<detail::CpuRoofProvider>(options.threads));
}

}  // namespace flopwatch
