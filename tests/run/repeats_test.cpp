#include "flopwatch/bench/repeats.hpp"

#include <string>
#include <vector>

#include "support/catch.hpp"

namespace flopwatch::test::repeats_test {

Result timed(double seconds) {
  return {.id = "a", .seconds = {seconds}, .preparation_seconds = seconds, .flops_per_second = 8 / seconds};
}

TEST_CASE("the middle run stands for all, with the figures that belong to it") {
  const Result passes = detail::middle_run({timed(8), timed(1), timed(2)}, true);
  CHECK(passes.seconds.median == 2);
  CHECK(passes.flops_per_second == 4);
  CHECK(passes.preparation_seconds == 8);
  CHECK(passes.repeats == std::vector<std::vector<double>>{{4, 0.5, 1}});

  const Result processes = detail::middle_run({passes, timed(4), timed(16)}, false);
  CHECK(processes.seconds.median == 4);
  CHECK(processes.repeats == std::vector<std::vector<double>>{{2, 0.25, 0.5}, {1}, {4}});
}

TEST_CASE("a run that failed fails the result, and one that was cut short is left out") {
  Result other = timed(0.1);
  other.seconds.stopped = StopReason::interrupted;
  CHECK(detail::middle_run({timed(2), other}, true).seconds.median == 2);
  CHECK(detail::middle_run({timed(2), other}, true).repeats.empty());
  other = {.id = "a", .status = Status::failed, .reason = "wrong"};
  CHECK(detail::middle_run({timed(2), timed(2), other}, false).reason == "wrong");
}

TEST_CASE("runs are matched by id, in the first one's order") {
  Result second = timed(3);
  second.id = "b";
  detail::RunsById runs({second, timed(1)});
  runs.add(timed(1));
  runs.add({.id = "unknown"});
  const std::vector<Result> results = runs.middle_runs(false);
  REQUIRE(results.size() == 2);
  CHECK((results[0].id == "b" && results[0].repeats.empty() && results[1].repeats.size() == 2));
}

}  // namespace flopwatch::test::repeats_test
