#include "flopwatch/backends/cuda.hpp"

#include <utility>

#include "backends.hpp"

#ifdef FLOPWATCH_WITH_NCCL
#include "flopwatch/backends/cuda/nccl.hpp"
#endif

namespace flopwatch::command {

AnyBackend make_cuda(const GpuFlags& flags) {
  const int count = detail::cuda::Runtime::device_count();
  const int ordinal = flags.device_among(count);
  // It stays current, so that the backend never goes back to device 0, which other ranks may be using.
  if (ordinal < count) detail::cuda::Runtime::set_device(ordinal);
  Cuda device(
      {.device = ordinal, .graphs = flags.graphs, .vendor = flags.vendor, .vendor_only = flags.vendor_only});
#ifdef FLOPWATCH_WITH_NCCL
  if (flags.ranks != nullptr) *flags.ranks = with_nccl(*flags.ranks, device);
#endif
  return {std::move(device)};
}

}  // namespace flopwatch::command
