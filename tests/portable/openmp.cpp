// flopwatch inside a parallel region of the host program, on all of its threads at once.

#include <omp.h>

#include <array>
#include <cstddef>
#include <exception>
#include <flopwatch/catch2.hpp>
#include <functional>
#include <vector>

#include "portable/fixtures.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::portable::openmp {

constexpr int team = 3;

/// What `body` gives on each thread. Catch2's assertions are not for threads, so the caller makes them.
template <class Value>
std::array<Value, team> on_each_thread(const std::function<Value()>& body) {
  struct Seen {
    int team_size = 0;
    int max_threads = 0;
    int dynamic = 0;
    std::exception_ptr thrown{};
  };
  std::array<Value, team> values{};
  std::array<Seen, team> seen{};
  const int outside = omp_get_max_threads();
#pragma omp parallel num_threads(team)
  {
    const auto own = static_cast<std::size_t>(omp_get_thread_num());
    omp_set_num_threads(5);
    omp_set_dynamic(1);
#pragma omp barrier
    try {
      values[own] = body();
      seen[own] = {omp_get_num_threads(), omp_get_max_threads(), omp_get_dynamic()};
    } catch (...) {
      seen[own].thrown = std::current_exception();
    }
  }
  for (const Seen& thread : seen) {
    if (thread.thrown) std::rethrow_exception(thread.thrown);
    CHECK(thread.team_size == team);
    CHECK(thread.max_threads == 5);
    CHECK(thread.dynamic != 0);
  }
  CHECK(omp_get_max_threads() == outside);
  return values;
}

void require_timed(const std::function<Result()>& body) {
  for (const Result& result : on_each_thread(body)) {
    INFO(result.reason);
    REQUIRE(result.status == Status::ok);
    CHECK_FALSE(result.seconds.samples.empty());
  }
}

void spin() {
  for (int turn = 0; turn < 1000; ++turn) do_not_optimize(turn);
}

TEST_CASE("measure and compare run in a region") {
  require_timed([] { return measure("spin", spin, {.max_seconds = 0.02}); });
  const auto both = [] { return compare(spin, spin, {.max_seconds = 0.02, .min_rounds = 8}); };
  for (const Comparison& comparison : on_each_thread<Comparison>(both)) CHECK(comparison.speedup.low);
}

TEST_CASE("one meter counts the laps of a whole region") {
  Meter meter("shared");
  require_timed([&] {
    for (int i = 0; i < 1000; ++i) meter.lap(1).stop();
    return meter.result();
  });
  CHECK(meter.result().laps == 1000 * team);
}

TEST_CASE("verify runs in a region") {
  for (const Check& check : on_each_thread<Check>([] { return verify<float>(product, multiply); }))
    CHECK_THAT(check, Passes());
}

TEST_CASE("benchmark runs in a region, with its roofline") {
  require_timed([] {
    Device device;
    BenchmarkOptions options = briefly();
    options.roofline = true;
    const Result result = benchmark<float>(device, Matmul{.m = 64, .n = 64, .k = 64}, options);
    return result.roofline ? result : Result{.status = Status::failed, .reason = "no roofline"};
  });
}

TEST_CASE("training in a region gives the losses that it gives outside") {
  const auto losses = [] {
    Device device;
    return train<float>(device, small_cnn(), two_steps()).losses;
  };
  const std::vector<double> outside = losses();
  REQUIRE(outside.size() == 2);
  for (const std::vector<double>& inside : on_each_thread<std::vector<double>>(losses)) {
    REQUIRE(inside.size() == 2);
    CHECK_THAT(inside.back(), WithinRel(outside.back(), 1e-4));
  }
}

}  // namespace flopwatch::test::portable::openmp
