// Why each candidate left a race.

#include <atomic>
#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "flopwatch/harness/rank.hpp"
#include "harness/simulation.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::placing_test {

std::string printed(const Result& result) {
  std::ostringstream text;
  text << result;
  return text.str();
}

TEST_CASE("a race says who won, tied, was dropped or threw, and after how many rounds") {
  FakeStopwatch watch;
  Noise noise({.spread = 0.01}, 1);
  int calls = 0;
  std::vector<Candidate> candidates{{"slow", [&] { watch.seconds += 3e-3; }},
                                    {"twin", [&] { watch.seconds += 1.002e-3 * noise.next(); }},
                                    {"best", [&] { watch.seconds += 1e-3; }},
                                    {"frail", [&] {
                                       watch.seconds += 1e-3;
                                       if (++calls > 20) throw std::runtime_error("worn out");
                                     }}};
  const std::vector<Result> results = detail::rank_with(watch, candidates, {.max_seconds = 10});
  const auto placing = [&](std::size_t place) { return results.at(place).placing.value(); };
  CHECK(placing(0).outcome == RankOutcome::won);
  CHECK(placing(1).outcome == RankOutcome::tied);
  CHECK(placing(2).outcome == RankOutcome::slower);
  CHECK(placing(3).outcome == RankOutcome::threw);
  CHECK(placing(1).rounds == placing(0).rounds);
  CHECK(placing(2).rounds < placing(0).rounds);
  CHECK(placing(2).rounds == std::ssize(results[2].seconds.samples));
  CHECK_THAT(printed(results[2]), StartsWith("slow: 3.00 ms [") &&
                                      ContainsSubstring(detail::concat("; dropped as slower after ",
                                                                       placing(2).rounds, " rounds")));
  CHECK(printed(results[3]) == "frail: failed: worn out; threw");
}

/// Of a body of 0.2 s against one of 0.1 s.
RankOutcome outcome_of_loser(double max_seconds, double stop_seconds) {
  FakeStopwatch watch;
  std::atomic<bool> stop = false;
  const auto taking = [&](double seconds) {
    return [&, seconds] { stop = (watch.seconds += seconds) > stop_seconds; };
  };
  std::vector<Candidate> candidates{{"a", taking(0.1)}, {"b", taking(0.2)}};
  return detail::rank_with(watch, candidates, {.max_seconds = max_seconds, .stop = &stop})
      .at(1)
      .placing.value()
      .outcome;
}

TEST_CASE("the loser of two is slower, unless time or the stop flag ends the race first") {
  CHECK(outcome_of_loser(100, 1e9) == RankOutcome::slower);
  CHECK(outcome_of_loser(1, 1e9) == RankOutcome::out_of_time);
  CHECK(outcome_of_loser(5, 2.5) == RankOutcome::interrupted);
}

}  // namespace flopwatch::test::placing_test
