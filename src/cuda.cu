// The CUDA backend, with our kernels for GPUs.

#include "flopwatch/backends/cuda/cuda_impl.hpp"
#include "flopwatch/device/provider_impl.hpp"

FLOPWATCH_COMPILE_PROVIDER(flopwatch::detail::gpu::Provider<flopwatch::detail::cuda::Target>);
