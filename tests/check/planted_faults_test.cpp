// Faults planted in the reference's own kernels, for every op, whole and sliced.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/system/address_sanitizer.hpp"
#include "flopwatch/verify.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/random_ops.hpp"

namespace flopwatch::test::planted_faults {

Kernel right_kernel(const Op& op) { return reference_backend().kernels(op).front(); }

Check check_on_host(const Op& op, const Kernel& kernel, const CheckOptions& options = {}) {
  return detail::verify_kernel(reference_backend(), op, kernel, options);
}

Kernel followed_by(Kernel kernel, std::function<void(const Arguments&)> fault) {
  kernel.run = [run = std::move(kernel.run), fault = std::move(fault)](const Arguments& arguments) {
    run(arguments);
    fault(arguments);
  };
  return kernel;
}

/// Moves one element by a hundredth of its size, or of 1.
Kernel nudged(const Op& op, std::size_t position, Index element) {
  return followed_by(right_kernel(op), [=](const Arguments& arguments) {
    float& value = static_cast<float*>(arguments.pointers[position])[element];
    value += 0.01F * (1 + std::fabs(value));
  });
}

TEST_CASE("a wrong first or last element of any output is caught, in the whole op and in a slice") {
  const Index budget = GENERATE(Index{1} << 30, Index{1});
  RandomOps random(4);
  for (int round = 0; round < 6; ++round) {
    for (const Op& op : random.one_of_each()) {
      INFO(op.text() << " with a budget of " << budget);
      CHECK(check_on_host(op, right_kernel(op), {.budget = budget, .in_place = true, .repeats = 2})
                .message.empty());
      for (std::size_t i = 0; i < op.operands().size(); ++i) {
        const Operand& output = op.operands()[i];
        if (output.access == Access::read || output.dtype != DType::f32) continue;
        for (const Index element : {Index{0}, stored_elements(output) - 1}) {
          CHECK_THAT(check_on_host(op, nudged(op, i, element), {.budget = budget}).message,
                     StartsWith(std::string(output.name)));
        }
      }
    }
  }
}

TEST_CASE("a kernel for a slightly different op is caught") {
  const std::initializer_list<std::pair<std::string, std::string>> cases{
      {"matmul 5x6x7 activation=relu", "activation=relu6"},
      {"matmul 5x6x700 activation=gelu", "activation=relu"},
      {"matmul 5x6x7 batch=2", "broadcast_b"},
      {"matmul 5x6x7 derivative=relu", "derivative=relu6"},
      {"pool channels=3 input=6 kernel=3 padding=1 mode=average", "mode=average-inside"},
      {"pool channels=3 input=6 kernel=2 padding=0,0,1,1 backward", "padding=1,1,0,0"},
      {"batch-norm rows=500 channels=3 training", "epsilon=1e-3"},
      {"batch-norm rows=500 channels=3 training", "momentum=0.101"},
      {"batch-norm rows=500 channels=3", "epsilon=1e-4"},
      {"fold-batch-norm channels=5 width=3 bias", "bias=false"},
      {"activate count=100 activation=relu6", "activation=relu"},
      {"activate count=100 activation=gelu", "activation=silu"},
      {"activate count=100 activation=gelu-tanh", "activation=gelu"},
      {"activate-backward count=100 activation=relu6", "activation=relu"},
      {"bias-gradient rows=50000 channels=3", "rows=49999"},
      {"mean-absolute-error count=5000", "count=4999"},
      {"sgd count=100 weight_decay=1e-4", "weight_decay=0"},
      {"sgd count=100 momentum=0.9", "momentum=0.899"},
      {"adam count=100", "beta2=0.9991"},
      {"adam count=100", "epsilon=1e-3"}};
  for (const auto& [text, change] : cases) {
    const std::string changed = detail::concat(text, ' ', change);
    INFO(changed);
    CHECK(!check_on_host(parse_op(text), right_kernel(parse_op(changed))).passed);
  }
}

TEST_CASE("a gradient is judged at its own size, however small that is") {
  for (const char* const text :
       {"pool channels=1 input=224 kernel=224 mode=average backward",
        "softmax-cross-entropy rows=100 classes=1000", "mean-absolute-error count=100000"}) {
    const Op op = parse_op(text);
    const Kernel scaled = followed_by(right_kernel(op), [&](const Arguments& arguments) {
      auto* const dx = arguments.get<float>("dx");
      for (Index i = 0; i < stored_elements(op.operands().back()); ++i) dx[i] *= 1.001F;
    });
    INFO(text);
    CHECK(check_on_host(op, right_kernel(op)).passed);
    CHECK(!check_on_host(op, scaled).passed);
  }
}

TEST_CASE("a step count that does not advance is caught") {
  const Op op(Adam{.count = 3});
  const Kernel stuck =
      followed_by(right_kernel(op), [](const Arguments& arguments) { --*arguments.get<Index>("steps"); });
  CHECK_THAT(check_on_host(op, stuck).message, StartsWith("steps is"));
}

TEST_CASE("a workspace may be neither overrun nor trusted") {
  const Op op(Activate{.count = 3});
  Kernel kernel = right_kernel(op);
  kernel.workspace_bytes = 8;
  const Kernel overruns =
      followed_by(kernel, [](const Arguments& given) { static_cast<float*>(given.workspace)[2] = 0; });
  // AddressSanitizer would end the program at a stray access, before the guards are read.
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(check_on_host(op, overruns).message, StartsWith("it wrote past the end of its workspace"));
  }
  const Kernel trusts = followed_by(kernel, [](const Arguments& given) {
    *given.get<float>("y") += *static_cast<float*>(given.workspace);
  });
  CHECK(!check_on_host(op, trusts).passed);
}

TEST_CASE("a slice keeps to its budget, with whole sums and both ends of each axis") {
  const Op op(Matmul{.m = 1000, .n = 3000, .k = 500, .batch = 7, .ldc = 3001});
  const detail::Slice slice(op, 1'000'000, 1);
  const Matmul& small = *slice.op().as<Matmul>();
  CHECK(small.k == 500);
  CHECK(small.flops() <= 2'000'000);
  CHECK(small.flops() > 500'000);
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    const std::vector<Index> offsets =
        detail::Picks(slice.numbers(op.operands()[i]), detail::Storage(op.operands()[i])).offsets;
    CHECK(std::ssize(offsets) == element_count(slice.op().operands()[i].shape));
    CHECK(offsets.front() == 0);
    CHECK(offsets.back() == stored_elements(op.operands()[i]) - 1);
    CHECK(std::ranges::adjacent_find(offsets, std::greater_equal<>()) == offsets.end());
  }
  const bool same =
      detail::Slice(op, 1'000'000, 2).numbers(op.operands()[2]) == slice.numbers(op.operands()[2]);
  CHECK(!same);
}

TEST_CASE("offsets are right in a tensor of more than 2^31 elements") {
  const Op op(Matmul{.m = 70'000, .n = 70'000, .k = 1});
  const Operand& c = op.operands().back();
  const detail::Storage storage = GENERATE(false, true) ? detail::column_major(c) : detail::Storage(c);
  const Index last = detail::Picks(detail::Slice(op, 1000, 1).numbers(c), storage).offsets.back();
  CHECK(last == 4'899'999'999);
  CHECK(detail::element_name(c, storage.described_offset(last)) == "c[b=0, m=69999, n=69999]");
}

TEST_CASE("a slice finds a fault in the last row, column, image or channel") {
  const Op matmul(Matmul{.m = 50, .n = 60, .k = 9});
  const Check sampled = check_on_host(matmul, right_kernel(matmul), {.budget = 1, .thorough = false});
  CHECK(sampled.passed);
  CHECK(sampled.elements == 64);
  CHECK_THAT(check_on_host(matmul, nudged(matmul, 2, 59), {.budget = 1, .thorough = false}).message,
             StartsWith("c[b=0, m=0, n=59]"));
  CHECK_THAT(check_on_host(matmul, nudged(matmul, 2, 2940), {.budget = 1, .thorough = false}).message,
             StartsWith("c[b=0, m=49, n=0]"));
  const Op conv = parse_op("conv g5mb5ic10ih4oc100kh3ph1");
  CHECK_THAT(check_on_host(conv, nudged(conv, 2, 6999), {.budget = 1, .thorough = false}).message,
             StartsWith("y[n=4, h=1, w=1, o=99]"));
}

TEST_CASE("outside a slice, an unwritten element is still found") {
  const Op op(Matmul{.m = 50, .n = 60, .k = 9});
  for (const Index element : {1234, 1295, 1356}) {
    const Kernel kernel = followed_by(right_kernel(op), [=](const Arguments& arguments) {
      arguments.get<float>("c")[element] = std::nanf("");
    });
    CHECK(!check_on_host(op, kernel, {.budget = 1, .thorough = false}).passed);
  }
}

}  // namespace flopwatch::test::planted_faults
