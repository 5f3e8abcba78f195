#include <cstdint>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "flopwatch/backends/reference.hpp"
#include "flopwatch/device/counted_backend.hpp"
#include "flopwatch/device/recycling_backend.hpp"
#include "flopwatch/ops.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::backend {

TEST_CASE("a tensor starts as zeros, and keeps what is uploaded") {
  for (const AnyBackend& device : backends()) {
    INFO(device.info().backend);
    Tensor<float> tensor(device, {2, 3});
    CHECK(tensor.download() == std::vector<float>(6));
    CHECK(reinterpret_cast<std::uintptr_t>(tensor.data()) % 64 == 0);
    std::vector<float> host{1, 2, 3, 4, 5, 6};
    tensor.upload(host);
    host.assign(6, 0);  // The queue may not have run yet.
    CHECK(tensor.download() == std::vector<float>{1, 2, 3, 4, 5, 6});
    CHECK(Tensor<double>(device, {}).count() == 1);
    CHECK(Tensor<double>(device, {4, 0}).download().empty());
  }
}

TEST_CASE("a tensor refuses a wrong count, a bad shape and a lack of room") {
  for (const AnyBackend& device : backends()) {
    CHECK_THAT(refusal([&] { return Tensor<float>(device, {2, 3}, std::vector<float>(5)); }),
               ContainsSubstring("takes 6 elements, not 5"));
    CHECK_THAT(refusal([&] { return Tensor<float>(device, {2, -3}); }), ContainsSubstring("negative"));
    CHECK_THAT(refusal([&] { return Tensor<float>(device, {Index{1} << 62}); }),
               ContainsSubstring("overflow"));
  }
  refusal([] { return Tensor<float>(Remote(100), {26}); }, ErrorKind::cannot_run);
}

TEST_CASE("a kernel runs on tensors, between two events") {
  const Op op(Add{.count = 2, .activation = Activation::relu});
  for (const AnyBackend& device : backends()) {
    Tensor<float> a(device, {2}, std::vector<float>{1, -5});
    Tensor<float> b(device, {2}, std::vector<float>{2, 3});
    const Kernel kernel = device.kernels(op).front();
    AnyBackend::Event start = device.make_event();
    AnyBackend::Event end = device.make_event();
    device.record(start);
    kernel.run({.operands = &op.operands(), .pointers = {a.data(), b.data(), a.data()}});
    device.record(end);
    CHECK(device.seconds_between(start, end) >= 0);
    CHECK(a.download() == std::vector<float>{3, 0});
  }
}

TEST_CASE("a backend says what it cannot run") {
  for (const AnyBackend& device : backends()) {
    const bool gpu = !device.info().architecture.empty();
    const Op op = parse_op(gpu ? "matmul 2x2x2 dtype=f64" : "matmul 2x2x2 math=tf32");
    CHECK(!device.supports(op));
    CHECK(device.kernels(op).empty());
    CHECK_THAT(refusal([&] { detail::require_support(device, op); }, ErrorKind::cannot_run),
               ContainsSubstring(device.info().backend + " backend has no kernel"));
  }
}

TEST_CASE("AnyBackend refers to an lvalue") {
  Reference host;
  const AnyBackend any(host);
  const Op op(Add{.count = 1});
  host.registry().add<Add>([](const Add&) { return Kernels{{.name = "added later"}}; });
  CHECK(any.kernels(op).back().name == "added later");
}

struct Watched : Remote {
  std::shared_ptr<int> life = std::make_shared<int>();
};

TEST_CASE("AnyBackend keeps an rvalue alive until its last memory is freed") {
  Watched backend;
  const std::weak_ptr<int> life = backend.life;
  DeviceMemory memory = AnyBackend(std::move(backend)).allocate(8);
  CHECK(!life.expired());
  memory = DeviceMemory();
  CHECK(life.expired());
}

TEST_CASE("the remote backend is as strict as a GPU") {
  Remote device(1000);
  const DeviceMemory memory = device.allocate(8);
  CHECK(device.free_bytes() == 992);
  std::int64_t value = 0;
  device.download(&value, memory.get(), 8);
  CHECK(value == -1);
  device.fill(memory.get(), 0, 8);
  CHECK(device.queued() == 1);
  CHECK_THROWS_AS(device.fill(memory.get(), 0, 9), std::logic_error);
  CHECK_THROWS_AS(device.fill(&value, 0, 8), std::logic_error);
  CHECK(device.counts().allocations == 1);
}

TEST_CASE("as_matrix views a host tensor with no copy") {
  HostTensor tensor({2, 1, 3}, std::vector<float>{1, 2, 3, 4, 5, 6});
  auto matrix = as_matrix<float>(tensor);
  REQUIRE((matrix.rows() == 2 && matrix.cols() == 3));
  CHECK(matrix(1, 0) == 4);
  matrix(0, 1) = 9;
  CHECK(tensor.elements<float>()[1] == 9);
  const HostTensor scalar(DType::f32, {});
  CHECK(as_matrix<float>(scalar).size() == 1);
  CHECK_THAT(refusal([&] { return as_matrix<double>(tensor); }), ContainsSubstring("holds f32"));
}

TEST_CASE("a recycling backend hands out freed blocks again, and holds no more than was in use") {
  constexpr Index unit = Index{8} << 20;
  const detail::CountedBackend counted(reference_backend());
  const detail::RecyclingBackend device(counted.counting());
  DeviceMemory first = device.allocate(unit);
  DeviceMemory second = device.allocate(2 * unit);
  void* const address = first.get();
  first = nullptr;
  first = device.allocate(unit - 100);
  CHECK(first.get() == address);
  const DeviceMemory third = device.allocate(unit);
  CHECK(third.get() != address);
  first = nullptr;
  second = nullptr;
  first = device.allocate(3 * unit);
  CHECK(counted.peak_bytes() == 4 * unit);
}

}  // namespace flopwatch::test::backend
