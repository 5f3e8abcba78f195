#include "flopwatch/measure.hpp"

#include <cfenv>
#include <chrono>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "harness/simulation.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::measuring {

/// Exactly 33 calls, however fast the machine is.
MeasureOptions fixed_count() {
  return {.min_samples = 3, .max_samples = 3, .max_warmup_seconds = 0, .calls_per_sample = 11};
}

/// A queue whose time passes only when work is put on it.
struct FakeDevice {
  using Event = std::unique_ptr<double>;

  struct Info {
    std::string backend = "fake";
    std::string device = "Fake 9000";
    std::string threading = "warps";
    std::string clock = "device";
    std::optional<int> threads = 7;
    Settings libraries;
  };

  double seconds = 0;
  int events = 0;
  int synchronizations = 0;

  Event make_event() {
    ++events;
    return std::make_unique<double>();
  }
  void record(Event& event) { *event = seconds += 2e-6; }
  static double seconds_between(const Event& first, const Event& second) { return *second - *first; }
  void synchronize() { ++synchronizations; }
  static Info info() { return {}; }
};

int free_function() { return 1; }

TEST_CASE("a body that is too quick for its work gets no rate") {
  FakeDevice device;
  const auto timed = [&](const Work& work, double seconds) {
    return measure(device, "lazy", work, [&] { device.seconds += seconds; },
                   {.max_samples = 20, .calls_per_sample = 100});
  };
  const Result lazy = timed({.flops = 1e7}, 5e-8);
  CHECK_FALSE(lazy.flops_per_second);
  CHECK_THAT(lazy.warnings.at(0), ContainsSubstring("lazy expression"));
  CHECK_FALSE(timed({.bytes = 1e6}, 5e-8).bytes_per_second);
  CHECK(timed({.flops = 1e3}, 5e-8).flops_per_second.value() == Approx(2e10));
  CHECK(timed({.flops = 1e10}, 1e-5).flops_per_second.value() == Approx(1e15));
}

TEST_CASE("measure takes any callable and does not copy it") {
  int calls = 0;
  auto move_only = [owned = std::make_unique<int>(0)]() mutable { return ++*owned; };
  const auto constant = [&]() -> int& { return ++calls; };

  const Result result = measure("counter", move_only, fixed_count());
  CHECK(move_only() == 34);
  CHECK(result.id == "counter");
  CHECK(result.name == "counter");
  CHECK(result.clock == "wall");

  CHECK(measure("constant", {.bytes = 4}, constant, fixed_count()).bytes == 4);
  CHECK(calls == 33);
  CHECK(measure("function", free_function, fixed_count()).seconds.samples.size() == 3);
  CHECK(measure("pointer", &free_function, fixed_count()).seconds.samples.size() == 3);
}

TEST_CASE("a backend's events give the time") {
  FakeDevice device;
  const auto launch = [&] { device.seconds += 5e-3; };
  MeasureOptions options = fixed_count();
  if (GENERATE(false, true)) options.setup = [&] { device.seconds += 1; };

  const Result result = measure(device, "kernel", {.items = 10, .item_unit = "images"}, launch, options);
  CHECK_THAT(result.seconds.median, WithinRel(5e-3, 1e-9));
  CHECK_THAT(result.items_per_second.value(), WithinRel(2000.0, 1e-9));
  CHECK(result.item_unit == "images");
  CHECK(result.backend == "fake");
  CHECK(result.device == "Fake 9000");
  CHECK(result.threading == "warps");
  CHECK(result.threads == 7);
  CHECK(result.clock == "device");
  CHECK(device.events == 2);
  CHECK(device.synchronizations > 0);
  CHECK(result.end_to_end_seconds.has_value());
  CHECK_THAT(measure(device, "no work", launch, options).seconds.median, WithinRel(5e-3, 1e-9));
}

TEST_CASE("a device clock that runs backwards fails the result") {
  FakeDevice device;
  const Result result = measure(device, "kernel", [&] { device.seconds -= 1; }, fixed_count());
  CHECK(result.status == Status::failed);
  CHECK_THAT(result.reason, StartsWith("the clock gave"));
}

TEST_CASE("subnormal and overflowing data warn, and the caller's flags are neither blamed nor lost") {
  const auto warnings = [](float start, float factor) {
    float value = start;
    const auto body = [&] {
      do_not_optimize(factor);
      return value *= factor;
    };
    return detail::join(
        measure("scale", body,
                {.max_seconds = 0.001, .min_samples = 100, .max_warmup_seconds = 0, .calls_per_sample = 50})
            .warnings,
        "\n");
  };
  CHECK_THAT(warnings(1e-42F, 0.999F), ContainsSubstring("subnormal"));
  CHECK_THAT(warnings(1, 0.9F), ContainsSubstring("subnormal") && !ContainsSubstring("overflow"));
  CHECK_THAT(warnings(1, 1.1F), ContainsSubstring("overflow") && !ContainsSubstring("subnormal"));
  CHECK_THAT(warnings(1, -1), !ContainsSubstring("the arithmetic"));
  CHECK(std::fetestexcept(FE_OVERFLOW) != 0);
}

TEST_CASE("arithmetic between the timed calls is not blamed on the body") {
  const auto setup = [] {
    const volatile float tiny = 1e-42F;
    do_not_optimize(tiny * 0.999F);
  };
  std::feclearexcept(FE_UNDERFLOW);
  const Result result = measure("nothing", [] { return 1; }, {.max_seconds = 0.001, .setup = setup});
  CHECK_THAT(detail::join(result.warnings, "\n"), !ContainsSubstring("the arithmetic"));
  CHECK(std::fetestexcept(FE_UNDERFLOW) != 0);
}

TEST_CASE("a body that waits for its threads is timed by the wall clock") {
  const auto body = [] {
    std::thread([] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }).join();
  };
  CHECK(measure("threads", body, {.max_seconds = 0.01}).seconds.min.value() >= 0.0019);
}

TEST_CASE("once makes a single call") {
  FakeStopwatch watch;
  CHECK(watch.measure(always(0.01), {.min_samples = 6, .once = true}).seconds.median == Approx(0.01));
  CHECK(watch.calls == 1);
}

TEST_CASE("a body that throws fails its own result") {
  const Result result = measure("broken", {.flops = 1}, [] { throw std::runtime_error("out of cheese"); });
  CHECK(result.status == Status::failed);
  CHECK(result.reason == "out of cheese");
  CHECK(std::isnan(result.seconds.median));
  CHECK_FALSE(result.flops_per_second);
}

TEST_CASE("bad work and options are refused before the body runs") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  int calls = 0;
  const auto message = [&](const Work& work, const MeasureOptions& options) {
    return refusal([&] { static_cast<void>(measure("name", work, [&] { ++calls; }, options)); });
  };
  CHECK(message({}, {.max_seconds = 0}) == "measure 'name': max_seconds is 0; it must be finite and above 0");
  CHECK_THAT(message({}, {.max_seconds = infinity}), ContainsSubstring("max_seconds is inf"));
  CHECK_THAT(message({}, {.precision = 5}), ContainsSubstring("precision is 5"));
  CHECK_THAT(message({}, {.precision = std::nan("")}), ContainsSubstring("precision is nan"));
  CHECK_THAT(message({}, {.min_seconds = -1}), ContainsSubstring("min_seconds is -1"));
  CHECK_THAT(message({}, {.min_samples = 0}), ContainsSubstring("min_samples is 0"));
  CHECK_THAT(message({}, {.max_samples = -2}), ContainsSubstring("max_samples is -2"));
  CHECK_THAT(message({}, {.min_samples = 9, .max_samples = 8}), ContainsSubstring("exceed max_samples"));
  CHECK_THAT(message({}, {.max_warmup_seconds = -1}), ContainsSubstring("max_warmup_seconds is -1"));
  CHECK_THAT(message({}, {.calls_per_sample = 0}), ContainsSubstring("calls_per_sample is 0"));
  CHECK_THAT(message({.flops = -1}, {}), ContainsSubstring("flops is -1"));
  CHECK_THAT(message({.bytes = infinity}, {}), ContainsSubstring("bytes is inf"));
  CHECK_THAT(message({.items = -3}, {}), ContainsSubstring("items is -3"));
  CHECK(calls == 0);
}

}  // namespace flopwatch::test::measuring
