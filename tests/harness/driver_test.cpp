#include "flopwatch/harness/driver.hpp"

#include <cstdint>
#include <vector>

#include "support/catch.hpp"

namespace flopwatch::test::driver_test {

/// Each try takes a second.
struct Counting final : detail::TimedWork {
  std::int64_t tries = 0;
  std::int64_t counts_one_in = 1;
  std::int64_t conclusive_from = 1000;
  std::int64_t stopped_from = 1000;
  std::int64_t cut_short_at = 1000;
  std::int64_t exhausted_from = 1000;

  bool take_sample() override { return ++tries != cut_short_at; }
  [[nodiscard]] std::int64_t samples() const override { return tries / counts_one_in; }
  [[nodiscard]] double now() const override { return static_cast<double>(tries); }
  [[nodiscard]] bool is_stopped() const override { return tries >= stopped_from; }
  bool is_conclusive() override { return tries >= conclusive_from; }
  [[nodiscard]] bool is_exhausted() const override { return tries >= exhausted_from; }
};

TEST_CASE("the driver stops for the first reason that the rule allows") {
  Counting work;
  const auto ends = [&](const detail::StoppingRule& rule, StopReason reason, std::int64_t tries) {
    CHECK(detail::drive(work, rule) == reason);
    CHECK(work.tries == tries);
  };
  SECTION("count") { ends({.max_samples = 5, .deadline = 5}, StopReason::count, 5); }
  SECTION("time") { ends({.deadline = 3}, StopReason::time_limit, 3); }
  SECTION("time, after the fewest samples") {
    ends({.min_samples = 6, .deadline = 3}, StopReason::time_limit, 6);
  }
  SECTION("an answer, but not too early") {
    work.conclusive_from = 2;
    ends({.earliest = 4}, StopReason::precise, 4);
  }
  SECTION("the stop flag, even before the fewest samples") {
    work.stopped_from = 2;
    ends({.min_samples = 6}, StopReason::interrupted, 2);
  }
  SECTION("a sample that was cut short") {
    work.cut_short_at = 3;
    ends({}, StopReason::interrupted, 3);
  }
  SECTION("no further sample could count") {
    work.exhausted_from = 4;
    ends({.min_samples = 6}, StopReason::count, 4);
  }
}

TEST_CASE("observers hear of the samples that count, and of the end") {
  struct Listening final : detail::TimingObserver {
    std::vector<double> moments;
    void on_sample(const detail::TimedWork& work, const detail::StoppingRule& /*rule*/) override {
      moments.push_back(work.now());
    }
    void on_end() override { moments.push_back(-1); }
  } observer;
  Counting work;
  work.counts_one_in = 3;
  CHECK(detail::drive(work, {.max_samples = 2}, {&observer}) == StopReason::count);
  CHECK(observer.moments == std::vector<double>{3, 6, -1});
}

}  // namespace flopwatch::test::driver_test
