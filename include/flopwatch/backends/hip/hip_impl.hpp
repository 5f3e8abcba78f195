#pragma once

#include "flopwatch/backends/gpu/gpu_impl.hpp"
#include "flopwatch/backends/hip.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/backends/hip/isa.hpp"
#include "flopwatch/backends/hip/vendors.hpp"

namespace flopwatch {

FLOPWATCH_API Hip::Hip(const HipOptions& options) : Gpu(options, detail::hip::make_vendors) {}

}  // namespace flopwatch
