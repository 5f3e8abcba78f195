#pragma once

// The backend for AMD GPUs. It needs `clang -x hip`, and takes hipBLASLt, rocBLAS and MIOpen if
// FLOPWATCH_WITH_HIPBLASLT, FLOPWATCH_WITH_ROCBLAS and FLOPWATCH_WITH_MIOPEN are defined.

#if !defined(__HIP__) && !defined(FLOPWATCH_COMPILED)
#error \
    "flopwatch::Hip holds kernels, so include it in a .hip file or link flopwatch::compiled; a .cpp file can also use <flopwatch/backends/hip_device.hpp>"
#endif

#ifdef __HIP__
#include <hip/hip_runtime.h>  // For the file's own kernels, which nvcc gives unasked.
#endif

#include "flopwatch/backends/gpu/gpu.hpp"
#include "flopwatch/backends/hip_device.hpp"

namespace flopwatch {

namespace detail::hip {
struct Target;
}  // namespace detail::hip

class Hip : public detail::gpu::Gpu<detail::hip::Runtime, detail::hip::Target> {
 public:
  Hip() : Hip(HipOptions{}) {}

  /// Throws cannot_run if there is no driver or no such device. If the program has no code for it, HIP 5
  /// aborts.
  FLOPWATCH_API explicit Hip(const HipOptions& options);
};

static_assert(Backend<Hip>);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/backends/hip/hip_impl.hpp"
#endif
