#pragma once

// The processor time that this process has used. This file is C++17.

#include <ctime>
#include <optional>

namespace flopwatch::detail {

/// Of all its threads. Absent on Windows, whose `clock` gives the wall time.
inline std::optional<double> process_cpu_seconds() {
#if defined(_WIN32)
  return std::nullopt;
#else
  const std::clock_t ticks = std::clock();
  if (ticks == static_cast<std::clock_t>(-1)) return std::nullopt;
  return static_cast<double>(ticks) / CLOCKS_PER_SEC;
#endif
}

/// Counts the processor time from when it is made.
class CpuTimer {
 public:
  /// The time so far, over `calls`.
  [[nodiscard]] std::optional<double> seconds_each(double calls) const {
    const std::optional<double> now = process_cpu_seconds();
    if (!start_ || !now || calls <= 0) return std::nullopt;
    return (*now - *start_) / calls;
  }

 private:
  std::optional<double> start_ = process_cpu_seconds();
};

}  // namespace flopwatch::detail
