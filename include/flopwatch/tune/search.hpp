#pragma once

// What the search for an op's kernel is told.

#include <atomic>
#include <functional>

#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/tune/cache_mode.hpp"

namespace flopwatch::detail {

struct Search {
  /// A sample small enough that a model's hundred kernels are checked in seconds.
  CheckOptions check{.budget = Index{1} << 24, .in_place = true, .repeats = 1, .thorough = false};
  double seconds = 0.05;  ///< For timing the candidates of one op. Each is called at least once.
  const std::atomic<bool>* stop = nullptr;
  Cache cache = Cache::hot;
  std::function<void(Kernels&)> narrow{};  ///< Takes out the candidates that are not wanted.
  /// How much a model reads before it comes back to an op's weights. They need to be no colder than that.
  Index most_cold_bytes = largest_index;
  /// What the model leaves free. A kernel whose workspace exceeds the leanest one's scratch memory by more is
  /// not tried.
  Index spare_bytes = largest_index;
  AutotuneCache choices{};

  void throw_if_stopped() const {
    if (is_raised(stop)) throw Error(ErrorKind::stopped, "stopped while preparing");
  }
};

}  // namespace flopwatch::detail
