// The kernels that one call launches, on the emulator and on any real GPU.

#include "flopwatch/backends/gpu/launches.hpp"

#include <functional>
#include <string>
#include <vector>

#include "emulator/backend.hpp"
#include "flopwatch/bench/op/op_counters.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/naive.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::launches_test {

using emulator::controls;
using emulator::Device;
using emulator::Runtime;

constexpr Matmul op{.m = 5, .n = 6, .k = 7};

BenchmarkOptions brief() {
  return {.measure = {.max_seconds = 0.01}, .roofline = false, .baseline = Baseline::none};
}

Result inspected(const AnyBackend& device, const std::function<void()>& call) {
  const BenchmarkOptions options;
  Result result;
  detail::OpCounters(device, options).add_to(result, call);
  return result;
}

TEST_CASE("a kernel's name is demangled, and loses its parameters and our namespaces") {
  using detail::gpu::kernel_name_of;
  CHECK(kernel_name_of("_Z5scaleILi4EEvPfPFviE") == "scale<4>");
  CHECK(kernel_name_of("_ZN12_GLOBAL__N_14gemmEPf") == "(anonymous namespace)::gemm");
  CHECK(kernel_name_of("_ZN9flopwatch6detail4cuda5entryINS0_3gpu4RowsEEEvT_") == "cuda::entry<Rows>");
  CHECK(kernel_name_of("f") == "f");
  CHECK(kernel_name_of("_Zbroken") == "_Zbroken");
  CHECK(kernel_name_of(nullptr).empty());
}

TEST_CASE("occupancy counts whole warps") {
  CHECK(detail::gpu::occupancy_of(4, 256, {.warp_width = 32, .threads = 2048}) == 0.5);
  CHECK(detail::gpu::occupancy_of(8, 65, {.warp_width = 64, .threads = 2048}) == 0.5);
}

TEST_CASE("a built-in op lists its GPU kernels") {
  for (const AnyBackend& device : gpu_backends()) {
    const Result result = benchmark<float>(device, op, brief());
    INFO(result);
    if (device.info().settings.contains("graphs")) continue;
    REQUIRE_FALSE(result.gpu_kernels.empty());
    for (const GpuKernel& kernel : result.gpu_kernels) {
      CHECK(kernel.block_threads.value() >= 32);
      CHECK(kernel.shared_bytes);
      CHECK(kernel.occupancy.value() > 0);
      CHECK(kernel.registers.has_value() == (device.info().backend != Runtime::name));
    }
    CHECK_FALSE(result.counters);
    CHECK(result.counters_reason.empty());
  }
}

TEST_CASE("a user's own launches are listed in order, and those that are alike once") {
  Device device;
  const GpuKernel clear{.name = "clear", .blocks = 1, .block_threads = 32, .registers = 8};
  const GpuKernel gemm{.name = "gemm",
                       .blocks = 3,
                       .block_threads = 256,
                       .registers = 128,
                       .local_bytes = 48,
                       .shared_bytes = 4096};
  const auto kernel = [&, stream = device.stream()](const float* a, const float* b, float* c) {
    Runtime::launch(stream, [] {}, clear);
    Runtime::launch(stream, [=] { naive_matmul(op, a, b, c); }, gemm);
    Runtime::launch(stream, [] {}, clear);
  };
  const Result result = benchmark<float>(device, op, kernel, brief());
  REQUIRE(result.gpu_kernels.size() == 2);
  CHECK(result.gpu_kernels[0].name == "clear");
  CHECK(result.gpu_kernels[0].launches == 2);
  CHECK(result.gpu_kernels[1].registers == 128);
  CHECK(result.gpu_kernels[1].local_bytes == 48);
  CHECK(result.gpu_kernels[1].occupancy == 0.25);
  CHECK(tune<float>(device, op, {{"only", kernel}}, brief()).best.gpu_kernels.size() == 2);
}

TEST_CASE("the captured call never runs") {
  Device device;
  bool ran = false;
  const Result result = inspected(device, [&] { Runtime::launch(device.stream(), [&] { ran = true; }); });
  device.synchronize();
  CHECK(result.gpu_kernels.size() == 1);
  CHECK_FALSE(ran);
}

TEST_CASE("a call that cannot be captured gives the reason, and leaves the device usable") {
  Device device;
  const auto reason = [&](const std::function<void()>& call) {
    const Result result = inspected(device, call);
    CHECK(result.status == Status::ok);
    CHECK(result.gpu_kernels.empty());
    CHECK_NOTHROW(device.synchronize());
    return result.counters_reason;
  };
  const auto refused = [] { controls().failed_launch = true; };
  const auto refused_and_thrown = [&] {
    refused();
    detail::cannot_run("its own words");
  };
  CHECK_THAT(reason([&] { device.synchronize(); }),
             ContainsSubstring("could not be captured as a graph: nothing may allocate or wait"));
  CHECK_THAT(reason(refused), EndsWith("launch failed"));
  CHECK_THAT(reason(refused_and_thrown), EndsWith("its own words"));
  CHECK_THAT(reason([] {}), EndsWith("launched no kernel on the backend's stream"));
}

TEST_CASE("without graphs or without the hook there is a reason, and a fault is passed on") {
  CHECK_THAT(inspected(Device({.graphs = false}), [] {}).counters_reason,
             ContainsSubstring("graphs are off"));
  CHECK_THAT(inspected(remote_backend(), [] {}).counters_reason, EndsWith("cannot list its launches"));
  const auto fault = [] { throw Error(ErrorKind::device_fault, "lost"); };
  CHECK(refusal([&] { inspected(Device(), fault); }, ErrorKind::device_fault) == "lost");
}

}  // namespace flopwatch::test::launches_test
