// Uses Meter and the energy sampler from many threads at once, for ThreadSanitizer to judge. With an argument
// it adds a race of its own, which the sanitizer must find.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <flopwatch/energy.hpp>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

namespace fw = flopwatch;

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

void nap() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

void on_threads(int count, const std::function<void()>& work) {
  std::vector<std::jthread> threads(static_cast<std::size_t>(count));
  for (std::jthread& thread : threads) thread = std::jthread(work);
}

/// More writers than the meter has slots, so that some share one.
void use_meter() {
  constexpr int writers = 70;
  constexpr int rounds = 300;
  fw::Meter meter("laps", {.flops_per_item = 2});
  std::int64_t in_windows = 0;
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) fw::do_not_optimize(meter.result());
    });
    const std::jthread windows([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); nap()) in_windows += meter.window().laps.value_or(0);
    });
    on_threads(writers, [&] {
      for (int round = 0; round < rounds; ++round) {
        meter.lap(2).stop();
        meter.lap().cancel();
        meter.record(1e-6);
      }
      std::thread([lap = meter.lap()]() mutable { lap.stop(); }).join();
    });
  }
  constexpr int laps = writers * ((2 * rounds) + 1);
  require(meter.result().laps == laps, "the meter lost a lap");
  require(in_windows + meter.window().laps.value_or(0) == laps, "the windows lost a lap");
}

/// Copies of one sensor serve several meters and measurements, while others read a shared meter.
void use_sensor(const fw::Sensor& sensor) {
  const fw::EnergyMeter shared(sensor);
  std::atomic<int> figures = 0;
  on_threads(4, [&] {
    sensor.idle_watts();
    const fw::EnergyMeter own(sensor.with_window(0.1));
    fw::Result timed = fw::measure("nap", nap, {.max_seconds = 0.02, .sensor = sensor});
    figures += timed.energy ? 1 : 0;
    for (int round = 0; round < 50; ++round, nap()) fw::do_not_optimize(shared.result("job"));
    own.add_to(timed);
  });
  require(figures == 4, "a measurement got no energy");
  require(shared.result("job").energy.has_value(), "the shared meter got no energy");
}

}  // namespace

int main(int count, char** /*arguments*/) try {
  if (count > 1) {
    int planted = 0;
    on_threads(2, [&] { fw::do_not_optimize(++planted); });
    return 0;
  }
  use_meter();

  // The sensors' functions are not thread-safe, and need not be.
  const fw::SensorOptions quick{.period_seconds = 0.002, .window_seconds = 0.2};
  int readings = 0;
  use_sensor(fw::make_sensor([&] { return 100.0 + (++readings % 2); }, quick));
  const auto start = std::chrono::steady_clock::now();
  use_sensor(fw::make_sensor(
      [&] {
        ++readings;
        const std::chrono::duration<double> age = std::chrono::steady_clock::now() - start;
        return fw::SensorReading{.counters = {{.joules = 100 * age.count()}}};
      },
      quick));
  use_sensor(fw::command_sensor("echo 100").with_window(1));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
