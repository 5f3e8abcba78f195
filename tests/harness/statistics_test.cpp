#include "flopwatch/harness/statistics.hpp"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "harness/simulation.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::statistics {

using detail::summarize;

constexpr std::uint64_t simulations = 2000;

/// The share of simulated series whose interval holds the true median.
double coverage(const NoiseModel& model, std::size_t count) {
  double covered = 0;
  for (std::uint64_t seed = 0; seed < simulations; ++seed) {
    const Timing timing = summarize(Noise(model, seed).series(count));
    if (timing.low.value() <= 1 && 1 <= timing.high.value()) ++covered;
  }
  return covered / simulations;
}

std::string warnings_of(const std::vector<double>& samples) {
  Warnings warnings;
  detail::add_timing_warnings(warnings, summarize(samples));
  return detail::join(warnings, "\n");
}

TEST_CASE("the median of an even count is the mean of the middle two") {
  CHECK(detail::median({7}) == 7);
  CHECK(detail::median({9, 1, 4}) == 4);
  CHECK(detail::median({9, 1, 4, 2}) == 3);
  CHECK(std::isnan(detail::median({})));
}

TEST_CASE("a summary keeps the samples in order and leaves out what it cannot know") {
  const Timing timing = summarize({3, 1, 8});
  CHECK(timing.samples == std::vector<double>{3, 1, 8});
  CHECK(timing.median == 3);
  CHECK(timing.mean == 4);
  CHECK(timing.min == 1);
  CHECK(timing.max == 8);
  CHECK_FALSE(timing.p90);
  CHECK_FALSE(timing.p99);

  CHECK(std::isnan(summarize({}).median));
  CHECK_FALSE(summarize({}).mean);
  CHECK(warnings_of({}).empty());
}

TEST_CASE("a timing that is not finite is refused") {
  CHECK_THAT(refusal([] { summarize({1, std::numeric_limits<double>::quiet_NaN()}); }),
             ContainsSubstring("nan"));
}

TEST_CASE("fewer than six samples give no interval") {
  const auto count = GENERATE(std::size_t{1}, std::size_t{2}, std::size_t{5});
  const std::vector<double> samples = Noise({}, 1).series(count);
  CHECK_FALSE(summarize(samples).low);
  CHECK_FALSE(summarize(samples).high);
  CHECK_THAT(warnings_of(samples), StartsWith("too few samples"));
}

TEST_CASE("intervals cover 93 to 99 times in 100") {
  const NoiseModel model = GENERATE(
      NoiseModel{.name = "skewed", .spread = 0.5}, NoiseModel{.name = "correlated", .correlation = 0.8},
      NoiseModel{.name = "outliers", .outliers = 0.05},
      NoiseModel{.name = "all three", .spread = 0.2, .correlation = 0.7, .outliers = 0.05});
  const auto count = GENERATE(std::size_t{100}, std::size_t{500});
  CAPTURE(model.name, count);
  CHECK_THAT(coverage(model, count), WithinAbs(0.96, 0.03));
}

TEST_CASE("intervals from a few training steps cover at least 95 times in 100") {
  const auto count = GENERATE(range<std::size_t>(6, 11));
  CAPTURE(count);
  CHECK(coverage({.spread = 0.5, .outliers = 0.05}, count) >= 0.95);
}

TEST_CASE("the same values give a wider interval when they come in runs") {
  const std::vector<double> samples = Noise({}, 1).series(400);
  const Timing mixed = summarize(samples);
  const Timing in_runs = summarize(detail::sorted_copy(samples));
  CHECK(detail::relative_half_width(in_runs).value() > 4 * detail::relative_half_width(mixed).value());
}

TEST_CASE("one slow call in 100 shows in the tail and not in the median") {
  std::vector<double> samples(GENERATE(std::size_t{100}, std::size_t{1050}), 1.0);
  for (std::size_t i = 99; i < samples.size(); i += 100) samples[i] = 50;
  const Timing timing = summarize(samples);
  CHECK(timing.median == 1);
  CHECK(timing.high == 1);
  CHECK(timing.p90 == 1);
  CHECK(timing.p99 == 50);
}

TEST_CASE("a drift of 15% warns and steady noise does not") {
  const auto count = GENERATE(std::size_t{10}, std::size_t{100});
  const double change = GENERATE(0.15, -0.15);
  int found = 0;
  int false_alarms = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    if (detail::drift(Noise({.spread = 0.05}, seed).series(count))) ++false_alarms;
    std::vector<double> samples = Noise({.spread = 0.01}, seed).series(count);
    for (std::size_t i = 0; i < count; ++i)
      samples[i] *= 1 + (change * static_cast<double>(i) / static_cast<double>(count));
    if (warnings_of(samples).find(change > 0 ? "longer than the first" : "less than the first") !=
        std::string::npos)
      ++found;
  }
  CHECK(found >= 1980);
  CHECK(false_alarms <= 40);
}

TEST_CASE("a wide interval warns and a narrow one does not") {
  CHECK_THAT(warnings_of({1, 2, 1.5, 1.1, 1.9, 1.4}), StartsWith("wide interval"));
  CHECK(warnings_of({1, 1.02, 1.01, 1, 1.02, 1.01}).empty());
  CHECK(warnings_of(std::vector<double>(10, 0.0)).empty());
}

TEST_CASE("rates come from the median and are absent without one") {
  Result result;
  result.seconds.median = 0.5;
  detail::set_rates(result, {.flops = 8, .items = 3});
  CHECK(result.flops_per_second == 16);
  CHECK(result.items_per_second == 6);
  CHECK(result.item_unit == "items");
  CHECK_FALSE(result.bytes_per_second);

  result.seconds.median = GENERATE(0.0, std::numeric_limits<double>::quiet_NaN());
  detail::set_rates(result, {.flops = 8, .bytes = 4});
  CHECK(result.bytes == 4);
  CHECK_FALSE(result.flops_per_second);
  CHECK_FALSE(result.bytes_per_second);
}

}  // namespace flopwatch::test::statistics
