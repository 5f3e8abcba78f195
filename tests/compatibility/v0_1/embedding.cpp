// A C++17 program that times and meters its own code.

#include <atomic>
#include <chrono>
#include <flopwatch/energy.hpp>
#include <flopwatch/measure.hpp>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "expect.hpp"

namespace fw = flopwatch;

static_assert(FLOPWATCH_VERSION_MAJOR > 0 || FLOPWATCH_VERSION_MINOR >= 1);

namespace {

double sum() {
  static const std::vector<double> values(2000, 0.5);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void measuring() {
  const std::atomic<bool> stop{false};
  int setups = 0;
  fw::MeasureOptions options{5.0, &stop, [&] { ++setups; }, 0.0, 0.0, 10, 10, 0.0, 1, fw::Roofs{1e15, 1e15}};
  const fw::Result r =
      fw::measure("sum", fw::Work{2000, 16000, 2000, "values"}, [] { return sum(); }, options);
  expect(r.status == fw::Status::ok && r.name == "sum" && r.item_unit == "values", "the result's header");
  expect(r.seconds.samples.size() == 10 && r.seconds.stopped == fw::StopReason::count && setups >= 10,
         "sampling");
  expect(*r.seconds.low <= r.seconds.median && r.seconds.median <= *r.seconds.high, "the interval");
  expect(*r.bytes_per_second > *r.flops_per_second && *r.items_per_second > 0, "the rates");
  expect(r.roofline->bound == fw::Bound::memory && r.roofline->fraction > 0, "the roofline");
  std::ostringstream text;
  text << r;
  expect(text.str().rfind("sum", 0) == 0, "printing");

  expect(fw::measure("throws", [] { throw std::runtime_error("no"); }).status == fw::Status::failed,
         "a body that throws");
  options.max_seconds = -1;
  try {
    fw::do_not_optimize(fw::measure("sum", [] { return sum(); }, options));
    expect(false, "bad options are refused");
  } catch (const fw::Error& error) {
    expect(error.kind() == fw::ErrorKind::bad_input, "the kind of error");
  }
}

void comparing() {
  const auto once = [] { return sum(); };
  const auto often = [] {
    for (int i = 0; i < 20; ++i) fw::do_not_optimize(sum());
  };
  fw::CompareOptions options;
  options.min_rounds = 30;
  const fw::Comparison c = fw::compare(once, often, options);
  const fw::Ratio speedup = c.speedup;
  expect(c.verdict == fw::Verdict::slower && fw::name_of(c.verdict) == "slower" && *speedup.low < 1,
         "compare");
  const std::vector<fw::Result> ranked =
      fw::rank({{"often", often}, {"once", once, fw::Work{2000}}}, options);
  expect(ranked.at(0).name == "once" && ranked.at(1).versus->baseline == "once", "rank");
}

void metering() {
  const fw::EnergyMeter energy(fw::assumed_sensor(100));
  fw::Meter meter("frames", fw::MeterOptions{"frames", 2.0, 8.0});
  {
    fw::Meter::Lap lap = meter.lap(4);
    lap.set_items(5);
  }
  meter.lap().stop();
  meter.lap().cancel();
  meter.record(0.5, 3);
  const fw::Meter::Clock::time_point now = fw::Meter::Clock::now();
  meter.record(now - std::chrono::seconds(1), now);
  fw::Result so_far = meter.result();
  expect(so_far.laps == 4 && meter.window().laps == 4 && meter.window().laps == 0, "the laps");
  energy.add_to(so_far);
  expect(so_far.energy->watts == 100 && so_far.energy->assumed, "assumed energy");
  expect(energy.result("job").energy->joules > 0, "a job's energy");

  const fw::Sensor found = fw::find_sensor();
  expect(found.available() == found.reason().empty(), "a sensor, or the reason");
  fw::MeasureOptions options{0.01};
  options.sensor =
      fw::make_sensor([] { return fw::SensorReading{{}, 50.0}; }, fw::SensorOptions{"mine", "the board"})
          .with_window(0.1);
  expect(fw::measure("sum", [] { return sum(); }, options).energy->source == "mine", "a sensor of one's own");
}

}  // namespace

int main() { return status_of(measuring) + status_of(comparing) + status_of(metering); }
