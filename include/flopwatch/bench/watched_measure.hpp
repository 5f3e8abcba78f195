#pragma once

// `measure` with a watch for other programs, which covers the timing and not a sensor's windows around it.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/harness/measure.hpp"
#include "flopwatch/probes/contention.hpp"
#include "flopwatch/probes/energy/gauge.hpp"

namespace flopwatch::detail {

/// Stands for a sensor, and tells when the timing is over and its window is about to start.
class AnnouncedGauge final : public Gauge {
 public:
  AnnouncedGauge(Sensor sensor, std::function<void(Result&)> announce)
      : sensor_(std::move(sensor)), reason_(sensor_.reason()), announce_(std::move(announce)) {}

  [[nodiscard]] const std::string& reason() const override { return reason_; }

  std::optional<double> idle_watts(const std::atomic<bool>* stop) override {
    return sensor_.idle_watts(stop);
  }

  void add_energy(Result& result, const MoreWork& work, std::optional<double> /*window_seconds*/,
                  const std::atomic<bool>* stop) override {
    announce_(result);
    detail::add_energy(result, sensor_, work, stop);
  }

 private:
  Sensor sensor_;
  std::string reason_;
  std::function<void(Result&)> announce_;
};

/// `root` stands in for "/" in tests.
template <class Backend, class Body>
Result watched_measure(Backend& device, std::string_view name, const Work& work, Body& body,
                       MeasureOptions options, std::string root = {}) {
  if (!options.once) options.sensor.idle_watts(options.stop);
  auto contention = std::make_unique<ContentionWatch>(std::move(root));  // Of an optional, g++ -O3 warns.
  const auto end_watch = [&](Result& result) {
    if (contention) contention->add_warning(result.warnings);
    contention.reset();
  };
  options.sensor = sensor_of(std::make_shared<AnnouncedGauge>(options.sensor, end_watch));
  Result result = flopwatch::measure(device, name, work, body, options);
  end_watch(result);
  return result;
}

}  // namespace flopwatch::detail
