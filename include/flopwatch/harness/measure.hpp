#pragma once

// Times a callable, on the host or on a backend.

#include <algorithm>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/harness/loop.hpp"
#include "flopwatch/harness/options.hpp"
#include "flopwatch/harness/roof_share.hpp"
#include "flopwatch/harness/sampler.hpp"
#include "flopwatch/harness/sampling.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/system/cpu_time.hpp"
#include "flopwatch/system/float_flags.hpp"

namespace flopwatch {

namespace detail {

/// A call this short has not left its core. The limits are several times those of any core, matrix units
/// included.
inline bool is_beyond_a_core(const Work& work, double seconds) {
  return seconds < 100e-9 &&
         (work.flops.value_or(0) > 3e13 * seconds || work.bytes.value_or(0) > 3e12 * seconds);
}

/// Fills in the rates and the warnings that follow from the result's timing. Without `of_noise`, it leaves
/// out those on how its samples vary.
inline void judge_timing(Result& result, const Sampler& sampler, const Work& work, bool of_noise = true) {
  const std::int64_t calls = result.seconds.calls_per_sample;
  if (result.seconds.median <= sampler.floor_seconds(calls)) {
    add_warning(result.warnings, WarningCode::work_removed, {"the body ", removal_advice(sampler, calls)});
  } else if (is_beyond_a_core(work, result.seconds.median)) {
    add_warning(result.warnings, WarningCode::lazy_body,
                {"the body is too quick to have done its work; if it gives a lazy expression, as Eigen's "
                 "are, assign that or call eval()"});
  } else {
    set_rates(result, work);
    if (of_noise) add_timing_warnings(result.warnings, result.seconds);
  }
}

inline void add_float_warnings(Result& result, FloatTrouble trouble) {
  result.flush_to_zero = FloatFlags::flushes_to_zero();
  if (trouble.subnormals) {
    add_warning(result.warnings, WarningCode::subnormals,
                {"the arithmetic met subnormal numbers, which can be many times slower; scale the "
                 "data, or restore it in a set-up if it decays from call to call"});
  }
  if (trouble.overflow) {
    add_warning(result.warnings, WarningCode::overflow,
                {"the arithmetic overflowed, so later calls may have run on infinities; scale the "
                 "data, or restore it in a set-up if it grows from call to call"});
  }
}

inline void set_clock_rate(Result& result, const ClockLog& clocks) {
  result.clock_hertz = clocks.median_hertz();
  clocks.add_warning_to(result.warnings);
}

inline void add_energy_of_calls(Result& result, const Sampler& sampler, const MeasureOptions& options) {
  // A GPU idles at each wait, so the waits are rare. A set-up may take far longer than the body.
  const double fitting = std::min(0.02 / std::max(result.seconds.median, 1e-9), 1e6);
  const std::int64_t calls = sampler.has_setup() ? 1 : 1 + static_cast<std::int64_t>(fitting);
  const FloatFlags flags;
  add_energy(
      result, options.sensor,
      [&] {
        sampler.keep_busy(calls);
        return calls;
      },
      options.stop);
}

inline void time_into(Result& result, const Sampler& sampler, const Work& work,
                      const MeasureOptions& options) {
  if (!options.once) options.sensor.idle_watts(options.stop);
  const Schedule schedule = warm_up(sampler, options);
  sampler.watch().clocks().clear();
  const CpuTimer cpu;
  Sampling sampling(sampler, options);
  result.seconds = sampling.run(schedule);
  if (result.seconds.samples.empty()) return;
  // Reading this clock between a set-up and its call would disturb the call.
  if (!sampler.has_setup() && !options.once) {
    const std::size_t taken = result.seconds.samples.size() + sampling.left_out() - (schedule.sample ? 1 : 0);
    result.cpu_seconds =
        cpu.seconds_each(static_cast<double>(taken) * static_cast<double>(schedule.calls_per_sample));
  }
  set_clock_rate(result, sampler.watch().clocks());
  if (sampler.watch().is_queued() && !options.once && !stop_requested(options))
    result.end_to_end_seconds = end_to_end_seconds(sampler, options);
  judge_timing(result, sampler, work);
  add_slow_start_warning(result.warnings, sampling.left_out());
  add_float_warnings(result, sampler.float_trouble());
  if (options.roofs) set_roofline(result, demand_of(result), *options.roofs);
  if (!options.once) add_energy_of_calls(result, sampler, options);
}

/// All of `measure` that does not depend on the body's type or on the clock.
inline Result measure_loop(Stopwatch& watch, std::string_view name, const Work& work, Loop body,
                           const MeasureOptions& options) {
  const auto context = [&] { return concat("measure ", in_quotes(name)); };
  in_context(context, [&] {
    validate_work(work);
    validate_options(options);
  });
  Result result;
  set_name(result, name);
  set_rates(result, work);
  try {
    if (!stop_requested(options)) time_into(result, Sampler(watch, body, options.setup), work, options);
  } catch (const std::exception& error) {
    result.status = Status::failed;
    result.reason = error.what();
    return result;
  }
  if (result.seconds.samples.empty())
    throw_error(ErrorKind::stopped, {context(), ": stopped before the first sample"});
  return result;
}

template <class Body>
Result measure_with(Stopwatch& watch, std::string_view name, const Work& work, Body& body,
                    const MeasureOptions& options) {
  auto&& callable = addressable(body);
  return measure_loop(watch, name, work, Loop::of(callable), options);
}

template <class Info>
void set_device(Result& result, const Info& info) {
  result.backend = info.backend;
  result.device = info.device;
  result.threads = info.threads;
  result.threading = info.threading;
  result.clock = info.clock;
  result.libraries = info.libraries;
}

}  // namespace detail

/// Calls `body` many times on this thread, and gives the wall time of one call. What the body returns is
/// kept from the optimizer. A std::exception from the body or the set-up gives a failed result. Throws
/// Error for bad work or options, and if the stop flag is raised before the first sample.
template <class Body>
[[nodiscard]] Result measure(std::string_view name, const Work& work, Body&& body,
                             const MeasureOptions& options = {}) {
  detail::WallStopwatch watch;
  return detail::measure_with(watch, name, work, body, options);
}

template <class Body>
[[nodiscard]] Result measure(std::string_view name, Body&& body, const MeasureOptions& options = {}) {
  return flopwatch::measure(name, Work{}, body, options);
}

/// As above, for a body that enqueues work on `device`. The time is that between events on its queue.
template <class Backend, class Body, class = typename Backend::Event>
[[nodiscard]] Result measure(Backend& device, std::string_view name, const Work& work, Body&& body,
                             const MeasureOptions& options = {}) {
  detail::DeviceStopwatch<Backend> watch(device);
  device.synchronize();
  Result result = detail::measure_with(watch, name, work, body, options);
  detail::set_device(result, device.info());
  if (watch.is_queued() && result.energy && result.energy->source == "rapl")
    detail::add_warning(result.warnings, WarningCode::wrong_sensor,
                        {"the energy is the CPU's; use find_sensor(device) for the device's"});
  return result;
}

template <class Backend, class Body, class = typename Backend::Event>
[[nodiscard]] Result measure(Backend& device, std::string_view name, Body&& body,
                             const MeasureOptions& options = {}) {
  return flopwatch::measure(device, name, Work{}, body, options);
}

}  // namespace flopwatch
