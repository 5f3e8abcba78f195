#pragma once

// What can slow all of a device's samples alike, so that no interval shows it: a slow clock, and waiting for
// the host.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/warnings.hpp"
#include "flopwatch/harness/statistics.hpp"

namespace flopwatch {

struct ClockReading {
  double hertz = 0;
  double top_hertz = 0;  ///< The highest that the device is rated for.
};

namespace detail {

class ClockLog {
 public:
  /// A reading can take a millisecond, so they are spaced out.
  [[nodiscard]] bool is_due(double now) const { return hertz_.empty() || now - last_ >= 0.02; }

  void add(double now, const std::optional<ClockReading>& reading) {
    if (!reading) return;
    add_sample(hertz_, reading->hertz);
    top_hertz_ = reading->top_hertz;
    last_ = now;
  }

  /// `unheld`: the device was free to start before the host had enqueued all of the sample.
  void count_sample(bool unheld) { unheld_lead_ += unheld ? 1 : -1; }

  /// Forgets the warm-up.
  void clear() {
    hertz_.clear();
    unheld_lead_ = 0;
  }

  [[nodiscard]] std::optional<double> median_hertz() const {
    return hertz_.empty() ? std::nullopt : std::optional(median(hertz_));
  }

  void add_warning_to(Warnings& warnings) const {
    if (unheld_lead_ > 0) {
      add_warning(
          warnings, WarningCode::host_bound,
          {"the device time includes waiting for the host, since the body waits for the device or takes "
           "over 5 ms to enqueue"});
    }
    if (hertz_.empty()) return;
    const double usual = median(hertz_);
    const double first = hertz_.size() < 3 ? usual : median_of_third(hertz_, 0);
    const double last = hertz_.size() < 3 ? usual : median_of_third(hertz_, 2);
    if (last < 0.95 * first) {
      add_warning(warnings, WarningCode::clock_dropped,
                  {"the device's clock dropped from ", format_si(first, "Hz"), " to ", format_si(last, "Hz"),
                   " while it was timed; suspect its power limit or heat"});
    } else if (usual < 0.85 * top_hertz_) {
      add_warning(warnings, WarningCode::low_clock,
                  {"the device ran at ", format_percent(usual / top_hertz_), " of its top clock, ",
                   format_si(usual, "Hz"), "; suspect its power limit, heat or a locked clock"});
    }
  }

 private:
  std::vector<double> hertz_;
  double top_hertz_ = 0;
  double last_ = 0;
  std::int64_t unheld_lead_ = 0;
};

}  // namespace detail
}  // namespace flopwatch
