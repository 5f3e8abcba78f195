#include "flopwatch/bench/op/own_kernel.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "flopwatch/backends/reference.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/naive.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::own_kernel {

constexpr Matmul op{.m = 5, .n = 6, .k = 7};

BenchmarkOptions brief() {
  return {.measure = {.max_seconds = 0.005, .roofs = Roofs{1e13, 1e13}},
          .compare = {.max_seconds = 0.005, .min_rounds = 12}};
}

void right(const float* a, const float* b, float* c) { naive_matmul(op, a, b, c); }
void wrong(const float* /*a*/, const float* /*b*/, float* c) { std::fill_n(c, 30, 0.0F); }
void throws(const float* /*a*/, const float* /*b*/, float* /*c*/) {
  throw std::runtime_error("no such size");
}

/// Time passes only as kernels say, so that their order is certain. Its library's kernel takes 4 us, and
/// another 1 us.
class Scripted : public Reference {
 public:
  using Event = double;

  auto taking(double seconds) {
    return [this, seconds](const float* a, const float* b, float* c) {
      right(a, b, c);
      now_ += seconds;
    };
  }

  [[nodiscard]] static Event make_event() { return 0; }
  void record(Event& event) const { event = now_; }
  [[nodiscard]] static double seconds_between(const Event& first, const Event& second) {
    return second - first;
  }

  [[nodiscard]] Kernels kernels(const Op& asked) {
    last_op = asked.text();
    Kernels all{UserKernel("ours", taking(1e-6)).fit(asked).kernel,
                UserKernel("library", taking(4e-6)).fit(asked).kernel};
    all[1].vendor = has_library;
    return all;
  }

  bool has_library = true;
  std::string last_op;

 private:
  double now_ = 0;
};

TEST_CASE("one call gives a kernel its count, its check, its roof and its baseline") {
  Scripted device;
  BenchmarkOptions options = brief();
  const Result result = benchmark<float>(device, op, device.taking(2e-6), options);
  CHECK(result.id == "matmul 5x6x7/f32/reference/threads=1/user");
  CHECK(result.flops_per_second.value() == Approx(420 / 2e-6));
  CHECK(result.check.value().passed);
  CHECK(result.roofline.value().fraction == Approx(428 / 1e13 / 2e-6));
  CHECK(result.versus.value().baseline == "library");
  CHECK(result.versus->verdict == Verdict::faster);
  CHECK(result.versus->speedup.median == Approx(2));

  options.baseline = Baseline::fastest;
  CHECK(benchmark<float>(device, op, device.taking(2e-6), options).versus.value().speedup.median ==
        Approx(0.5));
  options.baseline = Baseline::none;
  CHECK_FALSE(benchmark<float>(device, op, right, options).versus);
  device.has_library = false;
  const Result alone = benchmark<float>(device, op, device.taking(2e-6), brief());
  CHECK_FALSE(alone.versus);
  CHECK(alone.status == Status::failed);
  CHECK_THAT(alone.reason, ContainsSubstring("vendor's library"));
}

TEST_CASE("each host backend has a baseline of its library, and the bare host says that it has none") {
  for (const AnyBackend& device : backends()) {
    if (device.info().clock == "device") continue;
    CHECK_THAT(benchmark<float>(device, op, right, brief()).versus.value().baseline,
               StartsWith(device.info().backend));
  }
  CHECK_THAT(benchmark<float>(Host(), op, right, brief()).warnings.back(),
             StartsWith("there is no baseline"));
}

TEST_CASE("a kernel of the user's that is wrong or throws is never timed") {
  for (const auto kernel : {wrong, throws}) {
    const Result result = benchmark<float>(reference_backend(), op, kernel, brief());
    CHECK(result.status == Status::failed);
    CHECK_THAT(result.reason, ContainsSubstring(kernel == wrong ? "should be" : "it threw: no such size"));
    CHECK(std::isnan(result.seconds.median));
    CHECK_FALSE(result.versus);
  }
}

TEST_CASE("a kernel is checked and timed in place only if it says that it may be") {
  const Matmul fused{.m = 5, .n = 6, .k = 7, .epilogue = {.residual = true}};
  const auto hasty = [](const float* a, const float* b, const float* residual, float* c) {
    right(a, b, c);
    for (Index i = 0; i < 30; ++i) c[i] += residual[i];
  };
  CHECK(benchmark<float>(Host(), fused, hasty, brief()).status == Status::ok);
  CHECK_THAT(benchmark<float>(Host(), fused, UserKernel(hasty, {.in_place = true}), brief()).reason,
             ContainsSubstring("in place"));
}

TEST_CASE("packing is outside the timing, for the baseline too") {
  Scripted device;
  const auto pack = [slow = device.taking(1.0)](const void* b, void* packed) {
    std::vector<float> unused(42);
    slow(unused.data(), unused.data(), unused.data());
    std::copy_n(static_cast<const float*>(b), 42, static_cast<float*>(packed));
  };
  const UserKernel kernel(device.taking(2e-6), {.packing = Packing{"b", 168, pack}});
  const Result result = benchmark<float>(device, op, kernel, brief());
  CHECK(result.seconds.median == Approx(2e-6));
  CHECK_THAT(result.id, StartsWith("matmul 5x6x7/"));
  CHECK_THAT(device.last_op, ContainsSubstring("constant_b"));
}

TEST_CASE("tune ranks the right candidates, and measures the winner afresh") {
  Scripted device;
  const Tuning tuning = tune<float>(
      device, op, {{"slow", device.taking(9e-6)}, {"wrong", wrong}, {"quick", device.taking(3e-6)}}, brief());
  REQUIRE(tuning.ranking.size() == 3);
  CHECK(tuning.ranking[0].implementation == "quick");
  CHECK(tuning.ranking[1].id == "matmul 5x6x7/f32/reference/threads=1/slow");
  CHECK(tuning.ranking[1].versus.value().speedup.median == Approx(1.0 / 3));
  CHECK(tuning.ranking[2].status == Status::failed);
  CHECK(tuning.best.implementation == "quick");
  CHECK_THAT(tuning.best.id, EndsWith("/tuned"));
  CHECK(tuning.best.versus.value().baseline == "library");
  std::ostringstream text;
  text << tuning;
  CHECK_THAT(text.str(), StartsWith("matmul 5x6x7, quick: ") && ContainsSubstring("\nmatmul 5x6x7, slow: ") &&
                             ContainsSubstring("\nmatmul 5x6x7, tuned: quick: "));

  CHECK(tuning.best.name == "matmul 5x6x7, tuned");

  const Tuning once =
      tune<float>(device, op, {{"a", right}, {"b", right}}, {.measure = {.once = true}, .roofline = false});
  CHECK_THAT(once.ranking.at(0).id, EndsWith("/a"));
  CHECK(once.best.id == tuning.best.id);
  CHECK(tune<float>(device, op, {{"wrong", wrong}}, brief()).best.status == Status::failed);
  CHECK_THAT(refusal([&] { return tune<float>(device, op, {{"a", right}, {"a", wrong}}); }),
             ContainsSubstring("called 'a'"));
  refusal([&] { return tune<float>(device, op, {}); });
}

TEST_CASE("once makes one call of one kernel, and says that it is unchecked") {
  Scripted device;
  const BenchmarkOptions once{.measure = {.once = true}, .kernel = "lib"};
  const auto spent = [&] {
    double seconds = 0;
    device.record(seconds);
    return seconds;
  };
  const Result result = benchmark<float>(device, op, once);
  CHECK(spent() == Approx(4e-6));
  CHECK_FALSE(result.check);
  CHECK_THAT(detail::join(result.warnings, "\n"), ContainsSubstring("no search and no check"));
  static_cast<void>(benchmark<float>(device, op, device.taking(1.0), once));
  CHECK(spent() == Approx(1.000004).epsilon(1e-9));
  CHECK_THAT(refusal([&] { return benchmark<float>(device, op, {.kernel = "x"}); }, ErrorKind::cannot_run),
             EndsWith("the kernels are 'ours', 'library'"));
}

}  // namespace flopwatch::test::own_kernel
