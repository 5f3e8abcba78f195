#pragma once

#include <hip/hip_runtime_api.h>

#include "flopwatch/backends/gpu/vendor.hpp"

#ifdef FLOPWATCH_WITH_ROCBLAS
#include "flopwatch/backends/hip/rocblas.hpp"
#endif
#ifdef FLOPWATCH_WITH_MIOPEN
#include "flopwatch/backends/hip/miopen.hpp"
#endif

namespace flopwatch::detail::hip {

inline gpu::Vendors make_vendors([[maybe_unused]] hipStream_t stream) {
  gpu::Vendors vendors{{{"rocBLAS"}}, {"MIOpen"}};
#ifdef FLOPWATCH_WITH_ROCBLAS
  vendors.matmul = {rocblas_library(stream)};
#endif
#ifdef FLOPWATCH_WITH_MIOPEN
  vendors.conv = miopen_library(stream);
#endif
  return vendors;
}

}  // namespace flopwatch::detail::hip
