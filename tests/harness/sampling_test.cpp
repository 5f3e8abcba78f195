#include "flopwatch/harness/sampling.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "flopwatch/io/warning_names.hpp"
#include "harness/simulation.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::sampling {

TEST_CASE("bodies from a nanosecond to minutes are timed without the clock's cost") {
  const double seconds = GENERATE(1e-9, 1e-6, 1e-3, 0.3, 180.0);
  FakeStopwatch watch;
  const Result result =
      watch.measure(always(seconds), {.max_seconds = seconds < 1e-6 ? 1e-4 : 1.0}, {.flops = 1});
  CHECK_THAT(result.seconds.median, WithinRel(seconds, 1e-6));
  CHECK_THAT(result.flops_per_second.value(), WithinRel(1 / seconds, 1e-6));
  CHECK((result.seconds.calls_per_sample == 1) == (seconds >= 1e-3));
}

TEST_CASE("a body longer than the limit runs twice and gives no interval") {
  FakeStopwatch watch;
  const Result result = watch.measure([](std::int64_t call) { return call == 0 ? 200.0 : 120.0; });
  CHECK(watch.calls == 2);
  CHECK(result.seconds.median == Approx(120));
  CHECK(result.seconds.stopped == StopReason::time_limit);
  CHECK_FALSE(result.seconds.low);
  CHECK_THAT(result.warnings.at(0), StartsWith("too few samples"));
}

TEST_CASE("a slow first call is not charged to the limit") {
  FakeStopwatch watch;
  const Result result = watch.measure([](std::int64_t call) { return call == 0 ? 30.0 : 1e-3; });
  CHECK(result.seconds.stopped == StopReason::precise);
  CHECK(result.seconds.max.value() == Approx(1e-3));
}

TEST_CASE("warm-up outlasts four calls that are ten times slower") {
  const double seconds = GENERATE(1e-6, 1e-4, 5e-3);
  FakeStopwatch watch;
  const Result result = watch.measure([&](std::int64_t call) { return call < 4 ? 10 * seconds : seconds; });
  CHECK_THAT(result.seconds.max.value(), WithinRel(seconds, 1e-6));
  CHECK(result.warnings.empty());
}

TEST_CASE("warm-up follows timings that keep falling") {
  FakeStopwatch watch;
  const auto cost = [&](std::int64_t) { return 1e-3 * (1 + (3 * std::exp(-watch.seconds / 0.03))); };
  CHECK_THAT(watch.measure(cost).seconds.max.value(), WithinRel(1e-3, 0.02));
}

TEST_CASE("a long run of equally slow calls is not taken for the steady state") {
  FakeStopwatch watch;
  Noise noise({.spread = 0.01, .outliers = 0.02}, 1);
  const auto slow_for = [&](double seconds) {
    return [&, seconds](std::int64_t) { return (watch.seconds < seconds ? 1.3e-3 : 1e-3) * noise.next(); };
  };
  const double length = GENERATE(0.2, 0.4, 0.6, 2.5);
  const MeasureOptions options =
      length < 1 ? MeasureOptions{} : MeasureOptions{.max_seconds = 10, .max_warmup_seconds = 3};
  const Result result = watch.measure(slow_for(length), options);
  CHECK_THAT(result.seconds.median, WithinRel(1e-3, 0.005));
  CHECK_THAT(result.seconds.samples.front(), WithinRel(1e-3, 0.05));
  CHECK(detail::code_names(result.warnings) == std::vector<std::string>{"slow-start"});
}

TEST_CASE("noise, and a slow stretch that is not the start, are no slow start") {
  for (std::uint64_t seed = 0; seed < 200; ++seed)
    CHECK(detail::slow_start_length(Noise({.spread = 0.3, .outliers = 0.05}, seed).series(18 + seed)) == 0);
  std::vector<double> samples(100, 1.0);
  std::fill_n(samples.begin() + 20, 40, 2.0);
  CHECK(detail::slow_start_length(samples) == 0);
  std::fill_n(samples.begin(), 20, 2.0);
  CHECK(detail::slow_start_length(samples) == 60);
}

TEST_CASE("a long time limit does not lengthen the look for a slow start") {
  FakeStopwatch watch;
  CHECK(watch.measure(always(1e-3), {.max_seconds = 10}).seconds.stopped == StopReason::precise);
  CHECK(watch.seconds < 1);
}

TEST_CASE("a sample on a device is enqueued before its hold runs out") {
  struct Queue : FakeStopwatch {
    [[nodiscard]] bool is_queued() const override { return true; }
  } watch;
  watch.read_seconds = 3e-5;
  const Timing timing = watch.measure(always(2e-4)).seconds;
  CHECK(timing.calls_per_sample > 1);
  CHECK(static_cast<double>(timing.calls_per_sample) * 2e-4 < 2.5e-3);
}

TEST_CASE("without warm-up the very first call is timed") {
  FakeStopwatch watch;
  const Result result = watch.measure(always(0.01), {.max_samples = 1, .max_warmup_seconds = 0});
  CHECK(watch.calls == 1);
  CHECK(result.seconds.median == Approx(0.01));
}

TEST_CASE("sampling says why it ended") {
  FakeStopwatch watch;
  Noise noise({.spread = 0.5}, 1);
  const auto noisy = [&](std::int64_t) { return 1e-3 * noise.next(); };

  SECTION("precise") {
    const Timing timing = watch.measure(noisy, {.max_seconds = 100, .precision = 0.05}).seconds;
    CHECK(timing.stopped == StopReason::precise);
    CHECK(detail::relative_half_width(timing).value() <= 0.05);
    CHECK(watch.seconds < 50);
  }
  SECTION("not before min_seconds") {
    const Timing timing = watch.measure(always(1e-3), {.min_seconds = 0.3}).seconds;
    CHECK(timing.stopped == StopReason::precise);
    CHECK(timing.samples.size() >= 300);
  }
  SECTION("out of time") {
    CHECK(watch.measure(noisy).seconds.stopped == StopReason::time_limit);
    CHECK_THAT(watch.seconds, WithinAbs(1, 0.02));
  }
  SECTION("never precise at a precision of 0") {
    CHECK(watch.measure(always(1e-3), {.precision = 0}).seconds.stopped == StopReason::time_limit);
  }
  SECTION("at max_samples") {
    const Timing timing = watch.measure(noisy, {.max_samples = 17, .calls_per_sample = 3}).seconds;
    CHECK(timing.stopped == StopReason::count);
    CHECK(timing.samples.size() == 17);
    CHECK(timing.calls_per_sample == 3);
  }
  SECTION("out of time but not before min_samples") {
    const Timing timing = watch.measure(always(5), {.min_samples = 6}).seconds;
    CHECK(timing.stopped == StopReason::time_limit);
    CHECK(timing.samples.size() == 6);
  }
}

TEST_CASE("the stop flag keeps the samples taken and throws if there are none") {
  FakeStopwatch watch;
  std::atomic<bool> stop{false};
  std::int64_t last_call = 60;
  const auto cost = [&](std::int64_t call) {
    stop = call >= last_call;
    return 1e-3;
  };
  SECTION("while sampling") {
    CHECK(watch.measure(cost, {.stop = &stop}).seconds.stopped == StopReason::interrupted);
    CHECK(watch.calls == 61);
  }
  SECTION("while warming up") {
    last_call = 2;
    CHECK_THAT(refusal([&] { watch.measure(cost, {.stop = &stop}); }, ErrorKind::stopped),
               ContainsSubstring("'body'"));
    CHECK(watch.calls == 3);
  }
  SECTION("beforehand") {
    stop = true;
    refusal([&] { watch.measure(cost, {.stop = &stop}); }, ErrorKind::stopped);
    CHECK(watch.calls == 0);
  }
}

TEST_CASE("set-up runs before every call and is not timed") {
  FakeStopwatch watch;
  const double setup_seconds = GENERATE(1e-6, 1e-2);
  std::int64_t setups = 0;
  bool in_step = true;
  const auto setup = [&] {
    ++setups;
    watch.seconds += setup_seconds;
  };
  const auto cost = [&](std::int64_t call) {
    in_step = in_step && setups == call + 1;
    return 1e-6;
  };
  CHECK_THAT(watch.measure(cost, {.setup = setup}).seconds.median, WithinRel(1e-6, 1e-6));
  CHECK(in_step);
  CHECK(watch.seconds < 1.05);
}

TEST_CASE("a coarse clock gets longer samples") {
  FakeStopwatch watch;
  watch.tick_seconds = 1e-4;
  CHECK_THAT(watch.measure(always(3e-6)).seconds.median, WithinRel(3e-6, 0.01));
}

TEST_CASE("a removed body gives a warning and no rate") {
  FakeStopwatch watch;
  MeasureOptions options{
      .max_seconds = 1e-5, .max_samples = 10, .max_warmup_seconds = 0, .calls_per_sample = 1000};
  if (GENERATE(false, true)) options.setup = [] {};
  const Result result = watch.measure(always(0), options, {.flops = 100});
  CHECK(result.status == Status::ok);
  CHECK(result.flops == 100);
  CHECK_FALSE(result.flops_per_second);
  CHECK_THAT(result.warnings.at(0), ContainsSubstring("removed it"));
}

TEST_CASE("a run that drifts is flagged and keeps its samples") {
  FakeStopwatch watch;
  const Result result = watch.measure([&](std::int64_t) { return 1e-3 * (1 + (0.15 * watch.seconds)); });
  CHECK(result.seconds.stopped == StopReason::time_limit);
  CHECK(std::is_sorted(result.seconds.samples.begin(), result.seconds.samples.end()));
  CHECK_THAT(result.warnings.at(0), StartsWith("timings drifted"));
}

TEST_CASE("intervals still cover when the data decide where sampling stops") {
  const NoiseModel model = GENERATE(NoiseModel{.name = "skewed", .spread = 0.03},
                                    NoiseModel{.name = "correlated", .spread = 0.02, .correlation = 0.5},
                                    NoiseModel{.name = "outliers", .spread = 0.02, .outliers = 0.05});
  constexpr std::uint64_t simulations = 2000;
  double covered = 0;
  double early = 0;
  for (std::uint64_t seed = 0; seed < simulations; ++seed) {
    Noise noise(model, seed);
    FakeStopwatch watch;
    const Timing timing = watch.measure([&](std::int64_t) { return 1e-3 * noise.next(); }).seconds;
    if (timing.low.value() <= 1e-3 && 1e-3 <= timing.high.value()) ++covered;
    if (timing.stopped == StopReason::precise) ++early;
  }
  CAPTURE(model.name);
  CHECK(early / simulations > 0.5);
  CHECK_THAT(covered / simulations, WithinAbs(0.96, 0.03));
}

}  // namespace flopwatch::test::sampling
