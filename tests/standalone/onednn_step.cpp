// A step on oneDNN asks the backend for no memory and no kernel, and creates no primitive. No thread calls
// operator new either, except while dnnl_primitive_execute or dnnl_sgemm runs: both make small allocations of
// their own. Direct calls of malloc are not watched.

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <dnnl.hpp>
#include <exception>
#include <functional>
#include <new>
#include <string>
#include <vector>

#include "flopwatch/backends/onednn.hpp"
#include "models/fixtures.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::onednn_step {

std::atomic<bool> executing{false};
std::atomic<long> executions{0};
std::atomic<long> heap_calls{0};

// Out of line, as is release, so that GCC does not take them for a mismatch of new and free.
[[gnu::noinline]] void* counted_memory(std::size_t bytes, std::align_val_t alignment = std::align_val_t{
                                                              alignof(std::max_align_t)}) {
  if (!executing) ++heap_calls;
  const auto unit = static_cast<std::size_t>(alignment);
  void* const memory = std::aligned_alloc(unit, ((bytes / unit) + 1) * unit);
  if (memory == nullptr) std::abort();
  return memory;
}

[[gnu::noinline]] void release(void* memory) { std::free(memory); }

template <class... Parameters>
constexpr auto marked(dnnl_status_t (*function)(Parameters...)) {
  return [function](Parameters... arguments) {
    ++executions;
    executing = true;
    const dnnl_status_t status = function(arguments...);
    executing = false;
    return status;
  };
}

}  // namespace flopwatch::test::onednn_step

// The linker sends the library's calls of these two functions of oneDNN's here.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" {
decltype(dnnl_primitive_execute) __real_dnnl_primitive_execute, __wrap_dnnl_primitive_execute;
decltype(dnnl_sgemm) __real_dnnl_sgemm, __wrap_dnnl_sgemm;

dnnl_status_t __wrap_dnnl_primitive_execute(const_dnnl_primitive_t primitive, dnnl_stream_t stream, int count,
                                            const dnnl_exec_arg_t* arguments) {
  return flopwatch::test::onednn_step::marked(__real_dnnl_primitive_execute)(primitive, stream, count,
                                                                             arguments);
}

dnnl_status_t __wrap_dnnl_sgemm(char transpose_a, char transpose_b, dnnl_dim_t m, dnnl_dim_t n, dnnl_dim_t k,
                                float alpha, const float* a, dnnl_dim_t lda, const float* b, dnnl_dim_t ldb,
                                float beta, float* c, dnnl_dim_t ldc) {
  return flopwatch::test::onednn_step::marked(__real_dnnl_sgemm)(transpose_a, transpose_b, m, n, k, alpha, a,
                                                                 lda, b, ldb, beta, c, ldc);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// A sanitizer has its own of each form, so none can be left to call another by default.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
using flopwatch::test::onednn_step::counted_memory;
using flopwatch::test::onednn_step::release;
void* operator new(std::size_t bytes) { return counted_memory(bytes); }
void* operator new[](std::size_t bytes) { return counted_memory(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return counted_memory(bytes); }
void* operator new[](std::size_t bytes, const std::nothrow_t&) noexcept { return counted_memory(bytes); }
void* operator new(std::size_t bytes, std::align_val_t unit) { return counted_memory(bytes, unit); }
void* operator new[](std::size_t bytes, std::align_val_t unit) { return counted_memory(bytes, unit); }
void operator delete(void* memory) noexcept { release(memory); }
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete[](void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, const std::nothrow_t&) noexcept { release(memory); }
void operator delete[](void* memory, const std::nothrow_t&) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }
void* operator new(std::size_t bytes, std::align_val_t unit, const std::nothrow_t&) noexcept {
  return counted_memory(bytes, unit);
}
void* operator new[](std::size_t bytes, std::align_val_t unit, const std::nothrow_t&) noexcept {
  return counted_memory(bytes, unit);
}
void operator delete(void* memory, std::align_val_t, const std::nothrow_t&) noexcept { release(memory); }
void operator delete[](void* memory, std::align_val_t, const std::nothrow_t&) noexcept { release(memory); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace flopwatch::test::onednn_step {

using namespace fixtures;

class Counting : public Onednn {
 public:
  using Onednn::Onednn;

  [[nodiscard]] DeviceMemory allocate(Index bytes) {
    ++allocations;
    return Onednn::allocate(bytes);
  }

  [[nodiscard]] Kernels kernels(const Op& op) {
    ++kernels_calls;
    return Onednn::kernels(op);
  }

  long allocations = 0;
  long kernels_calls = 0;
};

struct Counts {
  long allocations = 0;
  long kernels_calls = 0;
  long heap_calls = 0;
  long executions = 0;
  long logged_creations = 0;  ///< Those that oneDNN's cache served too.
  long logged_executions = 0;
};

long occurrences(const std::string& text, const std::string& word) {
  long count = 0;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

/// What happens during `body`. oneDNN logs to standard output, which goes to a file meanwhile.
Counts watch(const Counting& device, const std::function<void()>& body) {
  const Scratch folder;
  std::FILE* const log = std::fopen((folder / "log").c_str(), "w");
  REQUIRE(log != nullptr);
  REQUIRE(std::fflush(stdout) == 0);
  const int original = dup(STDOUT_FILENO);
  REQUIRE(original >= 0);
  dup2(fileno(log), STDOUT_FILENO);
  dnnl::set_verbose(2);
  const Counts before{device.allocations, device.kernels_calls, heap_calls, executions};
  std::exception_ptr failure;
  try {
    body();
  } catch (...) {
    failure = std::current_exception();
  }
  const Counts after{device.allocations, device.kernels_calls, heap_calls, executions};
  dnnl::set_verbose(0);
  const bool flushed = std::fflush(stdout) == 0;
  dup2(original, STDOUT_FILENO);
  close(original);
  REQUIRE((std::fclose(log) == 0 && flushed));
  if (failure) std::rethrow_exception(failure);
  const std::string text = folder.read("log");
  return {after.allocations - before.allocations, after.kernels_calls - before.kernels_calls,
          after.heap_calls - before.heap_calls,   after.executions - before.executions,
          occurrences(text, ",create:cache"),     occurrences(text, ",exec,")};
}

TEST_CASE("a step allocates no tensor and creates no primitive") {
  const bool vendor_only = GENERATE(false, true);
  const Network network = GENERATE(small_resnet(), small_mlp());
  INFO(network.name() << (vendor_only ? ", vendor only" : ""));
  Counting device({.vendor_only = vendor_only});
  Model<Counting, float> model(device, network, {.optimizer = {.momentum = 0.9}});
  std::vector<Plan> plans;

  // Preparing does each of these things, which shows that each instrument works.
  const Counts preparing = watch(device, [&] {
    for (const Mode mode : {Mode::training, Mode::inference}) plans.push_back(model.plan(mode, 4));
  });
  CHECK(preparing.allocations > 0);
  CHECK(preparing.kernels_calls > 0);
  CHECK(preparing.heap_calls > 0);
  CHECK(preparing.logged_creations > 0);

  // These include each plan's very first step, and the folding and packing that an update causes.
  const Counts stepping = watch(device, [&] {
    for (int step = 0; step < 3; ++step) {
      for (Plan& plan : plans) plan.run();
    }
  });
  CHECK(stepping.allocations == 0);
  CHECK(stepping.kernels_calls == 0);
  CHECK(stepping.heap_calls == 0);
  CHECK(stepping.logged_creations == 0);
  CHECK(stepping.logged_executions >= stepping.executions);
  if (vendor_only) CHECK(stepping.executions > 0);
  CHECK(plans[0].loss() > 0);
}

}  // namespace flopwatch::test::onednn_step
