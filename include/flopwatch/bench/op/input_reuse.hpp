#pragma once

// Notices a kernel that is quicker on values that it has met before, at whatever place. It may keep results,
// or the processor may have learnt its branches. Either way, a program would not see that speed.

#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/tune/rotation.hpp"

namespace flopwatch::detail {

/// Times first calls on new data, and calls on data that the calls before have met, with the same done to the
/// caches before each. `usual_seconds` is what a timed call took.
inline bool gains_from_old_inputs(RotatingKernel& kernel, double usual_seconds) {
  TimedInputs& inputs = kernel.inputs();
  DeviceStopwatch watch(inputs.buffers().device());
  const auto time_call = [&] {
    watch.start();
    kernel();
    return watch.stop();
  };
  const auto is_slower = [](double seconds, double than) { return seconds > (1.15 * than) + 100e-9; };
  // Of pairs that differ by chance, hardly any would be 8 ahead before they are 2 behind.
  for (int lead = 0, pairs = 0; lead > -2 && pairs < 16; ++pairs) {
    inputs.renew();
    const double fresh = time_call();
    if (!is_slower(fresh, usual_seconds)) return false;
    for (Index call = 0; call < inputs.windows() - 2 && static_cast<double>(call) * usual_seconds < 0.002;
         ++call)
      kernel();
    inputs.repeat_renewal();
    lead += is_slower(fresh, time_call()) ? 1 : -2;
    if (lead == 8) return true;
  }
  return false;
}

}  // namespace flopwatch::detail
