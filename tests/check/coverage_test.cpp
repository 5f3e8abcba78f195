#include "flopwatch/check/coverage.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/verify.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/naive.hpp"

namespace flopwatch::test::coverage {

/// The backend's first kernel, which then adds `error` to one element of its last output.
Kernel spoiled(const AnyBackend& device, const Op& op, Index offset, double error) {
  Kernel kernel = detail::pack_unless_constant(device.kernels(op).front(), op);
  kernel.run = [run = kernel.run, op, offset, error](const Arguments& arguments) {
    run(arguments);
    const DType dtype = op.operands().back().dtype;
    void* const element =
        detail::offset_by(arguments.pointers[op.operands().size() - 1], offset * size_of(dtype));
    double value = 0;
    detail::convert_to(element, dtype, &value, 1);
    value += error;
    detail::convert_from_double(&value, element, dtype, 1);
  };
  return kernel;
}

TEST_CASE("one wrong element outside the slice is found and located, in every form of product") {
  const Op op = parse_op(GENERATE(
      as<std::string>{}, "matmul 300x310x320",
      "matmul 200x290x400 batch=2 transpose_a transpose_b bias residual",
      "matmul 300x300x300 lda=301 ldb=307 ldc=305 accumulate", "matmul 130x290x400 batch=3 broadcast_b",
      "matmul 300x310x320 bias activation=relu", "matmul 300x310x320 derivative=tanh",
      "matmul 300x310x320 dtype=bf16", "matmul 300x310x320 dtype=f64", "conv mb2ic48ih12oc70kh3ph1 bias",
      "conv mb2g2ic96ih12oc140kh3ph1 activation=gelu", "conv mb2g2ic140ih12oc96kh3ph1 pass=backward-data",
      "conv mb4g2ic96ih12oc140kh3ph1 pass=backward-weights",
      "conv mb4ic48ih12oc70kh3ph1 pass=backward-weights dtype=f16"));
  const AnyBackend device = reference_backend();
  const CheckOptions options{.budget = 1 << 14, .repeats = 1};
  const Operand& output = op.operands().back();
  INFO(op.text());
  REQUIRE(!detail::Slice(op, options.budget, 1).is_light());
  const Check right = detail::verify_kernel(device, op, spoiled(device, op, 0, 0), options);
  CHECK(right.message.empty());
  CHECK(right.elements == element_count(output.shape));
  const Index offset = detail::Storage(output).offset_of((element_count(output.shape) * 3 / 7) + 5);
  const Kernel wrong = spoiled(device, op, offset, size_of(op.dtype()) == 2 ? 0.5 : 0.02);
  CHECK(detail::verify_kernel(device, op, wrong, {.budget = options.budget, .repeats = 1, .thorough = false})
            .passed);
  const Check check = detail::verify_kernel(device, op, wrong, options);
  CHECK_THAT(check.message, StartsWith(detail::element_name(output, offset) + " is "));
  CHECK_THAT(check.message, ContainsSubstring("one element only"));
}

/// Whether the check finds what `spoil` does to the reference's output.
bool finds(const Op& op, const std::function<void(float*)>& spoil) {
  Kernel kernel = reference_backend().kernels(op).front();
  kernel.run = [&, run = kernel.run](const Arguments& arguments) {
    run(arguments);
    spoil(static_cast<float*>(arguments.pointers[op.operands().size() - 1]));
  };
  return !detail::verify_kernel(reference_backend(), op, kernel, {.budget = 1 << 12, .repeats = 1}).passed;
}

TEST_CASE("an element that is always 0 is found behind a ReLU, and so are two columns that are swapped") {
  const Index place = GENERATE(range(Index{100}, Index{108}));
  for (const char* const text :
       {"matmul 200x210x220 bias activation=relu", "activate count=50000 activation=relu"})
    CHECK(finds(parse_op(text), [&](float* y) { y[place * 211] = 0; }));
  const auto swap_columns = [&](float* c) {
    for (Index i = 0; i < 200; ++i) std::swap(c[(i * 210) + place], c[(i * 210) + place + 1]);
  };
  for (const char* const text : {"matmul 200x210x220", "matmul 200x210x220 activation=relu"})
    CHECK(finds(parse_op(text), swap_columns));
}

TEST_CASE("an error of one in a long sum of whole numbers is found outside the slice") {
  const Op op(Matmul{.m = 24, .n = 24, .k = 100'000});
  CHECK(finds(op, [](float* c) { c[(11 * 24) + 13] += 1; }));
}

TEST_CASE("a projection names an element that is just past its bound, and hardly any right one") {
  const Matmul matmul{.m = 200, .n = 700, .k = GENERATE(Index{130}, Index{1000})};
  const Op op(matmul);
  const detail::Storages storages = detail::described_storages(op);
  std::vector<detail::TestData> data;
  std::vector<std::vector<float>> values;
  for (std::size_t i = 0; i < 2; ++i) {
    const detail::Slice all = detail::Slice::whole(op);
    const std::vector<double> wide =
        data.emplace_back(op, i, storages[i], detail::DataChoice{}).at(all.numbers(op.operands()[i]));
    values.emplace_back(wide.begin(), wide.end());
  }
  std::vector<float> c(detail::to_size(matmul.m * matmul.n));
  naive_matmul(matmul, values[0].data(), values[1].data(), c.data());
  const detail::Oracle oracle(
      {storages, [&](std::size_t i, std::span<const Index> offsets) { return data[i].at(offsets); }},
      detail::Fill::dense, {});
  const detail::ReadOutput read = [&](std::size_t, const detail::Picks& picks) {
    std::vector<double> got;
    got.reserve(picks.offsets.size());
    for (const Index offset : picks.offsets) got.push_back(c[detail::to_size(offset)]);
    return got;
  };
  CHECK(detail::Screen(op, oracle, read, 1).suspects_by_projection().size() < c.size() / 1000);
  // Each term has a magnitude of a quarter on average.
  const auto terms = static_cast<double>(matmul.k);
  c[77'777] += static_cast<float>(1.5 * 0x1p-24 * (8 + (2 * std::sqrt(terms))) * terms / 4);
  CHECK(std::ranges::count(detail::Screen(op, oracle, read, 1).suspects_by_projection(), 77'777) == 1);
}

TEST_CASE("one wrong element is found in a large op that is no product, and in values that are given") {
  const Op op(Add{.count = 3'000'000});
  const AnyBackend device = reference_backend();
  CHECK_THAT(detail::verify_kernel(device, op, spoiled(device, op, 1'234'567, 0.01), {.repeats = 1}).message,
             StartsWith("y[e=1234567] is "));

  const Matmul matmul{.m = 400, .n = 400, .k = 400};
  const std::vector<float> ones(160'000, 1);
  std::vector<float> c(160'000, 400);
  CHECK(verify_values<float>(matmul, {ones, ones, c}).passed);
  c[(123 * 400) + 234] = 401;
  CHECK_THAT(verify_values<float>(matmul, {ones, ones, c}).message,
             StartsWith("c[b=0, m=123, n=234] is 401"));
}

#if FLOPWATCH_HAVE_ONEDNN
TEST_CASE("one wrong element in a product of 4096 cubed is found and located") {
  const Op op(Matmul{.m = 4096, .n = 4096, .k = 4096});
  const AnyBackend device = onednn_backend();
  CHECK_THAT(
      detail::verify_kernel(device, op, spoiled(device, op, (Index{1234} * 4096) + 2345, 1), {}).message,
      StartsWith("c[b=0, m=1234, n=2345] is "));
}
#endif

}  // namespace flopwatch::test::coverage
