#pragma once

// Notices a kernel that is quicker on values that it has met before, at whatever place. It may keep results,
// or the processor may have learnt its branches. Either way, a program would not see that speed.

#include <functional>

#include "flopwatch/tune/timed_inputs.hpp"

namespace flopwatch::detail {

/// Whether a call after its inputs were written anew is slower than cold caches and sleeping threads explain.
inline bool is_far_slower(double seconds, double usual_seconds, const OpBuffers& buffers) {
  const DeviceInfo info = buffers.device().info();
  const double waking = is_queued(info) || info.threads > 1 ? 1e-3 : 3e-6;
  return seconds > (2 * usual_seconds) + waking + (static_cast<double>(buffers.op().bytes()) / 4e9);
}

/// Times first calls on new data against calls on data that the calls before have met, with the same done to
/// the caches before each. `usual_seconds` is what a timed call took. `time_call` makes one call, and checks
/// it.
inline bool gains_from_old_inputs(TimedInputs& inputs, double usual_seconds,
                                  const std::function<void()>& call,
                                  const std::function<double()>& time_call) {
  const auto is_slower = [](double one, double other) { return one > (1.15 * other) + 100e-9; };
  // A check evicts the output and lets threads fall asleep, so calls come between it and either side.
  const auto warm_up = [&] {
    for (Index i = 0; i < inputs.windows() - 2 && static_cast<double>(i) * usual_seconds < 0.002; ++i) call();
  };
  inputs.renew();
  if (!is_slower(time_call(), usual_seconds)) return false;
  // Of pairs that differ by chance, hardly any would be 8 ahead before they are 2 behind.
  for (int lead = 0, pairs = 0; lead > -2 && pairs < 16; ++pairs) {
    warm_up();
    inputs.renew();
    const double fresh = time_call();
    if (!is_slower(fresh, usual_seconds)) return false;
    warm_up();
    inputs.repeat_renewal();
    // A kernel that forgets at each pause is as slow on old data, but is then far slower than a pause
    // explains.
    const bool gains = is_slower(fresh, time_call()) || is_far_slower(fresh, usual_seconds, inputs.buffers());
    lead += gains ? 1 : -2;
    if (lead == 8) return true;
  }
  return false;
}

}  // namespace flopwatch::detail
