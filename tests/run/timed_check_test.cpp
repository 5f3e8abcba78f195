#include "flopwatch/bench/op/timed_check.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <numeric>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "emulator/backend.hpp"
#include "flopwatch/backends/host.hpp"
#include "flopwatch/backends/reference.hpp"
#include "flopwatch/bench/op/roof_check.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/naive.hpp"

namespace flopwatch::test::timed_check {

constexpr Matmul op{.m = 12, .n = 10, .k = 14};

BenchmarkOptions brief(Cache cache = Cache::hot) {
  return {.measure = {.max_seconds = 0.03, .min_samples = 4},
          .cache = cache,
          .roofline = false,
          .compare = {.max_seconds = 0.03, .min_rounds = 8}};
}

void right(const float* a, const float* b, float* c) { naive_matmul(op, a, b, c); }

/// A backend whose kernels do nothing once their check is over.
struct Tiring : AnyBackend {
  explicit Tiring(AnyBackend device) : AnyBackend(std::move(device)) {}

  [[nodiscard]] DeviceInfo info() const {
    DeviceInfo info = AnyBackend::info();
    info.cache_bytes = 1024;
    return info;
  }

  [[nodiscard]] Kernels kernels(const Op& asked) const {
    Kernel kernel = AnyBackend::kernels(asked).front();
    kernel.vendor = true;
    kernel.run = [run = kernel.run, calls = std::make_shared<int>()](const Arguments& arguments) {
      if (++*calls <= 8) run(arguments);
    };
    return {kernel};
  }
};

TEST_CASE("a backend's kernel that stops working after its check fails, on every backend") {
  for (const AnyBackend& device : backends()) {
    for (const char* const text : {"matmul 12x10x14 residual", "sgd count=100", "softmax rows=3 width=20"}) {
      INFO(text << " on " << device.info().backend);
      const Result result = benchmark(AnyBackend(Tiring(device)), parse_op(text), brief());
      CHECK_THAT(result.reason, ContainsSubstring("wrong during it"));
      CHECK(result.seconds.samples.empty());
      CHECK(benchmark(device, parse_op(text), brief()).check.value_or(Check{}).timed_calls > 0);
    }
  }
}

TEST_CASE("a baseline that is wrong while it is timed fails the result") {
  const Cache cache = GENERATE(Cache::hot, Cache::cold_weights, Cache::cold);
  const Result result = benchmark<float>(Tiring(Reference()), op, right, brief(cache));
  CHECK_THAT(result.reason, StartsWith("there is no baseline: reference failed its check"));
  CHECK(!result.versus);
}

TEST_CASE("no two timed calls have the same input, in any cache mode, but constant weights stay") {
  const Cache cache = GENERATE(Cache::hot, Cache::cold_weights, Cache::cold);
  Matmul fixed = op;
  fixed.constant_b = GENERATE(false, true);
  std::vector<std::array<float, 2>> firsts;
  const auto kernel = [&](const float* a, const float* b, float* c) {
    if (firsts.size() < 400) firsts.push_back({a[0] + a[100], b[0] + b[100]});
    right(a, b, c);
  };
  BenchmarkOptions options = brief(cache);
  options.measure.min_samples = 20;
  options.measure.calls_per_sample = 20;
  options.baseline = Baseline::none;
  REQUIRE(benchmark<float>(Tiring(Host()), fixed, kernel, options).reason.empty());
  REQUIRE(firsts.size() == 400);
  std::array<std::set<float>, 2> distinct;
  for (std::size_t call = 100; call < 400; ++call) {
    for (const std::size_t i : {0U, 1U}) distinct[i].insert(firsts[call][i]);
  }
  CHECK(distinct[0].size() > 290);
  CHECK((fixed.constant_b ? distinct[1].size() == 1 : distinct[1].size() > 290));
}

TEST_CASE("a candidate that is wrong while it is timed neither wins nor hides a right one") {
  int calls = 0;
  const auto lazy = [&](const float* a, const float* b, float* c) {
    if (++calls <= 6) right(a, b, c);
  };
  const Tuning tuning = tune<float>(Host(), op, {{"lazy", lazy}, {"right", right}}, brief());
  CHECK(tuning.best.implementation == "right");
  CHECK(tuning.ranking.front().versus.has_value() == false);
  CHECK_THAT(tuning.ranking.back().reason, ContainsSubstring("wrong during it"));
}

TEST_CASE("a kernel that throws at any stage has a failed result, and gives way in a tuning") {
  int calls = 0;
  int last = 0;
  const auto kernel = [&](const float* a, const float* b, float* c) {
    if (++calls == last) throw std::runtime_error("boom");
    right(a, b, c);
  };
  const int tenths = GENERATE(1, 3, 5, 7, 9);
  REQUIRE(benchmark<float>(Reference(), op, kernel, brief()).reason.empty());
  last = std::exchange(calls, 0) * tenths / 10;
  const Result result = benchmark<float>(Reference(), op, kernel, brief());
  CHECK(result.reason == (calls >= last ? "it threw: boom" : ""));
  CHECK(result.check.value_or(Check{}).passed == (calls < last));
  calls = 0;
  const auto slow = [](const float* a, const float* b, float* c) {
    for (int i = 0; i < 3; ++i) right(a, b, c);
  };
  CHECK(tune<float>(Reference(), op, {{"throws", kernel}, {"slow", slow}}, brief()).best.reason.empty());
}

TEST_CASE("the set-up runs before the calls that are checked too") {
  bool timed = false;
  BenchmarkOptions options = brief();
  options.measure.setup = [&] { timed = true; };
  options.measure.calls_per_sample = 10;
  const auto kernel = [&](const float* a, const float* b, float* c) {
    if (!std::exchange(timed, false)) right(a, b, c);
  };
  CHECK_THAT(benchmark<float>(Host(), op, kernel, options).reason, ContainsSubstring("wrong during it"));
}

TEST_CASE("an op that feeds on its own output until it overflows is still right") {
  const auto prefix_sum = []<class T>(T) {
    return [](std::span<T> x) { std::partial_sum(x.begin(), x.end(), x.begin()); };
  };
  const FunctionOp scan("scan", {{.name = "x", .shape = {1024}, .access = Access::update, .terms = 1024}},
                        prefix_sum(0.0));
  CHECK(benchmark<float>(Host(), scan, prefix_sum(0.0F), {.roofline = false}).reason.empty());
}

TEST_CASE("work on another stream fails, whether it is early or late") {
  using emulator::Runtime;
  const emulator::Gpu device = emulator::make_gpu(0);
  const std::unique_ptr<std::remove_pointer_t<Runtime::Stream>, decltype(&Runtime::destroy_stream)> other(
      Runtime::make_stream(), Runtime::destroy_stream);
  const auto on = [](Runtime::Stream stream, bool waits) {
    return [=](const float* a, const float* b, float* c) {
      Runtime::launch(stream, [=] { right(a, b, c); });
      if (waits) Runtime::synchronize(stream);
    };
  };
  BenchmarkOptions options = brief();
  options.baseline = Baseline::none;
  CHECK(benchmark<float>(device, op, on(device.stream(), false), options).reason.empty());
  CHECK_THAT(benchmark<float>(device, op, on(other.get(), true), options).reason,
             ContainsSubstring("launch it on that stream"));
  CHECK(!verify<float>(device, op, on(other.get(), false)).passed);
  int calls = 0;
  const auto later = [&](const float* a, const float* b, float* c) {
    (++calls <= 6 ? on(device.stream(), false) : on(other.get(), true))(a, b, c);
  };
  CHECK_THAT(benchmark<float>(device, op, later, options).reason,
             ContainsSubstring("launch it on that stream"));
}

TEST_CASE("on a GPU, verify ends with a run on allocations of the operands' own sizes") {
  const emulator::Gpu device = emulator::make_gpu(0);
  const Index before = device.free_bytes().value_or(0);
  std::vector<Index> held;
  const auto kernel = [&](const float* a, const float* b, float* c) {
    held.push_back(before - emulator::Runtime::free_bytes());
    emulator::Runtime::launch(device.stream(), [=] { right(a, b, c); });
  };
  REQUIRE(verify<float>(device, op, kernel).passed);
  // The watch for other streams has freed its two copies of the output by then, and no allocation is empty.
  CHECK(held.back() - held.front() == Op(op).bytes() - (2 * stored_bytes(Op(op).operands().back())) + 1);
}

TEST_CASE("a rate that the roof rules out fails, unless the algorithm explains it") {
  const auto reason = [](Bound bound, double share, Algorithm algorithm) {
    Roofline line;
    line.bound = bound;
    line.fraction = share;
    return detail::ruled_out_reason(line, {.algorithm = algorithm});
  };
  CHECK_THAT(reason(Bound::compute, 1.3, Algorithm::direct), ContainsSubstring("130% of the compute roof"));
  CHECK(reason(Bound::compute, 1.2, Algorithm::direct).empty());
  CHECK(reason(Bound::compute, 3, Algorithm::strassen).empty());
  CHECK_THAT(reason(Bound::memory, 3, Algorithm::strassen), ContainsSubstring("memory roof"));
  Warnings busy;
  busy.add(WarningCode::busy_machine, "threads waited");
  CHECK(!detail::are_roofs_trusted(busy));
}

/// Its clock misses nearly all of the time once the user's kernel has run.
struct Forgetful : Host {
  [[nodiscard]] double seconds_between(const Event& first, const Event& second) {
    return Host::seconds_between(first, second) / (std::exchange(has_run, false) ? 1e4 : 1);
  }

  bool has_run = false;
};

TEST_CASE("a benchmark fails where its time is far too short for the roof") {
  constexpr Matmul large{.m = 128, .n = 128, .k = 128};
  Forgetful device;
  const auto kernel = [&](const float* a, const float* b, float* c) {
    naive_matmul(large, a, b, c);
    device.has_run = true;
  };
  const Result result = benchmark<float>(device, large, kernel, {.measure = {.max_seconds = 0.02}});
  // On a busy machine the share is only withheld.
  CHECK_THAT(result.reason + result.roofline_reason, ContainsSubstring("% of the compute roof"));
  CHECK(result.seconds.samples.empty() == result.roofline_reason.empty());
}

}  // namespace flopwatch::test::timed_check
