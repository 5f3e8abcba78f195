#include "flopwatch/bench/watched_measure.hpp"

#include <algorithm>
#include <atomic>
#include <string>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/energy.hpp"
#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::watched_measure_test {

/// A process whose one thread has waited for a CPU as long as a test says.
struct Waits {
  Scratch root;
  std::atomic<int> seconds{0};

  Waits() { add(); }
  void add() {
    root.write("proc/self/task/7/schedstat", detail::concat("1 ", seconds += 500, "000000000 3\n"));
  }

  template <class Body>
  [[nodiscard]] Result measure(Body body, const Sensor& sensor) const {
    AnyBackend device = Host();
    return detail::watched_measure(device, "body", {}, body, {.max_seconds = 0.01, .sensor = sensor},
                                   root.path().string());
  }
};

auto wait_warnings(const Result& result) {
  return std::ranges::count_if(result.warnings,
                               [](const std::string& text) { return text.starts_with("threads waited"); });
}

TEST_CASE("waits for a CPU while a sensor is read are not held against the timing") {
  Waits waits;
  const auto busy_meter = [&] {
    waits.add();
    return 50.0;
  };
  const Result result = waits.measure([] {}, make_sensor(busy_meter).with_window(0.1));
  CHECK(result.energy.value().watts == Approx(50));
  CHECK(result.energy.value().window_seconds < 2);
  CHECK(wait_warnings(result) == 0);
}

TEST_CASE("waits during the timing give one warning, with a sensor and without") {
  for (const Sensor& sensor : {Sensor(), assumed_sensor(50)}) {
    Waits waits;
    const Result result = waits.measure([&] { waits.add(); }, sensor);
    CHECK(result.energy.has_value() == sensor.available());
    CHECK(result.energy_reason.empty());
    CHECK(wait_warnings(result) == 1);
  }
}

}  // namespace flopwatch::test::watched_measure_test
