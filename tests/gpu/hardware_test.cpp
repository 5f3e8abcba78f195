// What only a real GPU can show. Without one, these are skipped.

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "flopwatch/backends/gpu/amd_facts.hpp"
#include "flopwatch/benchmark.hpp"
#include "models/fixtures.hpp"
#include "support/backends.hpp"

namespace flopwatch::test::hardware_test {

bool has_right_kernel(const AnyBackend& device, const Op& op, const std::string& in_name) {
  detail::OpBuffers buffers(device, op);
  return std::ranges::any_of(device.kernels(op), [&](const Kernel& kernel) {
    try {
      return kernel.name.find(in_name) != std::string::npos &&
             detail::check_kernel(buffers, detail::pack_unless_constant(kernel, op), detail::Search{}.check)
                 .passed;
    } catch (const Error& error) {
      WARN(kernel.name << ": " << error.what());
      return false;
    }
  });
}

void check_libraries(const AnyBackend& device, DType dtype) {
  const DeviceInfo info = device.info();
  detail::gpu::Chip amd;
  detail::gpu::set_amd_architecture(amd, info.architecture, 0);
  const bool cdna = amd.matrix_types.contains("f32");
  const Op matmul = parse_op("matmul 256x128x64 transpose_b bias activation=relu", dtype);
  CAPTURE(name_of(dtype));
  if (info.libraries.contains("cuBLASLt")) CHECK(has_right_kernel(device, matmul, "cublaslt"));
  if (info.libraries.contains("hipBLASLt") && amd.matrix_types.contains(name_of(dtype)))
    CHECK(has_right_kernel(device, matmul, "hipblaslt"));
  if (info.libraries.contains("rocBLAS")) CHECK(has_right_kernel(device, matmul, "rocblas"));
  for (const char* const pass : {"forward", "backward-data residual", "backward-weights"}) {
    const Op conv =
        parse_op(detail::concat("conv mb4ic64ih14oc64kh3ph1 weights_dtype=f32 pass=", pass), dtype);
    CAPTURE(pass);
    if (info.libraries.contains("cuDNN")) CHECK(has_right_kernel(device, conv, "cudnn"));
    if (info.libraries.contains("MIOpen") && cdna) CHECK(has_right_kernel(device, conv, "miopen"));
  }
}

TEST_CASE("each library of the build has a right kernel for plain work") {
  const std::vector<AnyBackend> devices = hardware_backends();
  if (devices.empty()) FLOPWATCH_SKIP("there is no GPU");
  for (const AnyBackend& device : devices) {
    for (const DType dtype : {DType::f32, DType::f16}) check_libraries(device, dtype);
  }
}

TEST_CASE("cuDNN has a right kernel for each fused and rewritten form") {
  std::vector<AnyBackend> devices = hardware_backends();
  // It fuses at run time from sm_80 on, which are the cards that have TF32.
  std::erase_if(devices, [](const AnyBackend& device) {
    return !device.info().libraries.contains("cuDNN") || !device.supports(parse_op("matmul 1x1x1 math=tf32"));
  });
  if (devices.empty()) FLOPWATCH_SKIP("there is no GPU with cuDNN");
  for (const auto& [text, in_name] :
       {std::pair{"mb4ic64ih14oc64kh3ph1 bias residual activation=relu", "fused"},
        {"mb16ic64ih48oc64kh3ph1 pass=backward-data derivative=relu", "fused"},
        {"mb16ic64ih48oc64kh1 pass=backward-data residual derivative=relu", "transposed"},
        {"mb4ic32ih10oc32oh5kh3sh2ph0", "cudnn"},
        {"mb4ic3ih32oc64kh7sh2ph3", "folded"},
        {"mb4ic3ih32oc64kh7sh2ph3 pass=backward-weights", "folded"}}) {
    CAPTURE(text);
    CHECK(has_right_kernel(
        devices.front(), parse_op(detail::concat("conv ", text, " weights_dtype=f32"), DType::f16), in_name));
  }
}

TEST_CASE("our kernels are right on tensors of over 2^31 elements") {
  std::vector<AnyBackend> devices = hardware_backends();
  std::erase_if(devices, [](const AnyBackend& device) { return device.free_bytes() < Index{24} << 30; });
  if (devices.empty()) FLOPWATCH_SKIP("there is no GPU with 24 GiB free");
  for (const AnyBackend& device : devices) {
    for (const char* const text :
         {"matmul 70000x8x32768", "activate count=2200000000", "conv mb540ic256ih128oc8kh2"}) {
      CAPTURE(text);
      CHECK(has_right_kernel(device, parse_op(text, DType::f16), "flopwatch"));
    }
  }
}

TEST_CASE("on a real GPU, a step is captured, and device time leaves out the host's") {
  std::vector<AnyBackend> devices = hardware_backends();
  if (devices.empty()) FLOPWATCH_SKIP("there is no GPU");
  for (AnyBackend& device : devices) {
    const Result result =
        train<Half>(device, fixtures::small_resnet(), {.steps = 3, .warmup = 1, .roofline = false});
    CHECK(result.status == Status::ok);
    CHECK_THAT(detail::join(result.warnings, "\n"), !ContainsSubstring("captured"));

    const DeviceMemory memory = device.allocate(256);
    const auto slow_to_enqueue = [&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      device.fill(memory.get(), 0, 256);
    };
    const Result timed =
        measure(device, "fill", slow_to_enqueue, {.max_seconds = 0.2, .calls_per_sample = 1});
    CHECK(timed.seconds.min.value() < 0.001);
    CHECK(timed.end_to_end_seconds.value() >= 0.001);
  }
}

}  // namespace flopwatch::test::hardware_test
