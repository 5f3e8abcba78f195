#pragma once

// Turns a sensor's readings into watts. It keeps sums and not the readings, so it can run for days.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/energy.hpp"
#include "flopwatch/core/error.hpp"
#include "flopwatch/probes/energy/reading.hpp"

namespace flopwatch::detail {

/// A counter moves in ticks, so only the moments at which it moved pair a time with an energy.
class CounterTrace {
 public:
  /// Throws cannot_run if it ran backwards.
  void add(double now, const EnergyCounter& counter) {
    const std::optional<Point> before = std::exchange(raw_, Point{now, counter.joules});
    if (!before) last_.seconds = now;
    if (!before || counter.joules == before->joules) {
      standstill_ = std::max(standstill_, now - last_.seconds);
      return;
    }
    const double gain = gain_of(counter, before->joules, now - last_.seconds);
    if (ticks_ > 0) longest_gap_ = std::max(longest_gap_, now - last_.seconds);
    last_ = {now, last_.joules + gain};
    if (ticks_++ == 0) first_ = span_start_ = last_;
    // A tick is noticed up to a reading late, which is a small part of a span of many ticks.
    if (ticks_ > 1 && now - span_start_.seconds >= std::max(0.1, 25 * usual_gap()))
      peak_ = std::max(peak_.value_or(0), watts_between(std::exchange(span_start_, last_), last_));
  }

  /// Throws cannot_run if it froze.
  [[nodiscard]] double watts() const {
    if (ticks_ < 3 || standstill_ > std::max(0.3, 5 * usual_gap())) {
      cannot_run("its energy counter stood still for ", format_seconds(standstill_),
                 "; if it only ticks slowly, use a longer window");
    }
    return watts_between(first_, last_);
  }

  [[nodiscard]] std::optional<double> peak_watts() const { return peak_; }

 private:
  struct Point {
    double seconds = 0;
    double joules = 0;
  };

  static double watts_between(Point first, Point second) {
    return (second.joules - first.joules) / (second.seconds - first.seconds);
  }

  /// A wrap goes from near the top to near 0. Any other fall would pass for one of nearly the whole range.
  static double gain_of(const EnergyCounter& counter, double before, double seconds) {
    if (counter.joules > before) return counter.joules - before;
    constexpr double most_watts = 5000;
    const double gain = counter.wraps_at.value_or(0) - before + counter.joules;
    if (!counter.wraps_at || gain < 0 || gain > std::min(*counter.wraps_at / 2, most_watts * (seconds + 0.1)))
      cannot_run("its energy counter ran backwards, by ", format_si(before - counter.joules, "J"));
    return gain;
  }

  /// Between ticks, leaving out the longest.
  [[nodiscard]] double usual_gap() const {
    const double all = last_.seconds - first_.seconds;
    return ticks_ < 3 ? all : (all - longest_gap_) / static_cast<double>(ticks_ - 2);
  }

  std::optional<Point> raw_;
  Point first_;
  Point last_;
  Point span_start_;
  std::int64_t ticks_ = 0;
  double standstill_ = 0;
  double longest_gap_ = 0;
  std::optional<double> peak_;
};

/// The median of clock rates, to the nearest MHz.
class ClockTally {
 public:
  void add(std::optional<double> hertz) {
    if (!hertz || !is_finite(*hertz) || *hertz <= 0) return;
    ++counts_[1e6 * std::round(*hertz / 1e6)];
    ++total_;
  }

  [[nodiscard]] std::optional<double> median() const {
    std::int64_t seen = 0;
    for (const auto& [hertz, count] : counts_) {
      seen += count;
      if (2 * seen >= total_) return hertz;
    }
    return std::nullopt;
  }

 private:
  std::map<double, std::int64_t> counts_;
  std::int64_t total_ = 0;
};

class PowerTrace {
 public:
  /// `now` is in seconds from any fixed moment, and grows.
  void add(double now, const SensorReading& reading) {
    if (const std::string fault = fault_of(reading); !fault.empty()) {
      add_failure(now, fault);
      return;
    }
    failures_ = 0;
    if (readings_++ == 0) first_ = now;
    last_ = now;
    counters_.resize(reading.counters.size());
    try {
      for (std::size_t i = 0; i < counters_.size(); ++i) counters_[i].add(now, reading.counters[i]);
    } catch (const Error& error) {
      trouble_ = error.what();
    }
    if (reading.watts) add_watts(now, *reading.watts);
    const auto known = [](std::optional<double> value) { return value && is_finite(*value); };
    if (known(reading.power_cap_watts)) cap_ = reading.power_cap_watts;
    if (known(reading.celsius)) celsius_ = std::max(celsius_, reading.celsius);
    clock_.add(reading.clock_hertz);
    memory_clock_.add(reading.memory_clock_hertz);
  }

  /// A sensor may miss a reading or two. If it stays away, the trace is void.
  void add_failure(double now, const std::string& why) {
    if (failures_++ == 0) failing_since_ = now;
    if (failures_ >= 3 && now - failing_since_ >= 0.2) trouble_ = why;
  }

  [[nodiscard]] bool is_void() const { return !trouble_.empty(); }
  [[nodiscard]] double seconds() const { return last_ - first_; }
  [[nodiscard]] bool spans(double window_seconds) const {
    return readings_ >= 3 && seconds() >= window_seconds;
  }

  /// All that does not depend on the work. Throws cannot_run with the reason if the readings are not sound.
  [[nodiscard]] Energy power() const {
    if (is_void()) cannot_run(trouble_);
    Energy energy;
    std::optional<double> counted_peak = 0;
    for (const CounterTrace& counter : counters_) {
      energy.watts += counter.watts();
      const std::optional<double> peak = counter.peak_watts();
      counted_peak = counted_peak && peak ? std::optional(*counted_peak + *peak) : std::nullopt;
    }
    if (counters_.empty() && watts_seconds_ > 0) energy.watts = watts_joules_ / watts_seconds_;
    if (!(energy.watts > 0)) cannot_run("it reads 0 W; check that it measures this machine");
    if (const std::optional<double> peak = peak_ ? peak_ : counted_peak)
      energy.peak_watts = std::max(*peak, energy.watts);
    energy.window_seconds = seconds();
    energy.power_cap_watts = cap_;
    energy.clock_hertz = clock_.median();
    energy.memory_clock_hertz = memory_clock_.median();
    energy.celsius = celsius_;
    return energy;
  }

 private:
  [[nodiscard]] std::string fault_of(const SensorReading& reading) const {
    if (reading.counters.empty() && !reading.watts) return "it gives neither watts nor a counter";
    if (readings_ > 0 && reading.counters.size() != counters_.size()) return "its number of counters changed";
    if (reading.watts && (!is_finite(*reading.watts) || *reading.watts < 0 || *reading.watts > 1e9))
      return concat("it reads ", *reading.watts, " W");
    for (const EnergyCounter& counter : reading.counters) {
      if (!is_finite(counter.joules)) return concat("its energy counter reads ", counter.joules, " J");
    }
    return {};
  }

  void add_watts(double now, double watts) {
    if (peak_) {
      watts_joules_ += (now - watts_at_) * (watts + watts_) / 2;
      watts_seconds_ += now - watts_at_;
    }
    peak_ = std::max(peak_.value_or(0), watts);
    watts_ = watts;
    watts_at_ = now;
  }

  std::string trouble_;
  std::int64_t failures_ = 0;  ///< In a row.
  double failing_since_ = 0;
  std::int64_t readings_ = 0;
  double first_ = 0;
  double last_ = 0;
  std::vector<CounterTrace> counters_;

  double watts_ = 0;
  double watts_at_ = 0;
  double watts_joules_ = 0;
  double watts_seconds_ = 0;
  std::optional<double> peak_;

  std::optional<double> cap_;
  std::optional<double> celsius_;
  ClockTally clock_;
  ClockTally memory_clock_;
};

}  // namespace flopwatch::detail
