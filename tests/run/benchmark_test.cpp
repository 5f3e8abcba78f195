#include "flopwatch/benchmark.hpp"
#include "flopwatch/tune/timed_inputs.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "flopwatch/bench/suite/tour.hpp"
#include "models/fixtures.hpp"
#include "run/careless.hpp"
#include "support/backends.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::benchmark_test {

using namespace fixtures;

BenchmarkOptions brief() { return {.measure = {.max_seconds = 0.01, .min_samples = 6}, .roofline = false}; }

TEST_CASE("a benchmark gives a checked result whose figures agree with each other") {
  for (const AnyBackend& device : backends()) {
    const DeviceInfo info = device.info();
    INFO(info.backend);
    const Result result = benchmark<float>(device, Matmul{5, 6, 7}, brief());
    CHECK(result.status == Status::ok);
    CHECK(result.name == "matmul 5x6x7");
    CHECK_THAT(result.id, StartsWith("matmul 5x6x7/f32/" + info.backend));
    CHECK(result.threads == info.threads);
    CHECK(result.clock == info.clock);
    CHECK_FALSE(result.implementation.empty());
    CHECK(result.flops == 2 * 5 * 6 * 7);
    CHECK(result.bytes == 4 * (35 + 42 + 30));
    CHECK(result.peak_memory_bytes >= 4 * (35 + 42 + 30));
    CHECK(result.flops_per_second == 420 / result.seconds.median);
    CHECK(result.seconds.low.value() <= result.seconds.median);
    CHECK(result.seconds.high.value() >= result.seconds.median);
    CHECK(result.check.value().passed);
    CHECK(result.check->elements == 30);
  }
}

TEST_CASE("a result names its cache mode and its data, and a cold one is held against main memory") {
  BenchmarkOptions options = brief();
  options.measure.roofs = Roofs{1e15, 2e12, 1e12, {{1, 8e12, 8e12}}};
  const auto in = [&](Cache cache, const auto& op) {
    options.cache = cache;
    return benchmark<float>(remote_backend(), op, options);
  };
  const auto least_seconds = [](const Result& result) {
    return result.roofline.value().fraction * result.seconds.median;
  };
  const Matmul op{.m = 1, .n = 100, .k = 50};
  const Result hot = in(Cache::hot, op);
  CHECK((hot.cache == "hot" && hot.fill == "dense random" && hot.roofline.value().in_cache));
  CHECK(least_seconds(hot) == Approx(4 * 5150 / 8e12));
  const Result weights = in(Cache::cold_weights, op);
  CHECK(weights.id == hot.id + "/cache=cold-weights");
  CHECK(least_seconds(weights) == Approx(4 * 5000 / 1e12));
  CHECK(least_seconds(in(Cache::cold, op)) == Approx(4 * 5050 / 1e12));
  CHECK_THAT(detail::join(in(Cache::cold_weights, Add{10}).warnings, "\n"),
             ContainsSubstring("has no weights"));
  CHECK_THAT(
      refusal([&] { return benchmark<float>(Remote(50'000'000), op, options); }, ErrorKind::cannot_run),
      ContainsSubstring("a cold cache needs"));
}

TEST_CASE("timed data has full mantissas, and no built-in op decays or overflows on it") {
  const detail::OpBuffers buffers(Host(), Op(Add{1000}));
  const detail::TimedInputs inputs(buffers, 1);
  const auto* const data = static_cast<const std::uint32_t*>(buffers.buffer(0).data());
  CHECK(std::count_if(data, data + 1000, [](std::uint32_t bits) { return bits % 2 == 1; }) > 400);
  BenchmarkOptions options = brief();
  options.measure = {
      .max_seconds = 0.001, .min_samples = 3, .max_warmup_seconds = 0, .calls_per_sample = 500};
  for (const AnyBackend& device : backends()) {
    for (const char* const text :
         {"matmul 4x5x6 accumulate residual", "conv ic2ih3oc2kh3 residual activation=gelu",
          "batch-norm rows=9 channels=3 training", "activate count=99 activation=sigmoid",
          "softmax-cross-entropy rows=3 classes=9", "sgd count=99 momentum=0.9 weight_decay=0.1",
          "adam count=99"}) {
      INFO(text << " on " << device.info().backend);
      CHECK_THAT(detail::join(benchmark(device, parse_op(text), options).warnings, "\n"),
                 !ContainsSubstring("the arithmetic"));
    }
  }
}

TEST_CASE("an op that counts no FLOPs has no FLOP rate") {
  const Result result = benchmark<double>(reference_backend(), Add{1000}, brief());
  CHECK(result.dtype == "f64");
  CHECK_FALSE(result.flops);
  CHECK_FALSE(result.flops_per_second);
  CHECK(result.bytes == 3 * 8 * 1000);
}

TEST_CASE("a convolution that is mostly padding says so") {
  // Of 9 taps at each of 4 pixels, 4 fall on the input.
  Conv conv{.in_channels = 2, .out_channels = 2, .input = {2}, .kernel = {3}, .padding = {1}};
  CHECK_THAT(detail::join(benchmark<float>(remote_backend(), conv, brief()).warnings, "\n"),
             ContainsSubstring("56% of the FLOPs counted are taps on padding"));
  BenchmarkOptions options = brief();
  options.measure.roofs = Roofs{1e12, 1e15};
  const Result result = benchmark<float>(remote_backend(), conv, options);
  CHECK(result.roofline.value().fraction == Approx(result.flops_per_second.value() * 4 / 9 / 1e12));
  conv.input = {30};
  CHECK_THAT(detail::join(benchmark<float>(remote_backend(), conv, brief()).warnings, "\n"),
             !ContainsSubstring("padding"));
}

TEST_CASE("a wrong kernel is never timed") {
  const Result failed = benchmark<float>(Careless(), Matmul{5, 6, 7}, brief());
  CHECK(failed.status == Status::failed);
  CHECK_THAT(failed.reason, ContainsSubstring("careless failed its check"));
  CHECK_FALSE(failed.check.value().passed);
  CHECK(std::isnan(failed.seconds.median));
  CHECK(failed.seconds.samples.empty());
  CHECK_FALSE(failed.flops_per_second);

  const Result mended = benchmark<float>(Careless(true), Matmul{5, 6, 7}, brief());
  CHECK(mended.status == Status::ok);
  CHECK(mended.implementation == "reference");
}

TEST_CASE("a benchmark that cannot run throws before it allocates") {
  const Remote remote(1'000'000);
  const auto running = [&](const Matmul& op, const BenchmarkOptions& options, ErrorKind kind) {
    return refusal([&] { static_cast<void>(benchmark<float>(Remote(remote), op, options)); }, kind);
  };
  CHECK_THAT(running({0, 1, 1}, {}, ErrorKind::bad_input), ContainsSubstring("m is 0"));
  CHECK_THAT(running({1, 1, 1}, {{.max_seconds = 0}}, ErrorKind::bad_input),
             ContainsSubstring("max_seconds"));
  CHECK_THAT(running({999, 999, 999}, {}, ErrorKind::cannot_run), ContainsSubstring("1.00 MB are free"));
  CHECK_THAT(running({.m = 1, .n = 1, .k = 1, .math = Math::tf32}, {}, ErrorKind::cannot_run),
             ContainsSubstring("no kernel"));
  CHECK(remote.counts().allocations == 0);
  const std::atomic<bool> stop{true};
  CHECK_THAT(running({1, 1, 1}, {{.stop = &stop}}, ErrorKind::stopped), ContainsSubstring("stopped"));
}

TEST_CASE("a list of cases goes on past one that cannot run, which keeps its id") {
  const RunOptions options{.steps = 1, .warmup = 0, .roofline = false};
  const std::vector<detail::Case> cases{
      detail::model_case(Remote(1000), small_mlp(), DType::f32, Mode::inference, options),
      detail::model_case(Remote(), small_mlp(), DType::f32, Mode::inference, options),
      detail::op_case(Remote(), Op(Add{10}), brief())};
  std::atomic<bool> stop{false};
  const std::vector<Result> results = detail::run_cases(cases, &stop, [](std::size_t) {});
  REQUIRE(results.size() == 3);
  CHECK(results[0].status == Status::skipped);
  CHECK_THAT(results[0].reason, EndsWith("No batch fits."));
  CHECK(results[1].status == Status::ok);
  CHECK(results[0].id == results[1].id);
  CHECK(results[2].id == cases[2].header.id);
  CHECK(detail::run_cases(cases, &stop, [&](std::size_t number) { stop = number == 1; }).size() == 2);
}

TEST_CASE("a case on several ranks is skipped only if all of them refuse it") {
  const auto throwing = []<class Thrown>(const Thrown& error) {
    detail::Case one{{}, [=]() -> std::vector<Result> { throw Thrown(error); }};
    detail::skip_only_jointly(one);
    return one;
  };
  CHECK(detail::run_case(throwing(detail::JointError(ErrorKind::cannot_run, "all"))).at(0).status ==
        Status::skipped);
  CHECK_THROWS_AS(detail::run_case(throwing(Error(ErrorKind::cannot_run, "one"))), std::runtime_error);
}

TEST_CASE("every case of the tour is a sound request") {
  const std::vector<detail::Case> cases = detail::tour_cases(Remote(1000), DType::f32, {});
  const std::atomic<bool> stop{false};
  const std::vector<Result> results = detail::run_cases(cases, &stop, [](std::size_t) {});
  REQUIRE_FALSE(results.empty());
  for (const Result& result : results) CHECK_THAT(result.reason, ContainsSubstring("1.00 kB are free"));
}

}  // namespace flopwatch::test::benchmark_test
