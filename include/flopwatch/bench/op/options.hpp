#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/harness/options.hpp"
#include "flopwatch/tune/cache_mode.hpp"

namespace flopwatch {

/// What a kernel of your own is compared with.
enum class Baseline : std::uint8_t {
  vendor,   ///< The fastest of the backend's library. For an op that counts no FLOPs, any if the library has
            ///< none.
  fastest,  ///< The fastest that the backend has, flopwatch's own included.
  none,
};

struct BenchmarkOptions {
  MeasureOptions measure{};
  std::uint64_t seed = 1;
  Cache cache = Cache::hot;
  bool roofline = true;  ///< The first result on a device then takes about a second longer.
  /// Only the backend's kernel of this name is tried, or else those whose names contain it.
  std::string kernel{};
  Baseline baseline = Baseline::vendor;
  /// Against the baseline, and among the candidates of `tune`. The stop flag is `measure`'s.
  CompareOptions compare{};
  EnergyOptions energy{};
  /// Counts a CPU's events, or captures one call on a GPU to list its kernels. See docs/counters.md.
  bool counters = true;
  AutotuneCache autotune_cache{};  ///< Where the choices of kernels are remembered. By default they are not.
  /// For timing the backend's kernels against each other. Unset: half of `measure.max_seconds`.
  std::optional<double> search_seconds{};
};

}  // namespace flopwatch
