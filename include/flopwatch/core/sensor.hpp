#pragma once

// A handle to a power sensor. It holds no code that reads one, so a program that has none starts no thread
// and links nothing. This file is C++17.

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

namespace detail {

/// Does more of the work that was timed, waits for it, and gives the number of calls or steps.
using MoreWork = std::function<std::int64_t()>;

class Gauge {
 public:
  Gauge() = default;
  Gauge(const Gauge&) = delete;
  Gauge& operator=(const Gauge&) = delete;
  virtual ~Gauge() = default;

  /// Empty if it can be read.
  [[nodiscard]] virtual const std::string& reason() const = 0;

  /// Waits only the first time.
  virtual std::optional<double> idle_watts(const std::atomic<bool>* stop) = 0;

  /// Repeats the work for a window, and gives a timed result its energy, or the reason why it has none.
  virtual void add_energy(Result& result, const MoreWork& work, std::optional<double> window_seconds,
                          const std::atomic<bool>* stop) = 0;
};

/// Owns a gauge, as a shared_ptr would. <memory> would add a tenth to the compile time of measure.hpp.
using SharedGauge = std::function<Gauge&()>;

struct SensorParts;

}  // namespace detail

/// energy.hpp makes them. Copies are cheap, and stand for the same sensor.
class Sensor {
 public:
  /// Asks for no energy.
  Sensor() = default;
  explicit Sensor(detail::SharedGauge gauge) : gauge_(std::move(gauge)) {}

  [[nodiscard]] bool available() const { return gauge_ && gauge_().reason().empty(); }

  /// Why it is not available, and what to do.
  [[nodiscard]] std::string reason() const { return gauge_ ? gauge_().reason() : "no sensor was given"; }

  /// The first call reads them, in about a second in which the device should have no work.
  std::optional<double> idle_watts(const std::atomic<bool>* stop = nullptr) const {  // NOLINT(*-nodiscard)
    return gauge_ ? gauge_().idle_watts(stop) : std::nullopt;
  }

  /// The same sensor, read for this long in place of its usual window.
  [[nodiscard]] Sensor with_window(double seconds) const {
    detail::require_between("the energy window", seconds, 0.1, 86'400, " seconds");
    Sensor other = *this;
    other.window_seconds_ = seconds;
    return other;
  }

 private:
  friend struct detail::SensorParts;

  detail::SharedGauge gauge_;
  std::optional<double> window_seconds_;
};

struct EnergyOptions {
  /// Unset: on for models and suites, and for an op if a sensor or a window is given.
  std::optional<bool> enabled{};
  Sensor sensor{};  ///< In place of the device's own.
  std::optional<double> window_seconds{};
};

namespace detail {

struct SensorParts {
  explicit SensorParts(const Sensor& sensor)
      : gauge(sensor.gauge_ ? &sensor.gauge_() : nullptr), window_seconds(sensor.window_seconds_) {}

  Gauge* gauge;
  std::optional<double> window_seconds;
};

inline void validate_options(const EnergyOptions& options) {
  if (options.window_seconds) static_cast<void>(Sensor().with_window(*options.window_seconds));
}

/// Does nothing if no energy was asked for.
inline void add_energy(Result& result, const Sensor& sensor, const MoreWork& work,
                       const std::atomic<bool>* stop) {
  const SensorParts parts(sensor);
  if (parts.gauge != nullptr) parts.gauge->add_energy(result, work, parts.window_seconds, stop);
}

}  // namespace detail
}  // namespace flopwatch
