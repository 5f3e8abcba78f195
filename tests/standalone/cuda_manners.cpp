// What the CUDA backend leaves to the program around it. It needs a GPU, and a process of its own.

#include <cstdint>
#include <functional>
#include <optional>
#include <thread>

#include "flopwatch/backends/cuda_device.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::cuda_manners {

TEST_CASE("going back to a device makes no context, and a capture leaves the default stream usable",
          "[hardware]") {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) FLOPWATCH_SKIP("there is no GPU");
  detail::cuda::Runtime::restore_device(0);
  CHECK(!detail::cuda::has_context(0));
  const CudaDevice device({.device = count - 1});
  CHECK(detail::cuda::Runtime::current_device() == 0);
  CHECK(detail::cuda::has_context(count - 1));
  CHECK(detail::cuda::has_context(0) == (count == 1));

  const DeviceMemory ours = device.allocate(1);
  const DeviceMemory theirs = device.allocate(1);
  cudaError_t status = cudaErrorUnknown;
  const std::function<void()> graph = device.capture([&] {
    device.fill(ours.get(), 7, 1);
    std::thread([&] {
      if (cudaSetDevice(count - 1) == cudaSuccess)
        status = cudaMemsetAsync(theirs.get(), 0, 1, cudaStreamLegacy);
    }).join();
  });
  CHECK(status == cudaSuccess);
  device.fill(ours.get(), 0, 1);
  graph();
  std::uint8_t byte = 0;
  device.download(&byte, ours.get(), 1);
  CHECK(byte == 7);
}

TEST_CASE("the driver's functions are null where their names are unknown") {
  CHECK(detail::cuda::driver_function<void()>("cuNoSuchFunction") == nullptr);
}

}  // namespace flopwatch::test::cuda_manners
