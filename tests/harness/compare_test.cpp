#include "flopwatch/harness/compare.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/simulation.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::comparing {

using Cost = std::function<double()>;

Comparison race(FakeStopwatch& watch, const Cost& baseline, const Cost& candidate,
                const CompareOptions& options = {}) {
  auto first = [&] { watch.seconds += baseline(); };
  auto second = [&] { watch.seconds += candidate(); };
  return detail::compare_with(watch, first, second, options);
}

Comparison steady(double baseline, double candidate, const CompareOptions& options = {}) {
  FakeStopwatch watch;
  return race(watch, [=] { return baseline; }, [=] { return candidate; }, options);
}

TEST_CASE("the verdict is on the candidate, and the speedup is old time over new") {
  const Comparison faster = steady(3e-5, 1e-5);
  CHECK(faster.verdict == Verdict::faster);
  CHECK(faster.speedup.median == Approx(3));
  CHECK(faster.baseline.median == Approx(3e-5));
  CHECK(faster.baseline.samples.size() == faster.candidate.samples.size());
  CHECK(faster.candidate.stopped == StopReason::precise);
  CHECK(steady(1e-3, 1.01e-3).verdict == Verdict::slower);
  std::ostringstream line;
  line << steady(2e-3, 4e-3);
  CHECK_THAT(line.str(), StartsWith("slower, 0.500x [0.500, 0.500]: from 2.00 ms to 4.00 ms ("));
}

TEST_CASE("same wins over a difference that is certain but within the margin") {
  const Comparison comparison = steady(1e-3, 1.003e-3);
  CHECK(comparison.speedup.high.value() < 1);
  CHECK(comparison.verdict == Verdict::same);
  CHECK(steady(1e-3, 1.003e-3, {.margin = 0.001}).verdict == Verdict::slower);
  CHECK(steady(1e-3, 1.04e-3, {.margin = 0.05}).verdict == Verdict::same);
}

TEST_CASE("unsure means that time ran out") {
  FakeStopwatch watch;
  Noise noise({.spread = 0.5}, 1);
  const Cost noisy = [&] { return 0.01 * noise.next(); };
  const Comparison comparison = race(watch, noisy, noisy);
  CHECK(comparison.verdict == Verdict::unsure);
  CHECK(comparison.baseline.stopped == StopReason::time_limit);
  CHECK_THAT(watch.seconds, WithinAbs(2, 0.1));

  const Comparison brief = steady(60, 120);
  CHECK(brief.verdict == Verdict::unsure);
  CHECK_FALSE(brief.speedup.low);
  CHECK_THAT(brief.warnings.at(0), StartsWith("too few rounds for a verdict: 1 of the 8"));
  CHECK(steady(60, 120, {.min_rounds = 8}).verdict == Verdict::slower);
}

TEST_CASE("the interval seldom misses, although it is looked at after every pair") {
  const double risk = 0.05;
  std::vector<std::optional<std::size_t>> left_out(1000);
  for (std::size_t count = 0; count < left_out.size(); ++count)
    left_out[count] = detail::values_left_out(count, risk);
  int misses = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    std::uint64_t state = seed;
    std::size_t below = 0;
    bool missed = false;
    for (std::size_t count = 1; count < left_out.size(); ++count) {
      below += detail::split_mix(state) % 2;
      missed = missed || (left_out[count] && std::min(below, count - below) <= *left_out[count]);
    }
    misses += missed ? 1 : 0;
  }
  CHECK(misses <= 100);
  CHECK(misses >= 30);  // Nor is it needlessly wide.
  CHECK(detail::pairs_for_interval(risk) == 8);
}

TEST_CASE(
    "equal code shows no difference under drift, correlation or a cost of going first, and 1% is found") {
  const int kind = GENERATE(0, 1, 2);
  CAPTURE(kind);
  int alarms = 0;
  int found = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    for (const double factor : {1.0, 1.01}) {
      FakeStopwatch watch;
      Noise noise({.spread = 0.01, .correlation = kind == 1 ? 0.95 : 0, .outliers = 0.02}, seed);
      const Cost cost = [&] {
        const bool goes_first = ++watch.calls / 2 % 2 == 0;
        return 2e-4 * noise.next() * (kind == 0 ? 1 + (1.5 * watch.seconds) : 1) *
               (kind == 2 && goes_first ? 1.01 : 1);
      };
      const Verdict verdict = race(watch, cost, [&] { return factor * cost(); }, {.seed = seed}).verdict;
      alarms += factor == 1 && (verdict == Verdict::faster || verdict == Verdict::slower) ? 1 : 0;
      found += factor > 1 && verdict == Verdict::slower ? 1 : 0;
    }
  }
  CHECK(alarms <= 3);
  CHECK(found >= 95);
}

TEST_CASE("what one side leaves in the caches is not charged to the other") {
  FakeStopwatch watch;
  int last = 0;
  const auto cost = [&](int side, double refill) {
    return Cost([&, side, refill] { return 1e-4 + (std::exchange(last, side) == side ? 0 : refill); });
  };
  CHECK(race(watch, cost(1, 0), cost(2, 1e-4)).speedup.low.value() == Approx(1));
}

TEST_CASE("equal bodies of about 10 ms both get the untimed call, or neither does") {
  int alarms = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    FakeStopwatch watch;
    Noise noise({.spread = 0.02}, seed);
    int last = 0;
    const auto cost = [&](int side) {
      return Cost(
          [&, side] { return 0.0099 * noise.next() * (std::exchange(last, side) == side ? 1 : 1.05); });
    };
    const Verdict verdict = race(watch, cost(1), cost(2), {.seed = seed}).verdict;
    alarms += verdict == Verdict::faster || verdict == Verdict::slower ? 1 : 0;
  }
  CHECK(alarms <= 3);
}

TEST_CASE("compare passes exceptions on, heeds the stop flag and refuses bad options") {
  FakeStopwatch watch;
  const Cost plain = [] { return 1e-3; };
  const std::int64_t fatal_call = GENERATE(1, 80);
  const Cost throws = [&] { return ++watch.calls == fatal_call ? throw std::out_of_range("index") : 1e-3; };
  CHECK_THROWS_AS(race(watch, plain, throws, {.min_seconds = 1}), std::out_of_range);

  std::atomic<bool> stop{false};
  const double began = watch.seconds;
  const Cost stops = [&] {
    stop = watch.seconds > began + 0.3;
    return 1e-3;
  };
  CHECK(race(watch, plain, stops, {.stop = &stop, .min_seconds = 1}).baseline.stopped ==
        StopReason::interrupted);
  refusal([&] { race(watch, plain, plain, {.stop = &stop}); }, ErrorKind::stopped);
  CHECK_THAT(refusal([] { steady(1, 1, {.margin = 5}); }), StartsWith("compare: margin is 5"));
  CHECK_THAT(refusal([] { steady(1, 1, {.max_seconds = 0}); }), ContainsSubstring("max_seconds"));
}

TEST_CASE("a side's slow start is no verdict on it") {
  FakeStopwatch watch;
  const Cost plain = [] { return 1e-3; };
  const Cost starting = [&] { return watch.seconds < 0.6 ? 1.3e-3 : 1e-3; };
  const Comparison comparison =
      GENERATE(false, true) ? race(watch, plain, starting) : race(watch, starting, plain);
  CHECK(comparison.verdict == Verdict::same);
  CHECK(comparison.warnings.has(WarningCode::slow_start));
}

TEST_CASE("a ranking that is short of time drops the hopeless early, and has no winner without its rounds") {
  const auto ranked = [](FakeStopwatch& watch, const CompareOptions& options) {
    std::vector<Candidate> candidates;
    candidates.reserve(24);
    for (int i = 0; i < 24; ++i)
      candidates.emplace_back(std::to_string(i), [&watch, i] { watch.seconds += 0.02 * (1 + (0.3 * i)); });
    return detail::rank_with(watch, candidates, options);
  };
  FakeStopwatch watch;
  const std::vector<Result> whole = ranked(watch, {.min_rounds = 17});
  CHECK(whole.at(0).placing.value().outcome == RankOutcome::won);
  CHECK(whole.back().placing.value().outcome == RankOutcome::slower);
  CHECK(whole.back().placing.value().rounds == 2);
  CHECK(watch.seconds < 12);  // All 17 rounds of all would take 36.

  const std::vector<Result> brief = ranked(watch, {});
  CHECK(brief.at(0).placing.value().outcome == RankOutcome::out_of_time);
  std::size_t warnings = 0;
  for (const Result& result : brief) warnings += result.warnings.size();
  CHECK(warnings == 1);
}

TEST_CASE("a removed side is named") {
  FakeStopwatch watch;
  const Comparison comparison = race(
      watch, [] { return 1e-3; }, [] { return 0.0; },
      {.max_seconds = 0.02, .setup = [&] { watch.seconds += 1e-5; }});
  CHECK_THAT(comparison.warnings.back(), StartsWith("the candidate is too short"));
}

void plain_function() {}

TEST_CASE("compare and rank take functions, const objects and temporaries") {
  const auto constant = [] { return 1; };
  CHECK_FALSE(compare(plain_function, constant, {.max_seconds = 0.001}).baseline.samples.empty());
  CHECK(
      rank({{"a", plain_function}, {"b", [count = 0]() mutable { return ++count; }}}, {.max_seconds = 0.001})
          .size() == 2);
}

TEST_CASE("rank orders its candidates, drops clear losers early, and goes on past one that throws") {
  FakeStopwatch watch;
  Noise noise({.spread = 0.03}, 1);
  const auto taking = [&](double seconds) {
    return [&, seconds] { watch.seconds += seconds * noise.next(); };
  };
  const auto broken = [&] { watch.seconds += ++watch.calls > 400 ? throw std::runtime_error("no") : 1e-4; };
  std::vector<Candidate> candidates{{"slow", taking(4e-4)},
                                    {"broken", broken},
                                    {"best", taking(2e-4), {.flops = 2}},
                                    {"near", taking(2.02e-4)}};
  const std::vector<Result> results =
      detail::rank_with(watch, candidates, {.max_seconds = 10, .min_seconds = 0.2});
  REQUIRE(results.size() == 4);
  CHECK((results[0].name == "best" && results[1].name == "near" && results[2].name == "slow"));
  CHECK_FALSE(results[0].versus);
  CHECK_THAT(results[0].flops_per_second.value(), WithinRel(1e4, 0.01));
  CHECK(results[1].versus.value().baseline == "best");
  CHECK(results[1].versus->verdict == Verdict::slower);
  CHECK_THAT(results[2].versus.value().speedup.median, WithinRel(0.5, 0.02));
  CHECK(results[2].seconds.samples.size() < results[1].seconds.samples.size());
  CHECK(results[3].status == Status::failed);
  CHECK(results[3].reason == "no");
}

TEST_CASE("rank takes one candidate, and refuses none or two of a name") {
  const auto body = [] { return 1; };
  CHECK(rank({{"only", body}}, {.max_seconds = 0.001}).at(0).status == Status::ok);
  CHECK(rank({{"only", [] { throw std::runtime_error("no"); }}}).at(0).reason == "no");
  CHECK_THAT(refusal([] { return rank({}); }), ContainsSubstring("no candidates"));
  CHECK_THAT(refusal([&] { return rank({{"a", body}, {"a", body}}); }), ContainsSubstring("called 'a'"));
}

}  // namespace flopwatch::test::comparing
