#pragma once

#include "flopwatch/backends/cuda.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/backends/cuda/isa.hpp"
#include "flopwatch/backends/cuda/vendors.hpp"
#include "flopwatch/backends/gpu/gpu_impl.hpp"

namespace flopwatch {

FLOPWATCH_API Cuda::Cuda(const CudaOptions& options) : Gpu(options, detail::cuda::make_vendors) {}

}  // namespace flopwatch
