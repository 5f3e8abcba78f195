// The HIP backend, with our kernels for GPUs.

#include "flopwatch/backends/hip/hip_impl.hpp"
#include "flopwatch/device/provider_impl.hpp"

FLOPWATCH_COMPILE_PROVIDER(flopwatch::detail::gpu::Provider<flopwatch::detail::hip::Target>);
