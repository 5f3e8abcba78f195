#pragma once

// Notices another program on our CPUs. It can slow every sample alike, which no interval shows.

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "flopwatch/core/text.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/system/all.hpp"
#include "flopwatch/system/scheduler.hpp"

namespace flopwatch::detail {

class ContentionWatch {
 public:
  explicit ContentionWatch(std::string root = {})
      : root_(std::move(root)), waited_(cpu_wait_seconds(root_)) {}

  /// Returns how long the threads have waited for a CPU so far. Threads that meet at barriers all wait for
  /// the one that has none, so the waits are not averaged.
  [[nodiscard]] double waited_seconds() const {
    const std::optional<double> now = cpu_wait_seconds(root_);
    return waited_ && now ? *now - *waited_ : 0;
  }

  [[nodiscard]] bool is_busy() const { return waited_seconds() >= std::max(0.02, 0.1 * wall_seconds()); }

  void add_warning(Warnings& warnings) const {
    if (!is_busy()) return;
    warnings.add(WarningCode::busy_machine,
                 concat("threads waited ", format_seconds(waited_seconds()), " for a CPU in ",
                        format_seconds(wall_seconds()),
                        " of timing, so this may understate the device many times over; end other "
                        "programs, or use fewer threads"));
  }

 private:
  [[nodiscard]] double wall_seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  std::string root_;
  std::optional<double> waited_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace flopwatch::detail
