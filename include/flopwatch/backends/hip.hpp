#pragma once

// The backend for AMD GPUs. It needs `clang -x hip`, and takes hipBLASLt, rocBLAS and MIOpen if
// FLOPWATCH_WITH_HIPBLASLT, FLOPWATCH_WITH_ROCBLAS and FLOPWATCH_WITH_MIOPEN are defined.

#ifndef __HIP__
#error \
    "flopwatch::Hip holds kernels, so include it in a .hip file; a .cpp file can use <flopwatch/backends/hip_device.hpp>"
#endif

#include "flopwatch/backends/gpu/gpu.hpp"
#include "flopwatch/backends/hip/isa.hpp"
#include "flopwatch/backends/hip/vendors.hpp"
#include "flopwatch/backends/hip_device.hpp"

namespace flopwatch {

class Hip : public detail::gpu::Gpu<detail::hip::Target> {
 public:
  Hip() : Hip(HipOptions{}) {}

  /// Throws cannot_run if there is no driver or no such device. If the program has no code for it, HIP 5
  /// aborts.
  explicit Hip(const HipOptions& options) : Gpu(options, detail::hip::make_vendors) {}
};

static_assert(Backend<Hip>);

}  // namespace flopwatch
