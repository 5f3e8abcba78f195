#include "flopwatch/backends/onednn.hpp"
#include "flopwatch/system/cpu.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <functional>
#include <string>

#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::onednn {

bool all_candidates_pass(const AnyBackend& device) {
  bool passed = true;
  for (const char* const text : {"matmul 40x50x60 bias", "conv ic8ih9oc16kh3 pass=backward-weights",
                                 "batch-norm rows=2000 channels=16 training"}) {
    const Op op = parse_op(text);
    detail::OpBuffers buffers(device, op);
    for (const Kernel& kernel : device.kernels(op)) {
      passed = passed && detail::check_kernel(buffers, detail::pack_unless_constant(kernel, op), {}).passed;
    }
  }
  return passed;
}

TEST_CASE("oneDNN records its version and threads, and refuses a silly count") {
  const DeviceInfo info = Onednn({.threads = 1}).info();
  CHECK(info.threads == 1);
  CHECK_THAT(info.libraries.at("oneDNN"), StartsWith("3."));
  CHECK(Onednn{}.info().threads <= detail::usable_cpus());
  for (const int threads : {0, -1, 5000}) {
    CHECK_THAT(refusal([&] { return Onednn({.threads = threads}); }), ContainsSubstring("the thread count"));
  }
}

TEST_CASE("vendor_only leaves out our products and nothing else") {
  const Onednn device({.vendor_only = true});
  const Kernels products = device.kernels(parse_op("matmul 8x8x8"));
  CHECK(!products.empty());
  for (const Kernel& kernel : products) CHECK_THAT(kernel.name, StartsWith("onednn"));
  CHECK(device.kernels(parse_op("add count=8")).size() == 1);
  CHECK(!device.supports(parse_op("matmul 8x8x8 b_dtype=f64")));
}

#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP

TEST_CASE("a small product may also run on one thread") {
  const auto on_one_thread = [](const OnednnOptions& options, const char* text) {
    return std::ranges::count_if(Onednn(options).kernels(parse_op(text)),
                                 [](const Kernel& kernel) { return kernel.name.ends_with(", 1 thread"); });
  };
  CHECK(on_one_thread({.threads = 2}, "matmul 64x64x64") ==
        std::ssize(Onednn({.threads = 1}).kernels(parse_op("matmul 64x64x64"))));
  CHECK(on_one_thread({.threads = 2}, "matmul 128x128x128") == 0);
  CHECK(on_one_thread({.threads = 1}, "matmul 64x64x64") == 0);
  CHECK(on_one_thread({.threads = 2, .vendor_only = true}, "matmul 64x64x64") == 0);
}

TEST_CASE("a kernel's whole name picks that kernel, though other names contain it") {
  Kernels kernels{{.name = "gemm, 1 thread"}, {.name = "gemm"}, {.name = "other"}};
  const Op op = parse_op("matmul 8x8x8");
  detail::keep_named(kernels, "gem", op);
  CHECK(kernels.size() == 2);
  detail::keep_named(kernels, "gemm", op);
  REQUIRE(kernels.size() == 1);
  CHECK(kernels.front().name == "gemm");
}

TEST_CASE("more threads than CPUs come with a warning") {
  const DeviceInfo info = Onednn({.threads = detail::usable_cpus() + 1}).info();
  REQUIRE(!info.warnings.empty());
  CHECK_THAT(info.warnings.front(), ContainsSubstring("threads share"));
}

TEST_CASE("the host's OpenMP settings are left as they were") {
  const int threads = omp_get_max_threads();
  const int dynamic = omp_get_dynamic();
  omp_set_num_threads(5);
  omp_set_dynamic(1);
  for (const AnyBackend& device : {reference_backend(), onednn_backend(1), onednn_backend(3)}) {
    CHECK(all_candidates_pass(device));
    CHECK(omp_get_max_threads() == 5);
    CHECK(omp_get_dynamic() != 0);
  }
  omp_set_num_threads(threads);
  omp_set_dynamic(dynamic);
}

/// Runs `body` on both threads of a region, and throws what either threw.
void in_parallel_region(const std::function<void()>& body) {
  std::exception_ptr thrown;
#pragma omp parallel num_threads(2)
  {
    try {
      body();
    } catch (...) {
#pragma omp critical
      thrown = std::current_exception();
    }
  }
  if (thrown) std::rethrow_exception(thrown);
}

TEST_CASE("each thread of a host's parallel region can have a backend of its own") {
  std::atomic<int> right = 0;
  in_parallel_region([&] {
    Onednn device;
    if (device.info().threads == 1 && all_candidates_pass(device)) ++right;
  });
  CHECK(right == 2);
}

TEST_CASE("a backend never runs on fewer threads than it records") {
  CHECK_THAT(
      refusal([] { in_parallel_region([] { return Onednn({.threads = 2}); }); }, ErrorKind::cannot_run),
      ContainsSubstring("parallel region"));
  const Op op = parse_op("conv ic8ih9oc16kh3 pass=backward-weights");
  Onednn outside({.threads = 2});
  detail::OpBuffers buffers(outside, op);
  for (const Kernel& kernel : outside.kernels(op)) {
    buffers.resize_workspace(kernel.workspace_bytes);
    const detail::BoundKernel bound(kernel, buffers, detail::Placement::apart);
    const auto on_one_thread = [&] {
      if (omp_get_thread_num() == 0) bound();
    };
    CHECK_THAT(refusal([&] { in_parallel_region(on_one_thread); }, ErrorKind::cannot_run),
               ContainsSubstring("parallel region"));
  }
}

#endif

}  // namespace flopwatch::test::onednn
