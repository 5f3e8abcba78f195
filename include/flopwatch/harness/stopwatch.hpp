#pragma once

// The clocks that the harness reads. It knows time only through Stopwatch, so a test can supply its own.

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "flopwatch/harness/clock_log.hpp"

namespace flopwatch::detail {

/// How long the host may take to enqueue a sample. A held GPU starts by itself after 5 ms.
inline constexpr double most_held_seconds = 2e-3;

class Stopwatch {
 public:
  Stopwatch() = default;
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  virtual ~Stopwatch() = default;

  /// Wall time in seconds from any fixed moment. Time limits are kept by it.
  virtual double now() = 0;

  virtual void start() { started_ = now(); }

  /// Waits for the work since `start`, and gives the seconds that it took.
  virtual double stop() { return now() - started_; }

  /// Whether a body only enqueues its work, which `wait` then waits for.
  [[nodiscard]] virtual bool is_queued() const { return false; }
  virtual void wait() {}

  /// A driver queues only so many launches, and a sample must fit in there while the device is held.
  [[nodiscard]] double most_calls() const { return is_queued() ? 64 : 1e7; }

  [[nodiscard]] ClockLog& clocks() { return clocks_; }

 private:
  ClockLog clocks_;
  double started_ = 0;
};

class WallStopwatch : public Stopwatch {
 public:
  double now() override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count();
  }

 private:
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
};

// A backend need not have these members. The last overload of each stands in.

template <class Backend>
auto make_current(Backend& device, int /*preferred*/) -> decltype(device.make_current()) {
  return device.make_current();
}
template <class Backend>
int make_current(Backend& /*device*/, long /*otherwise*/) {
  return 0;
}

template <class Backend>
auto hold(Backend& device, int /*preferred*/) -> decltype(device.hold()) {
  return device.hold();
}
template <class Backend>
std::function<bool()> hold(Backend& /*device*/, long /*otherwise*/) {
  return {};
}

template <class Backend>
auto check_launches(Backend& device, int /*preferred*/) -> decltype(device.check_launches()) {
  device.check_launches();
}
template <class Backend>
void check_launches(Backend& /*device*/, long /*otherwise*/) {}

template <class Backend>
auto read_clock(Backend& device, int /*preferred*/) -> decltype(device.read_clock()) {
  return device.read_clock();
}
template <class Backend>
std::optional<ClockReading> read_clock(Backend& /*device*/, long /*otherwise*/) {
  return std::nullopt;
}

template <class Backend>
auto adapt_waits(Backend& device, int /*preferred*/) -> decltype(device.adapt_waits()) {
  device.adapt_waits();
}
template <class Backend>
void adapt_waits(Backend& /*device*/, long /*otherwise*/) {}

/// Times work by two events on a backend's queue. The backend's device is current while it lives.
template <class Backend>
class DeviceStopwatch final : public WallStopwatch {
 public:
  /// With `holds`, a GPU starts on a sample only once all of it is enqueued.
  explicit DeviceStopwatch(Backend& device, bool holds = true)
      : device_(device),
        current_(make_current(device, 0)),
        first_(device.make_event()),
        second_(device.make_event()),
        queued_(device.info().clock == "device"),
        holds_(holds) {}

  void start() override {
    if (release_) release_();  // The sample before has thrown.
    adapt_waits(device_, 0);
    const bool holding = holds_ && queued_ && !has_given_up();
    release_ = holding ? hold(device_, 0) : nullptr;
    holds_made_ += holding ? 1 : 0;
    device_.record(first_);
  }

  double stop() override {
    check_launches(device_, 0);
    device_.record(second_);
    const bool lapsed = release_ && !std::exchange(release_, nullptr)();
    lapsed_ += lapsed ? 1 : 0;
    clocks().count_sample(lapsed || has_given_up());
    if (queued_ && clocks().is_due(now())) clocks().add(now(), read_clock(device_, 0));
    wait();
    return device_.seconds_between(first_, second_);
  }

  [[nodiscard]] bool is_queued() const override { return queued_; }

  void wait() override {
    if (queued_) device_.synchronize();
  }

 private:
  /// A body that waits for the device itself lets every hold run out, which only costs time.
  [[nodiscard]] bool has_given_up() const { return 4 * lapsed_ > 16 + holds_made_; }

  Backend& device_;
  decltype(make_current(std::declval<Backend&>(), 0)) current_;
  typename Backend::Event first_;
  typename Backend::Event second_;
  bool queued_;
  bool holds_;
  std::function<bool()> release_;
  std::int64_t holds_made_ = 0;
  std::int64_t lapsed_ = 0;
};

}  // namespace flopwatch::detail
