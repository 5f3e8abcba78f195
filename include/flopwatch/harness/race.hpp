#pragma once

// Times several bodies in turn, a sample of each in every round, so that all meet the same disturbances.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <utility>
#include <vector>

#include "flopwatch/core/split_mix.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/harness/paired.hpp"
#include "flopwatch/harness/sampling.hpp"

namespace flopwatch::detail {

struct Runner {
  Runner(Stopwatch& watch, Loop body, const std::function<void()>& setup) : sampler(watch, body, setup) {}

  Sampler sampler;
  std::int64_t calls = 1;
  std::vector<double> seconds;  ///< Per call, for each round until it left the race.
  bool racing = true;
  std::size_t turn = 0;        ///< Over all runners, a permutation: the order of a round.
  std::exception_ptr failure;  ///< The std::exception that it threw.
};

/// As std::span, which C++17 lacks.
struct Runners {
  Runner* first;
  std::size_t count;

  [[nodiscard]] Runner* begin() const { return first; }
  [[nodiscard]] Runner* end() const { return first + count; }
};

class Race final : public TimedWork {
 public:
  /// The runners and the options must outlive it. With `all_or_none`, one failure ends the race.
  Race(Runners runners, const CompareOptions& options, bool all_or_none)
      : runners_(runners), options_(options), all_or_none_(all_or_none), random_(options.seed) {
    for (std::size_t i = 0; i < runners_.count; ++i) runners_.first[i].turn = i;
  }

  StopReason run() {
    const double began = now();
    warm_up_all();
    runners_.first->sampler.watch().clocks().clear();
    start_ = now();
    start_end_ = began + std::min(usual_slow_start_seconds, options_.max_seconds / 2);
    StoppingRule rule;
    rule.min_samples = options_.min_rounds;
    rule.max_samples = std::max(most_rounds, options_.min_rounds);
    rule.earliest = start_ + std::min(options_.min_seconds, options_.max_seconds / 2);
    rule.deadline = std::max(began + options_.max_seconds, start_ + (options_.max_seconds / 2));
    return drive(*this, rule);
  }

  bool take_sample() override {
    run_round();
    ++rounds_;
    if (is_exhausted()) return true;
    if (may_start_slowly_ && now() >= start_end_) leave_out_slow_start();
    drop_hopeless();
    return true;
  }

  [[nodiscard]] std::int64_t samples() const override { return rounds_; }
  [[nodiscard]] double now() const override { return runners_.first->sampler.now(); }
  [[nodiscard]] bool is_stopped() const override { return is_raised(options_.stop); }
  [[nodiscard]] bool is_exhausted() const override { return racing() < (all_or_none_ ? runners_.count : 1); }

  bool is_conclusive() override {
    if (rounds_ < next_look_) return false;
    next_look_ = rounds_ + 1 + (rounds_ / 8);  // Keeps the cost of looking in proportion.
    return look();
  }

  /// Returns how many rounds were left out as a slow start.
  [[nodiscard]] std::size_t left_out() const { return left_out_; }

  [[nodiscard]] double risk() const { return risk_among(runners_.count); }

  [[nodiscard]] Ratio speedup(const Runner& baseline, const Runner& candidate) const {
    return paired_speedup(baseline.seconds, candidate.seconds, risk());
  }

  /// The fastest so far; null if all have failed.
  [[nodiscard]] const Runner* leader() const {
    const Runner* best = nullptr;
    for (const Runner& runner : runners_) {
      if (runner.failure) continue;
      // One that has left the race leads only if all who outlasted it have failed.
      const bool replaces =
          best == nullptr ||
          (runner.racing != best->racing ? runner.racing : speedup(*best, runner).median > 1);
      if (replaces) best = &runner;
    }
    return best;
  }

 private:
  static constexpr std::int64_t most_rounds = 100'000;

  [[nodiscard]] std::size_t racing() const {
    std::size_t count = 0;
    for (const Runner& runner : runners_) count += runner.racing ? 1 : 0;
    return count;
  }

  static void fail(Runner& runner) {
    runner.failure = std::current_exception();
    runner.racing = false;
  }

  void warm_up_all() {
    MeasureOptions each;
    each.max_seconds = options_.max_seconds / static_cast<double>(runners_.count);
    each.stop = options_.stop;
    std::int64_t most = 1;
    for (Runner& runner : runners_) {
      if (is_stopped()) break;
      try {
        const Schedule schedule = warm_up(runner.sampler, each);
        runner.calls = schedule.calls_per_sample;
        primes_ = primes_ && schedule.wall_seconds < 0.01;
        most = std::max(most, runner.calls);
        may_start_slowly_ = may_start_slowly_ || runner.sampler.may_start_slowly();
      } catch (const std::exception&) {
        fail(runner);
      }
    }
    // What a sample costs beyond its calls must weigh the same on bodies that may turn out equal.
    for (Runner& runner : runners_) {
      if (2 * runner.calls >= most && !runner.sampler.is_one_call_only()) runner.calls = most;
    }
  }

  void run_round() {
    for (std::size_t left = runners_.count; left > 0; --left) {
      std::swap(runners_.first[left - 1].turn, runners_.first[split_mix(random_) % left].turn);
      Runner& runner = runners_.first[runners_.first[left - 1].turn];
      if (!runner.racing) continue;
      try {
        // An untimed call brings back the caches and predictors that the runner before it has taken.
        if (primes_) static_cast<void>(runner.sampler.take(1));
        add_sample(runner.seconds, runner.sampler.take(runner.calls).seconds);
      } catch (const std::exception&) {
        fail(runner);
      }
    }
  }

  /// The rounds stay paired, so the longest slow start of any runner is left out for all.
  void leave_out_slow_start() {
    may_start_slowly_ = false;
    std::size_t length = 0;
    for (const Runner& runner : runners_) length = std::max(length, slow_start_length(runner.seconds));
    for (const Runner& runner : runners_) {
      if (!runner.failure && runner.seconds.size() <= length) return;
    }
    for (Runner& runner : runners_) {
      if (!runner.failure) drop_first(runner.seconds, length);
    }
    left_out_ = length;
    rounds_ -= static_cast<std::int64_t>(length);
    next_look_ = 0;
  }

  /// Where the rounds that an interval needs do not fit into the time, those that have lost each round by far
  /// leave without one.
  void drop_hopeless() {
    const auto rounds = static_cast<double>(rounds_);
    const auto needed = static_cast<double>(pairs_for_interval(risk()));
    if (rounds_ < 2 || rounds >= needed || (now() - start_) * needed <= options_.max_seconds * rounds) return;
    const Runner& best = *leader();
    for (Runner& runner : runners_) {
      bool hopeless = runner.racing && racing() > 2;
      for (std::size_t i = 0; hopeless && i < runner.seconds.size(); ++i)
        hopeless = runner.seconds[i] > (1 + (1 / rounds)) * best.seconds[i];
      if (hopeless) runner.racing = false;
    }
  }

  /// Takes out those that are clearly behind, and says whether all is decided.
  bool look() {
    const Runner& best = *leader();
    bool all_decided = true;
    for (Runner& runner : runners_) {
      if (!runner.racing || &runner == &best) continue;
      const Ratio ratio = speedup(best, runner);
      const bool may_be_slow_start = may_start_slowly_ && ratio.median * least_slow_start < 1;
      const bool decided = !may_be_slow_start && is_decided(ratio, options_.margin, options_.precision);
      all_decided = all_decided && decided;
      if (decided && verdict_of(ratio, options_.margin) == Verdict::slower && racing() > 2)
        runner.racing = false;
    }
    return all_decided;
  }

  Runners runners_;
  const CompareOptions& options_;
  bool all_or_none_;
  bool primes_ = true;  ///< All runners or none, since it would favour those that it is done for.
  std::uint64_t random_;
  std::int64_t rounds_ = 0;
  std::int64_t next_look_ = 0;
  double start_ = 0;      ///< Of the first round.
  double start_end_ = 0;  ///< Until when a slow start is looked for.
  bool may_start_slowly_ = false;
  std::size_t left_out_ = 0;
};

[[gnu::noinline]] inline Timing timing_of(const Runner& runner, StopReason stopped) {
  Timing timing = summarize(runner.seconds);
  timing.stopped = stopped;
  timing.calls_per_sample = runner.calls;
  return timing;
}

}  // namespace flopwatch::detail
