#pragma once

// Which of two callables is the faster.

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/warnings.hpp"
#include "flopwatch/harness/race.hpp"

namespace flopwatch {

struct Comparison {
  Verdict verdict = Verdict::unsure;  ///< On the candidate.
  Ratio speedup{};                    ///< The baseline's time over the candidate's.
  Timing baseline{};                  ///< Samples with the same index are a pair.
  Timing candidate{};
  Warnings warnings{};
};

namespace detail {

inline void add_pairs_warning(Warnings& warnings, std::size_t rounds, double risk) {
  const std::size_t needed = pairs_for_interval(risk);
  if (rounds >= needed) return;
  add_warning(warnings, WarningCode::few_rounds,
              {"too few rounds for a verdict: ", rounds, " of the ", needed,
               " needed; raise max_seconds or min_rounds"});
}

[[gnu::noinline]] inline void add_removal_warning(Comparison& comparison, std::string_view side,
                                                  const Runner& runner, double seconds) {
  if (seconds > runner.sampler.floor_seconds(runner.calls)) return;
  add_warning(comparison.warnings, WarningCode::work_removed,
              {side, removal_advice(runner.sampler, runner.calls)});
}

inline Comparison compare_loops(Stopwatch& watch, Loop baseline, Loop candidate,
                                const CompareOptions& options) {
  in_context([] { return "compare"; }, [&] { validate_options(options); });
  std::array<Runner, 2> runners{{{watch, baseline, options.setup}, {watch, candidate, options.setup}}};
  Race race({runners.data(), runners.size()}, options, true);
  const StopReason stopped = race.run();
  for (const Runner& runner : runners) {
    if (runner.failure) std::rethrow_exception(runner.failure);
  }
  if (runners[0].seconds.empty())
    throw_error(ErrorKind::stopped, {"compare: stopped before the first round"});
  const Ratio speedup = race.speedup(runners[0], runners[1]);
  Comparison comparison{verdict_of(speedup, options.margin), speedup, timing_of(runners[0], stopped),
                        timing_of(runners[1], stopped)};
  watch.clocks().add_warning_to(comparison.warnings);
  add_pairs_warning(comparison.warnings, runners[0].seconds.size(), race.risk());
  add_slow_start_warning(comparison.warnings, race.left_out());
  add_removal_warning(comparison, "the baseline ", runners[0], comparison.baseline.median);
  add_removal_warning(comparison, "the candidate ", runners[1], comparison.candidate.median);
  return comparison;
}

template <class Baseline, class Candidate>
Comparison compare_with(Stopwatch& watch, Baseline& baseline, Candidate& candidate,
                        const CompareOptions& options) {
  auto&& first = addressable(baseline);
  auto&& second = addressable(candidate);
  return compare_loops(watch, Loop::of(first), Loop::of(second), options);
}

}  // namespace detail

/// Calls the two in turn on this thread, until the verdict on `candidate` is clear or time is up. An
/// exception from either passes through. Throws Error for bad options, and if the stop flag is raised before
/// the first round.
template <class Baseline, class Candidate>
[[nodiscard]] Comparison compare(Baseline&& baseline, Candidate&& candidate,
                                 const CompareOptions& options = {}) {
  detail::WallStopwatch watch;
  return detail::compare_with(watch, baseline, candidate, options);
}

/// As above, for bodies that enqueue work on `device`.
template <class Backend, class Baseline, class Candidate, class = typename Backend::Event>
[[nodiscard]] Comparison compare(Backend& device, Baseline&& baseline, Candidate&& candidate,
                                 const CompareOptions& options = {}) {
  detail::DeviceStopwatch<Backend> watch(device);
  device.synchronize();
  return detail::compare_with(watch, baseline, candidate, options);
}

}  // namespace flopwatch
