#pragma once

// Orders any number of callables by speed.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/harness/compare.hpp"
#include "flopwatch/harness/measure.hpp"

namespace flopwatch {

/// A named copy of a callable, with what one call of it does.
struct Candidate {
  template <class Body>
  Candidate(std::string its_name, Body body, Work its_work = {})
      : name(std::move(its_name)),
        work(std::move(its_work)),
        repeat([body = std::move(body)](std::int64_t calls) mutable {
          auto&& callable = detail::addressable(body);
          detail::Loop::of(callable).run(calls);
        }) {}

  std::string name;
  Work work;
  std::function<void(std::int64_t calls)> repeat;
  detail::SampleObserver* observer = nullptr;  ///< Only the library sets it.
};

namespace detail {

inline void validate_candidates(const std::vector<Candidate>& candidates) {
  if (candidates.empty()) bad_input("there are no candidates");
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    validate_work(candidates[i].work);
    for (std::size_t j = 0; j < i; ++j) {
      if (candidates[j].name == candidates[i].name)
        bad_input("two candidates are called ", in_quotes(candidates[i].name));
    }
  }
}

inline std::string message_of(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    return error.what();
  }
}

/// Higher is better.
inline double standing(const Result& result) {
  if (result.status != Status::ok) return -1;
  return result.versus ? result.versus->speedup.median / (1 + result.versus->speedup.median) : 1;
}

/// `result` is the runner's. Only the leader's has no `versus`, and it wins only if it `had_enough` rounds.
inline RankOutcome outcome_of(const Runner& runner, const Result& result, StopReason stopped,
                              bool had_enough) {
  if (result.status != Status::ok) return RankOutcome::threw;
  if (!result.versus && had_enough) return RankOutcome::won;
  const Verdict verdict = result.versus ? result.versus->verdict : Verdict::unsure;
  if (!runner.racing || verdict == Verdict::slower) return RankOutcome::slower;
  if (verdict == Verdict::same) return RankOutcome::tied;
  return stopped == StopReason::interrupted ? RankOutcome::interrupted : RankOutcome::out_of_time;
}

inline std::vector<Result> rank_with(Stopwatch& watch, std::vector<Candidate>& candidates,
                                     const CompareOptions& options) {
  in_context([] { return "rank"; },
             [&] {
               validate_options(options);
               validate_candidates(candidates);
             });
  std::vector<Runner> runners;
  runners.reserve(candidates.size());
  for (Candidate& candidate : candidates)
    runners.emplace_back(watch, Loop::of_repeater(candidate.repeat, candidate.observer), options.setup);
  Race race({runners.data(), runners.size()}, options, false);
  const StopReason stopped = race.run();
  const Runner* const leader = race.leader();
  if (leader != nullptr && leader->seconds.empty())
    throw Error(ErrorKind::stopped, "rank: stopped before the first round");

  const std::size_t rounds = leader != nullptr ? leader->seconds.size() : 0;
  std::size_t sound = 0;
  for (const Runner& runner : runners) sound += runner.failure ? 0U : 1U;
  const bool had_enough = sound == 1 || rounds >= pairs_for_interval(race.risk());

  std::vector<Result> results(runners.size());
  for (std::size_t i = 0; i < runners.size(); ++i) {
    Result& result = results[i];
    set_name(result, candidates[i].name);
    set_rates(result, candidates[i].work);
    if (runners[i].failure || leader == nullptr) {
      result.status = Status::failed;
      result.reason = message_of(runners[i].failure);
    } else {
      result.seconds = timing_of(runners[i], stopped);
      set_clock_rate(result, watch.clocks());
      // The placing says why a candidate has few samples, so it needs no warning of its own.
      judge_timing(result, runners[i].sampler, candidates[i].work, runners[i].racing && had_enough);
      if (&runners[i] != leader) {
        const Ratio speedup = race.speedup(*leader, runners[i]);
        result.versus = {candidates[static_cast<std::size_t>(leader - runners.data())].name,
                         verdict_of(speedup, options.margin), speedup};
      } else {
        if (!had_enough) add_pairs_warning(result.warnings, rounds, race.risk());
        add_slow_start_warning(result.warnings, race.left_out());
      }
    }
    result.placing = {outcome_of(runners[i], result, stopped, had_enough),
                      static_cast<std::int64_t>(runners[i].seconds.size())};
    // An insertion sort, which is stable and quick to compile.
    for (std::size_t j = i; j > 0 && standing(results[j]) > standing(results[j - 1]); --j)
      std::swap(results[j], results[j - 1]);
  }
  return results;
}

}  // namespace detail

/// Calls the candidates in turn, and gives their results, fastest first. Each but the first has its `versus`
/// against that one, and all those intervals hold together at 95%. One that throws a std::exception fails
/// alone, and comes last.
[[nodiscard]] inline std::vector<Result> rank(std::vector<Candidate> candidates,
                                              const CompareOptions& options = {}) {
  detail::WallStopwatch watch;
  return detail::rank_with(watch, candidates, options);
}

/// As above, for bodies that enqueue work on `device`.
template <class Backend, class = typename Backend::Event>
[[nodiscard]] std::vector<Result> rank(Backend& device, std::vector<Candidate> candidates,
                                       const CompareOptions& options = {}) {
  detail::DeviceStopwatch<Backend> watch(device);
  device.synchronize();
  std::vector<Result> results = detail::rank_with(watch, candidates, options);
  for (Result& result : results) detail::set_device(result, device.info());
  return results;
}

}  // namespace flopwatch
