#pragma once

// The backend for NVIDIA GPUs. It needs nvcc and cuBLASLt, and takes cuDNN if FLOPWATCH_WITH_CUDNN is
// defined.

#if !defined(__CUDACC__) && !defined(FLOPWATCH_COMPILED)
#error \
    "flopwatch::Cuda holds kernels, so include it in a .cu file or link flopwatch::compiled; a .cpp file can also use <flopwatch/backends/cuda_device.hpp>"
#endif

#include "flopwatch/backends/cuda_device.hpp"
#include "flopwatch/backends/gpu/gpu.hpp"

namespace flopwatch {

namespace detail::cuda {
struct Target;
}  // namespace detail::cuda

class Cuda : public detail::gpu::Gpu<detail::cuda::Runtime, detail::cuda::Target> {
 public:
  Cuda() : Cuda(CudaOptions{}) {}

  /// Throws cannot_run if there is no driver or no such device, or the program has no code for it.
  FLOPWATCH_API explicit Cuda(const CudaOptions& options);
};

static_assert(Backend<Cuda>);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/backends/cuda/cuda_impl.hpp"
#endif
