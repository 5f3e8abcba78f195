// An op from outside the library, in one file and with public names alone.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/backends/reference.hpp"
#include "flopwatch/benchmark.hpp"
#include "flopwatch/models.hpp"
#include "flopwatch/verify.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::outside_op {

/// y = x for positive x, and slope x otherwise.
struct LeakyRelu {
  Index count = 0;
  double slope = 0.01;
  std::optional<DType> dtype{};

  static constexpr std::string_view kind = "leaky-relu";

  [[nodiscard]] Operands operands() const {
    const DType type = dtype.value_or(DType::f32);
    return {{.name = "x", .shape = {count}, .dtype = type, .axes = "e"},
            {.name = "y", .shape = {count}, .dtype = type, .access = Access::write, .axes = "e"}};
  }

  [[nodiscard]] Index flops() const { return count; }
  [[nodiscard]] std::string text() const { return op_text(*this); }
  [[nodiscard]] Fields fields() { return {{"count", count}, {"slope", slope}, {"dtype", dtype}}; }

  void slice(Slicer& slicer) { slicer.cut({{.letter = 'e', .extent = &count, .least = 64}}, 16); }

  template <class T>
  void apply(const T* x, T* y) const {
    for (Index i = 0; i < count; ++i) y[i] = x[i] > 0 ? x[i] : static_cast<T>(slope) * x[i];
  }

  void reference(const Arguments& at) const { apply(at.get<double>("x"), at.get<double>("y")); }
};

struct LeakyLayer {
  static Value lower(Lowering& lowering, const Values& inputs) {
    const Value& x = inputs.at(0);
    return lowering.emit(LeakyRelu{x.count(), 0.25}, {x})[0].reshaped(x.shape);
  }
};

template <class B>
B with_kernel() {
  B device;
  device.registry().template add<LeakyRelu>([](const LeakyRelu& op) {
    return Kernels{{.name = "mine",
                    .run = [op](const Arguments& at) { op.apply(at.get<float>("x"), at.get<float>("y")); }}};
  });
  return device;
}

TEST_CASE("an outside op has a text form, which reads back") {
  const Op op(LeakyRelu{.count = 100, .slope = 0.25}, DType::bf16);
  CHECK(op.text() == "leaky-relu count=100 slope=0.25 dtype=bf16");
  const Op read = parse_op<LeakyRelu>(op.text());
  CHECK(read == op);
  REQUIRE(read.as<LeakyRelu>() != nullptr);
  CHECK(read.as<LeakyRelu>()->slope == 0.25);
  CHECK(parse_op<LeakyRelu>("matmul 2x3x4").flops() == 48);
  CHECK_THAT(refusal([] { parse_op<LeakyRelu>("leaky-relu size=3"); }),
             ContainsSubstring("the fields are count, slope, dtype"));
  CHECK_THAT(refusal([] { parse_op("leaky-relu count=3"); }), ContainsSubstring("there is no op"));
}

TEST_CASE("an outside op is checked, and a large one on a slice") {
  const LeakyRelu op{.count = 300'000};
  const auto right = [&](const float* x, float* y) { op.apply(x, y); };
  const auto wrong_at_the_end = [&](const float* x, float* y) {
    op.apply(x, y);
    y[op.count - 1] += 0.01F;
  };
  CHECK(verify<float>(op, right).elements == op.count);
  const Check sliced = verify<float>(op, right, {.budget = 16'000, .thorough = false});
  CHECK(sliced.passed);
  CHECK(sliced.elements <= 1000);
  CHECK(sliced.elements >= 64);
  CHECK_THAT(verify<float>(op, wrong_at_the_end, {.budget = 16'000, .thorough = false}).message,
             StartsWith("y[e=299999] is"));
}

TEST_CASE("an outside op is benchmarked, with a check and a roofline") {
  const Result result = benchmark<float>(
      with_kernel<Host>(), LeakyRelu{.count = 4096},
      {.measure = {.max_seconds = 0.01, .roofs = Roofs{.flops_per_second = 1e13, .bytes_per_second = 1e13}}});
  REQUIRE(result.status == Status::ok);
  CHECK(result.id == "leaky-relu count=4096/f32/host/threads=1");
  CHECK(result.check.value_or(Check{}).elements == 4096);
  CHECK(result.bytes == 8 * 4096);
  REQUIRE(result.roofline);
  CHECK(result.roofline.value_or(Roofline{}).bound == Bound::memory);
  CHECK(std::fabs(
            (result.roofline.value_or(Roofline{}).fraction * 1e13 * result.seconds.median / (8 * 4096)) - 1) <
        1e-9);
}

TEST_CASE("an outside op has a place in a network, and a row of its profile") {
  Network net("leaky");
  net.add("leak", LeakyLayer{}, net.input({{2}}));
  auto device = with_kernel<Reference>();
  Model<Reference, float> model(device, net);
  Plan plan = model.plan(Mode::inference, 1);
  plan.set("input", HostTensor({1, 2}, std::vector{-2.0F, 3.0F}));
  plan.run();
  CHECK(plan.output() == HostTensor({1, 2}, std::vector{-0.5F, 3.0F}));
  CHECK(plan.check().value_or(Check{}).passed);
  const std::vector<ProfileRow> rows = plan.profile(1);
  const auto row = std::ranges::find(rows, "leak", &ProfileRow::layer);
  REQUIRE(row != rows.end());
  CHECK(parse_op<LeakyRelu>(row->op) == Op(LeakyRelu{2, 0.25}));
  CHECK(row->flops == 2);
  CHECK(row->seconds.has_value());
}

/// It inherits the members of a product, and is none.
struct SquaredMatmul : Matmul {
  static constexpr std::string_view kind = "squared-matmul";

  [[nodiscard]] std::string text() const { return "squared " + Matmul::text(); }

  void reference(const Arguments& at) const {
    Matmul::reference(at);
    for (Index i = 0; i < m * n; ++i) at.get<double>("c")[i] *= at.get<double>("c")[i];
  }
};

TEST_CASE("an op that is derived from ours is checked against its own reference") {
  const SquaredMatmul op{{.m = 1, .n = 1, .k = 1}};
  CHECK(
      verify<double>(op, [](const double* a, const double* b, double* c) { *c = *a * *b * *a * *b; }).passed);
  CHECK_FALSE(verify<double>(op, [](const double* a, const double* b, double* c) { *c = *a * *b; }).passed);
}

struct TinySum : Add {
  void reference(const Arguments& at) const {
    for (Index i = 0; i < count; ++i)
      at.get<double>("y")[i] = 1e-7 * (at.get<double>("a")[i] + at.get<double>("b")[i]);
  }
};

/// y[i] = i, so that no slice of it is right.
struct Counting : Activate {
  void reference(const Arguments& at) const {
    for (Index i = 0; i < count; ++i) at.get<double>("y")[i] = static_cast<double>(i);
  }
};

struct Difference : Add {};

TEST_CASE("an op that is derived from ours inherits no error scale, slice or reference") {
  const auto zeros = [](const float*, const float*, float* y) { std::fill_n(y, 64, 0.0F); };
  CHECK_FALSE(verify<float>(TinySum{{.count = 64}}, zeros).passed);
  const auto count = [](const float*, float* y) {
    for (int i = 0; i < 100'000; ++i) y[i] = static_cast<float>(i);
  };
  CHECK(verify<float>(Counting{{.count = 100'000}}, count, {.budget = 16'000, .thorough = false}).passed);
  CHECK_THAT(refusal([&] { (void)verify<float>(Difference{{.count = 64}}, zeros); }),
             ContainsSubstring("`reference` member"));
}

struct WrongLetter : LeakyRelu {
  void slice(Slicer& slicer) { slicer.cut({{'z', &count, 64}}, 16); }
};

struct CutTwice : LeakyRelu {
  void slice(Slicer& slicer) {
    Index other = 2;
    slicer.cut({{'e', &count, 64}}, 16);
    slicer.cut({{'z', &other, 1}}, 16);
  }
};

TEST_CASE("a slice that its operands' axes do not explain is refused") {
  const auto kernel = [](const float*, float*) {};
  CHECK_THAT(refusal([&] {
               (void)verify<float>(WrongLetter{{.count = 300'000}}, kernel,
                                   {.budget = 16'000, .thorough = false});
             }),
             ContainsSubstring("turns x from [300000] into"));
  CHECK_THAT(refusal([&] { (void)verify<float>(CutTwice{{.count = 300'000}}, kernel); }),
             ContainsSubstring("call `cut` once"));
}

}  // namespace flopwatch::test::outside_op
