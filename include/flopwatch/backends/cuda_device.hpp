#pragma once

// An NVIDIA GPU for your own kernels. It needs only the CUDA runtime, and any C++ compiler.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "flopwatch/backends/cuda/runtime.hpp"
#include "flopwatch/backends/gpu/device.hpp"
#include "flopwatch/device/tensor.hpp"

namespace flopwatch {

// clang-format off
template <> struct DTypeOf<__half> : std::integral_constant<DType, DType::f16> {};
template <> struct DTypeOf<__nv_bfloat16> : std::integral_constant<DType, DType::bf16> {};
// clang-format on

using CudaOptions = GpuOptions<cudaStream_t>;

/// Memory, a stream and a clock, but no kernels. `Cuda` has all of its members.
using CudaDevice = detail::gpu::Device<detail::cuda::Runtime>;

static_assert(Backend<CudaDevice>);

}  // namespace flopwatch
