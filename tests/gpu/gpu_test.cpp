// What the common tests leave out: every kind of matrix unit, each way of cutting a product up, and training
// in 16 bits. It runs on any real GPU too.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/kernels/gpu/portable.hpp"
#include "models/fixtures.hpp"
#include "support/backends.hpp"
#include "support/candidates.hpp"
#include "support/random_ops.hpp"

namespace flopwatch::test::gpu_test {

using namespace fixtures;

/// In each precision that the device has.
void check_precisions(const AnyBackend& device, const std::string& text) {
  for (const char* const precision : {"", " dtype=f16", " dtype=bf16"})
    check_candidates(device, parse_op(text + precision));
  const Op loose = detail::with_math(parse_op(text), Math::tf32);
  if (detail::wants_tf32(loose) && device.supports(loose)) check_candidates(device, loose);
}

TEST_CASE("each unit is right in each form of the product, with both tiles", "[sanitizer]") {
  for (const AnyBackend& device : gpu_backends()) {
    for (const char* const form : {" transpose_b bias activation=relu", " residual", " transpose_a"})
      check_precisions(device, detail::concat("matmul 120x125x70", form));
    check_precisions(device, "conv mb2ic8ih5oc12kh3sh2ph1 pass=backward-data");
  }
}

TEST_CASE("every op is right in every type", "[sanitizer]") {
  RandomOps random(3);
  for (const AnyBackend& device : gpu_backends()) {
    for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
      for (const Op& op : random.one_of_each(dtype)) check_candidates(device, op);
    }
  }
}

TEST_CASE("products are right where 16-bit activations meet f32 weights") {
  for (const AnyBackend& device : backends()) {
    if (device.info().architecture.empty()) continue;
    for (const char* const problem :
         {"mb2ic3ih9oc8kh3sh2ph1", "mb2ic16ih4oc24kh1", "g11mb2ic11ih7oc11kh5sh2ph2", "g2mb1ic16ih5oc6kh2"}) {
      for (const char* const pass :
           {" bias activation=relu constant_weights", " pass=backward-data residual derivative=relu",
            " pass=backward-weights"})
        check_candidates(device,
                         parse_op(detail::concat("conv ", problem, pass, " weights_dtype=f32"), DType::f16));
    }
    for (const char* const text : {"matmul 9x16x24 transpose_b bias b_dtype=f32 dtype=bf16",
                                   "matmul 9x16x24 transpose_a c_dtype=f32 dtype=f16",
                                   "matmul 5x7x9 b_dtype=bf16", "matmul 5x8x9 c_dtype=f16 accumulate ldc=12"})
      check_candidates(device, parse_op(text));
  }
}

TEST_CASE("kernels are right where blocks share a sum, a row or a band") {
  for (const AnyBackend& device : backends()) {
    if (device.info().architecture.empty()) continue;
    for (const char* const text :
         {"matmul 600x70x8", "matmul 3x5x2100 transpose_a bias ldc=7",
          "conv g5mb3ic5ih40oc5kh4 pass=backward-weights", "conv g300mb1ic300ih4oc300kh3ph1 bias",
          "conv g4mb1ic4ih11oc4kh3sh4ph2dh1 pass=backward-data",
          "batch-norm rows=3000 channels=16 training residual activation=relu",
          "batch-norm-backward rows=70 channels=600", "softmax-cross-entropy rows=3 classes=5003",
          "adam count=70001"})
      check_precisions(device, text);
  }
}

TEST_CASE("a check on the device finds one changed input or unwritten output in a large tensor") {
  const Op op = parse_op("activate count=600003 dtype=f16");
  const CheckOptions options{.budget = 1 << 16, .repeats = 1};
  const AnyBackend device = gpu_backends().front();
  const Kernel right = device.kernels(op).front();
  detail::OpBuffers buffers(device, op);
  REQUIRE(detail::digest_on_device(device, op.operands()[0], buffers.buffer(0).data()));
  CHECK(detail::check_kernel(buffers, right, options).passed);
  for (const Index element : {300001, 600002}) {
    const auto message = [&](std::size_t operand) {
      const auto spoil = [&](const Arguments& arguments) {
        right.run(arguments);
        device.fill(detail::offset_by(arguments.pointers.at(operand), 2 * element), detail::poison, 2);
      };
      return detail::check_kernel(buffers, {"spoiled", spoil}, options).message;
    };
    CHECK_THAT(message(0), StartsWith(detail::concat("it changed the input x[e=", element, ']')));
    CHECK_THAT(message(1), StartsWith(detail::concat("y[e=", element, "] was not written")));
  }
}

void check_tf32(const AnyBackend& device, const Op& strict) {
  check_candidates(device, strict);
  // A library may multiply in f32 all the same, but not with each of its algorithms.
  std::array<int, 2> offered{};
  std::array<int, 2> with_tf32{};
  detail::OpBuffers buffers(device, strict);
  for (const Kernel& kernel : device.kernels(detail::with_math(strict, Math::tf32))) {
    const Check check =
        detail::check_kernel(buffers, detail::pack_unless_constant(kernel, strict), {.repeats = 1});
    ++offered.at(kernel.vendor ? 1 : 0);
    with_tf32.at(kernel.vendor ? 1 : 0) += check.message.find("as TF32") != std::string::npos ? 1 : 0;
  }
  CHECK(offered[0] > 0);
  CHECK(with_tf32[0] == offered[0]);
  if (device.info().libraries.contains(strict.as<Conv>() != nullptr ? "cuDNN" : "cuBLASLt"))
    CHECK(with_tf32[1] > 0);
}

TEST_CASE("TF32 is off unless it is asked for, and then it is on", "[tf32]") {
  for (const AnyBackend& device : gpu_backends()) {
    for (const char* const text : {"matmul 128x128x64", "conv mb2ic32ih8oc32kh3ph1"}) {
      INFO(text << " on " << device.info().device);
      if (device.supports(detail::with_math(parse_op(text), Math::tf32))) check_tf32(device, parse_op(text));
    }
  }
}

template <class T>
Numbers trained(AnyBackend device, Math math = Math::ieee) {
  Model<AnyBackend, T> model(device, small_resnet(),
                             {.optimizer = {.learning_rate = 0.05, .momentum = 0.9}, .math = math});
  const Numbers before = numbers(model.weights());
  Plan plan = model.plan(Mode::training, 4);
  CHECK(plan.check().value().passed);
  for (int step = 0; step < 3; ++step) plan.run();
  Numbers change = numbers(model.weights());
  const NamedTensors weights = model.weights();
  auto next = change.begin();
  for (const auto& [name, tensor] : weights) {
    // Counters and running statistics would swamp what was learned.
    if (!name.ends_with("weight")) std::fill_n(next, tensor.count(), 0);
    for (Index i = 0; i < tensor.count() && name.ends_with("weight"); ++i)
      next[i] -= before[detail::to_size(next - change.begin() + i)];
    next += tensor.count();
  }
  return change;
}

TEST_CASE("three training steps move the weights as they do in float64", "[sanitizer]") {
  const Numbers exact = trained<double>(reference_backend());
  for (const AnyBackend& device : gpu_backends()) {
    INFO(device.info().device);
    CHECK(distance(trained<float>(device), exact) < 1e-4);
    CHECK(distance(trained<Half>(device), exact) < 0.03);
    CHECK(distance(trained<BFloat16>(device), exact) < 0.2);
    if (device.supports(parse_op("matmul 1x1x1 math=tf32")))
      CHECK(distance(trained<float>(device, Math::tf32), exact) < 0.03);
  }
}

TEST_CASE("a divisor agrees with division") {
  detail::Random random(1);
  for (int round = 0; round < 20'000; ++round) {
    const Index divisor = random.between(1, Index{1} << random.between(0, 30));
    const auto number = static_cast<int>(
        round % 2 == 0 ? random.between(0, 0x7fffffff)
                       : (divisor * random.between(1, 0x7fffffff / divisor)) - (round / 2 % 2));
    const auto [quotient, remainder] = detail::gpu::Divisor(divisor).divide(number);
    if (quotient != number / divisor || remainder != number % divisor) FAIL(number << " / " << divisor);
  }
}

}  // namespace flopwatch::test::gpu_test
