#pragma once

// Notices another program on our CPUs. It can slow every sample alike, which no interval shows.

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/text.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/system/all.hpp"

namespace flopwatch::detail {

class ContentionWatch {
 public:
  explicit ContentionWatch(std::string root = {})
      : root_(std::move(root)), waited_(cpu_wait_seconds(root_)) {}

  /// Threads that meet at barriers all wait for the one that has no CPU, so the waits are not averaged.
  void add_warning(Warnings& warnings) const {
    const double wall = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    const std::optional<double> now = cpu_wait_seconds(root_);
    if (!waited_ || !now) return;
    const double waited = *now - *waited_;
    if (waited < 0.02 || waited < 0.1 * wall) return;
    warnings.add(WarningCode::busy_machine,
                 concat("threads waited ", format_seconds(waited), " for a CPU in ", format_seconds(wall),
                        " of timing, so this may understate the device many times over; end other "
                        "programs, or use fewer threads"));
  }

 private:
  std::string root_;
  std::optional<double> waited_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace flopwatch::detail
