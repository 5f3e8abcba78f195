#pragma once

#include "flopwatch/backends/cuda/cublaslt.hpp"

#ifdef FLOPWATCH_WITH_CUDNN
#include "flopwatch/backends/cuda/cudnn.hpp"
#endif

namespace flopwatch::detail::cuda {

inline gpu::Vendors make_vendors(const cudaStream_t& stream) {
#ifdef FLOPWATCH_WITH_CUDNN
  return {{cublaslt_library(&stream)}, cudnn_library(&stream)};
#else
  return {{cublaslt_library(&stream)}, {"cuDNN"}};
#endif
}

}  // namespace flopwatch::detail::cuda
