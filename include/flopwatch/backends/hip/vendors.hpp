#pragma once

#include <hip/hip_runtime_api.h>

#include "flopwatch/kernels/gpu/library/library.hpp"

#ifdef FLOPWATCH_WITH_HIPBLASLT
#include "flopwatch/backends/hip/hipblaslt.hpp"
#endif
#ifdef FLOPWATCH_WITH_ROCBLAS
#include "flopwatch/backends/hip/rocblas.hpp"
#endif
#ifdef FLOPWATCH_WITH_MIOPEN
#include "flopwatch/backends/hip/miopen.hpp"
#endif

namespace flopwatch::detail::hip {

/// hipBLASLt comes first, since the first candidates also probe the roofs.
inline gpu::Vendors make_vendors([[maybe_unused]] hipStream_t stream) {
  gpu::Vendors vendors{{{"hipBLASLt"}, {"rocBLAS"}}, {"MIOpen"}};
#ifdef FLOPWATCH_WITH_HIPBLASLT
  vendors.matmul[0] = hipblaslt_library(stream);
#endif
#ifdef FLOPWATCH_WITH_ROCBLAS
  vendors.matmul[1] = rocblas_library(stream);
#endif
#ifdef FLOPWATCH_WITH_MIOPEN
  vendors.conv = miopen_library(stream);
#endif
  return vendors;
}

}  // namespace flopwatch::detail::hip
