// Energy around a user's own code.

#include "flopwatch/energy.hpp"

#include <atomic>
#include <chrono>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::energy_test {

SensorOptions quick() { return {.source = "fake", .period_seconds = 0.005, .window_seconds = 0.1}; }

void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

std::string text_of(const Result& result) {
  std::ostringstream text;
  text << result;
  return text.str();
}

TEST_CASE("a sensor of known power gives joules within 2%, across a wrap") {
  const auto start = std::chrono::steady_clock::now();
  std::atomic<int> wraps{0};
  const auto counter = [&, last = 0.0]() mutable {
    const std::chrono::duration<double> now = std::chrono::steady_clock::now() - start;
    const double joules = std::fmod(120 * now.count(), 150);
    wraps += std::exchange(last, joules) > joules ? 1 : 0;
    return SensorReading{{{joules, 150}}};
  };
  const Result result =
      measure("nap", {.items = 4}, nap, {.max_seconds = 0.05, .sensor = make_sensor(counter)});
  INFO(result);
  const Energy energy = result.energy.value();
  const double mean = result.seconds.mean.value();
  CHECK(wraps > 0);
  CHECK(energy.window_seconds >= 2);
  CHECK_THAT(energy.joules, WithinRel(120 * mean, 0.02));
  CHECK(energy.joules_per_item.value() == Approx(energy.joules / 4));
  CHECK(energy.items_per_joule.value() == Approx(4 / energy.joules));
  const auto calls =
      static_cast<double>(std::ssize(result.seconds.samples) * result.seconds.calls_per_sample);
  CHECK(energy.watt_hours == Approx(energy.joules * calls / 3600));
  CHECK(!energy.assumed);
}

TEST_CASE("the sensor is read before the work for idle power, and after the timing under load") {
  std::atomic<int> calls{0};
  std::atomic<int> readings_amid_timing{0};
  const Sensor sensor = make_sensor(
      [&] {
        const int so_far = calls;
        readings_amid_timing += so_far > 0 && so_far < 30 ? 1 : 0;
        return so_far == 0 ? 20.0 : 200.0;
      },
      quick());
  const auto body = [&] {
    nap();
    ++calls;
  };
  const Result result =
      measure("nap", body, {.min_samples = 30, .max_samples = 30, .max_warmup_seconds = 0, .sensor = sensor});
  CHECK(result.seconds.samples.size() == 30);
  CHECK(calls > 30);
  CHECK(readings_amid_timing == 0);
  CHECK(result.energy.value().idle_watts.value() == Approx(20));
  CHECK(result.energy.value().watts == Approx(200));
  CHECK(result.energy.value().source == "fake");
  CHECK_THAT(text_of(result), ContainsSubstring("J each at 200 W"));
}

TEST_CASE("a sensor that fails leaves the timing, and a reason") {
  const Sensor broken = make_sensor([]() -> double { throw std::runtime_error("unplugged"); }, quick());
  const Result result = measure("nap", nap, {.max_seconds = 0.01, .sensor = broken});
  CHECK(result.status == Status::ok);
  CHECK(result.seconds.median > 0);
  CHECK(!result.energy);
  CHECK_THAT(text_of(result), ContainsSubstring("no energy: the sensor 'fake' failed: unplugged"));
  CHECK(measure("nap", nap, {.max_seconds = 0.01}).energy_reason.empty());
}

TEST_CASE("the stop flag ends the window") {
  std::atomic<bool> stop{false};
  std::atomic<bool> worked{false};
  const Sensor sensor = make_sensor(
                            [&] {
                              stop = worked.load();
                              return 50.0;
                            },
                            quick())
                            .with_window(3600);
  const Result result = measure("nap",
                                [&] {
                                  nap();
                                  worked = true;
                                },
                                {.max_seconds = 0.01, .stop = &stop, .sensor = sensor});
  CHECK(result.seconds.median > 0);
  CHECK_THAT(result.energy_reason, ContainsSubstring("interrupted"));
}

TEST_CASE("a long set-up between calls is pointed out, since its power is in the window") {
  const auto body = [] { return std::chrono::steady_clock::now(); };
  const Result result = measure(
      "short", body, {.max_seconds = 0.02, .setup = nap, .sensor = make_sensor([] { return 9.0; }, quick())});
  CHECK_THAT(text_of(result), ContainsSubstring("may not be those of the timed work"));
}

TEST_CASE("assumed watts are marked, and claim no reading") {
  const Result result = measure("nap", nap, {.max_seconds = 0.01, .sensor = assumed_sensor(65)});
  const Energy energy = result.energy.value();
  CHECK(energy.assumed);
  CHECK(energy.joules == Approx(65 * result.seconds.mean.value()));
  CHECK((!energy.peak_watts && !energy.idle_watts && !energy.joules_per_item));
  CHECK_THAT(text_of(result), ContainsSubstring("at an assumed 65.0 W"));
}

TEST_CASE("an EnergyMeter covers work that runs once, and a Meter's laps") {
  const Sensor sensor = make_sensor([] { return 40.0; }, quick());
  CHECK_THAT(EnergyMeter(sensor.with_window(600)).result("brief").energy_reason,
             ContainsSubstring("needs over 600 s"));

  const EnergyMeter energy(sensor);
  while (!energy.result("so far").energy) nap();
  const Result whole = energy.result("job", {.items = 10});
  CHECK(whole.energy.value().joules == Approx(40 * whole.seconds.median));
  CHECK(whole.energy.value().joules_per_item.value() == Approx(4 * whole.seconds.median));

  Meter meter("overlapping");
  const Meter::Clock::time_point start = Meter::Clock::now();
  for (int lap = 0; lap < 4; ++lap) meter.record(start, start + std::chrono::seconds(2), 5);
  Result laps = meter.result();
  energy.add_to(laps);
  CHECK(laps.energy.value().joules == Approx(20));
  CHECK(laps.energy.value().joules_per_item.value() == Approx(4));
  Result none = Meter("empty").result();
  energy.add_to(none);
  CHECK(none.energy_reason == "no time was measured");
}

TEST_CASE("bad sensors are refused") {
  const auto watts = [] { return 1.0; };
  CHECK_THAT(refusal([] { static_cast<void>(assumed_sensor(0)); }), ContainsSubstring("0 W"));
  CHECK_THAT(refusal([] { static_cast<void>(assumed_sensor(std::nan(""))); }), ContainsSubstring("nan W"));
  CHECK_THAT(refusal([&] { static_cast<void>(make_sensor(watts, {.period_seconds = 0})); }),
             ContainsSubstring("period_seconds"));
  CHECK_THAT(refusal([&] { static_cast<void>(make_sensor(watts).with_window(-1)); }),
             ContainsSubstring("window"));
  CHECK_THAT(refusal([] { const EnergyMeter meter{Sensor()}; }), ContainsSubstring("needs a sensor"));
}

}  // namespace flopwatch::test::energy_test
