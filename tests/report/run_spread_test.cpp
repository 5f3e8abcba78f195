#include "flopwatch/report/run_spread.hpp"

#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/bench/repeats.hpp"
#include "flopwatch/core/random.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::run_spread_test {

/// Returns the result of processes that had these medians.
Result of_processes(const std::vector<double>& medians) {
  std::vector<Result> runs;
  runs.reserve(medians.size());
  for (const double seconds : medians) runs.push_back({.seconds = {seconds}});
  return detail::middle_run(runs, false);
}

Result of_passes(double seconds, std::vector<double> passes) {
  return {.seconds = {seconds}, .repeats = {std::move(passes)}};
}

Verdict verdict(const Result& before, const Result& after, std::size_t results = 8,
                std::optional<double> common_change = 0) {
  return detail::judge_between_runs(before, after, 0.05, {results, common_change}).verdict;
}

/// Returns how many of 200 runs of eight results have one that is called slower. Each process is off by a
/// normal deviate, and the first result of the new run takes `factor` times as long.
int alarms(double deviation, double factor, std::size_t processes = 5) {
  detail::Random random(1);
  const auto run = [&](double seconds) {
    std::vector<double> medians(processes);
    for (double& median : medians) {
      double normal = -6;
      for (int term = 0; term < 12; ++term) normal += random.uniform(0, 1);
      median = seconds * std::exp(deviation * normal);
    }
    return of_processes(medians);
  };
  int count = 0;
  for (int trial = 0; trial < 200; ++trial) {
    bool alarm = false;
    for (int result = 0; result < 8; ++result) {
      const Result before = run(1);
      alarm = verdict(before, run(result == 0 ? factor : 1)) == Verdict::slower || alarm;
    }
    count += alarm ? 1 : 0;
  }
  return count;
}

TEST_CASE("processes keep false alarms rare, however far they scatter") {
  const double deviation = GENERATE(0.01, 0.03, 0.1, 0.3);
  const std::size_t processes = GENERATE(2U, 3U, 4U, 5U);
  CHECK(alarms(deviation, 1, processes) <= 16);  // A rate of 5% gives 10 on average.
}

TEST_CASE("one slow process of five does not hide a slowdown") {
  CHECK(verdict(of_processes({1, 1.01, 0.99, 1, 1.005}), of_processes({1.5, 1.51, 1.49, 1.5, 3.3})) ==
        Verdict::slower);
}

TEST_CASE("samples that are too few for an interval show only a large slowdown, and a single call none") {
  const auto of_samples = [](double seconds, std::size_t count) {
    Result result{.seconds = {seconds}};
    result.seconds.samples.assign(count, seconds);
    return result;
  };
  CHECK(verdict(of_samples(1, 1), of_samples(1.5, 1)) == Verdict::unsure);
  CHECK(verdict(of_samples(1, 3), of_samples(2, 3)) == Verdict::slower);
  Result once = of_samples(9, 1);
  once.warnings.add(WarningCode::single_call, "once");
  CHECK(verdict(of_samples(1, 1), once) == Verdict::unsure);
}

TEST_CASE("other work under the same id is no repeat") {
  detail::RunsById runs({{.id = "a", .seconds = {1}, .flops = 10}});
  runs.add({.id = "a", .seconds = {0.1}, .flops = 1});
  CHECK(runs.middle_runs(false).front().seconds.median == 1);
}

TEST_CASE("five processes that agree show a slowdown of 10%, which one process cannot") {
  CHECK(alarms(0.01, 1.1) >= 195);
  CHECK(verdict(of_passes(1, {1, 1, 1}), of_passes(1.11, {1, 1, 1})) == Verdict::unsure);
  CHECK(verdict(of_passes(1, {1, 1, 1}), of_passes(1.3, {1, 1, 1})) == Verdict::slower);
}

TEST_CASE("processes that were all slower in the same minute as the other results are not called slower") {
  const Result before = of_processes({1, 1, 1, 1, 1});
  const Result after = of_processes({1.09, 1.09, 1.09, 1.09, 1.09});
  CHECK(verdict(before, after, 8, detail::common_change({1, 1.01, 0.99, 1.09})) == Verdict::slower);
  CHECK(verdict(before, after, 8, detail::common_change({1.08, 1.07, 1.1, 1.09})) == Verdict::unsure);
  CHECK(verdict(before, after, 3, detail::common_change({1, 1, 1.09})) == Verdict::unsure);
  const Result quicker = of_processes({0.92, 0.92, 0.92, 0.92, 0.92});
  CHECK(verdict(before, quicker, 8, detail::common_change({0.92, 0.93, 0.91, 0.92})) == Verdict::same);
  const Result near = of_processes({1.01, 1.03, 1.055, 1.08, 1.1});
  CHECK(verdict(of_processes({0.96, 0.98, 1, 1.02, 1.04}), near, 4,
                detail::common_change({0.9, 0.9, 0.9, 1.055})) == Verdict::unsure);
  const Result far = of_processes({1.2, 1.2, 1.2, 1.2, 1.2});
  CHECK(verdict(before, far, 8, detail::common_change({1.2, 1.2, 1.2, 1.2})) == Verdict::slower);
}

TEST_CASE("a time that some of the old processes' passes had too is no slowdown") {
  const std::vector<double> steady(8, 1);
  const std::vector<double> switching{1, 1, 1, 1, 1, 1, 1.5, 1.5};
  const Result after{.seconds = {1.5}, .repeats = {steady, steady, steady, steady, steady}};
  CHECK(verdict({.seconds = {1}, .repeats = {steady, switching, steady, switching, steady}}, after) ==
        Verdict::unsure);
  CHECK(verdict({.seconds = {1}, .repeats = after.repeats}, after) == Verdict::slower);
}

TEST_CASE("passes that disagree leave a verdict open, even if the medians are close") {
  const std::vector<double> scattered{0.5, 0.6, 1, 1.7, 2};
  CHECK(verdict(of_passes(1, scattered), of_passes(1.5, scattered)) == Verdict::unsure);
  CHECK(verdict(of_passes(1, scattered), of_passes(1.01, scattered)) == Verdict::unsure);
  CHECK(verdict(of_passes(1, scattered), of_passes(1, scattered)) == Verdict::same);
}

TEST_CASE("one pass at the old speed leaves a slowdown in doubt") {
  const Result before = of_passes(1, {1, 1, 1, 1, 1});
  CHECK(verdict(before, of_passes(1.5, {1, 1, 0.67, 1, 1})) == Verdict::unsure);
  CHECK(verdict(before, of_passes(1.5, {1, 1, 0.95, 1, 1})) == Verdict::slower);
}

TEST_CASE("one process that waits for a CPU's main memory shows only a large slowdown") {
  const auto streaming = [](Result result) {
    result.bytes = 1e9;
    result.device_cache_bytes = 1 << 25;
    return result;
  };
  const Result before = streaming(of_passes(1, {1, 1, 1}));
  CHECK(verdict(before, streaming(of_passes(1.02, {1, 1, 1}))) == Verdict::same);
  CHECK(verdict(before, streaming(of_passes(1.8, {1, 1, 1}))) == Verdict::unsure);
  CHECK(verdict(before, streaming(of_passes(3, {1, 1, 1}))) == Verdict::slower);
  CHECK(verdict(streaming(of_processes({1, 1, 1})), streaming(of_processes({1.2, 1.2, 1.2}))) ==
        Verdict::slower);
  CHECK(verdict(streaming(of_processes({0.95, 1, 1, 1, 1.1})),
                streaming(of_processes({1.4, 1.5, 1.5, 1.5, 1.6}))) == Verdict::unsure);
}

TEST_CASE("more results ask for a larger difference") {
  CHECK(verdict({.seconds = {1}}, {.seconds = {1.3}}, 1) == Verdict::slower);
  CHECK(verdict({.seconds = {1}}, {.seconds = {1.3}}, 100) == Verdict::unsure);
}

TEST_CASE("a busy machine neither makes up a slowdown nor hides one") {
  const auto busy = [](double seconds) {
    Result result{.seconds = {seconds}};
    result.warnings.add(WarningCode::busy_machine, "busy");
    return result;
  };
  CHECK(verdict({.seconds = {1}}, busy(2)) == Verdict::unsure);
  CHECK(verdict({.seconds = {1}}, busy(1.01)) == Verdict::same);
  CHECK(verdict(busy(2), {.seconds = {1}}) == Verdict::unsure);
  CHECK(verdict(busy(1), {.seconds = {1.01}}) == Verdict::unsure);
  CHECK(verdict(busy(1), {.seconds = {2}}) == Verdict::slower);
}

TEST_CASE("repeats that are no times are passed over") {
  const Result odd{.seconds = {1}, .repeats = {{}, {0, -1}}};
  CHECK(verdict(odd, {.seconds = {2}}) == Verdict::slower);
}

}  // namespace flopwatch::test::run_spread_test
