#include "flopwatch/bench/gate/gate.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>

#include "harness/simulation.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::gate {

/// Two programs of 20 benchmarks on one machine, where each process is faster or slower as a whole.
struct Simulation {
  explicit Simulation(std::uint64_t seed, double spread = 0.03)
      : options{.seed = seed},
        machine({.spread = 0.2, .correlation = 0.99}, seed),
        process({.spread = spread, .outliers = 0.02}, ~seed) {}

  detail::Launch program(bool is_new) {
    return [this, is_new](const detail::Errand& errand) {
      ResultFile file;
      for (int i = 0; i < 20; ++i) {
        if (errand.only && *errand.only != std::to_string(i)) continue;
        watch.seconds += 0.01;
        Result& result = file.results.emplace_back(
            Result{.id = std::to_string(i), .seconds = {1e-5 * machine.next() * process.next()}});
        if (is_new && i == 7) change(result);
      }
      return file;
    };
  }

  Diff run() { return detail::Gate(program(false), program(true), options, watch).run(); }

  GateOptions options;
  Noise machine;
  Noise process;
  FakeStopwatch watch;
  std::function<void(Result&)> change = [](Result&) {};
};

TEST_CASE("the gate seldom fails unchanged programs, and catches one benchmark that is 5% slower") {
  Index alarms = 0;
  Index caught = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    alarms += Simulation(seed).run().regressions() > 0 ? 1 : 0;
    Simulation slowed(seed);
    slowed.change = [](Result& result) { result.seconds.median *= 1.05; };
    caught += slowed.run().changes.at(7).outcome == Outcome::slower ? 1 : 0;
  }
  CHECK(alarms <= 1);
  CHECK(caught >= 18);
}

TEST_CASE("the gate takes the pairs that a verdict needs, and says where time ran out") {
  Simulation simulation(1, 0.3);
  simulation.options.max_seconds = 0.001;
  simulation.change = [](Result& result) { result.seconds.median *= 1000; };
  const Diff diff = simulation.run();
  CHECK(diff.changes.at(7).outcome == Outcome::slower);
  CHECK(diff.changes.at(0).outcome == Outcome::unsure);
  CHECK(diff.changes[0].pairs == 13);
  CHECK(diff.regressions() == 1);
  CHECK_THAT(diff.warnings.back(), StartsWith("time ran out on 19"));
}

TEST_CASE("a new program that fails or crashes, at once or later, is a regression") {
  Simulation simulation(1);
  const bool crashes = GENERATE(false, true);
  int runs_left = GENERATE(0, 5);
  const bool at_once = runs_left == 0;
  simulation.change = [&](Result& result) {
    if (runs_left-- > 0) return;
    if (crashes) throw Error(ErrorKind::failed_check, "ended by signal 11");
    result.status = Status::failed;
  };
  const Diff diff = simulation.run();
  CHECK(diff.regressions() == (crashes && at_once ? 20 : 1));
  CHECK(diff.changes.at(7).outcome == (crashes && at_once ? Outcome::vanished : Outcome::failed));
  if (crashes) CHECK_THAT(diff_table(diff), ContainsSubstring("signal 11"));
}

TEST_CASE("an interrupted gate gives no verdict") {
  Simulation simulation(1);
  std::atomic<bool> stop{false};
  simulation.options.stop = &stop;
  simulation.change = [&](Result&) { stop = simulation.watch.seconds > 1; };
  refusal([&] { simulation.run(); }, ErrorKind::stopped);
}

TEST_CASE("an interrupted gate hands over the verdicts that it has, and calls the rest unsure") {
  Simulation simulation(1, 0.3);
  std::atomic<bool> stop{false};
  Diff so_far;
  simulation.options.stop = &stop;
  simulation.change = [](Result& result) { result.seconds.median *= 1000; };
  simulation.options.on_round = [&](Index undecided, double) { stop = undecided < 20; };
  simulation.options.on_unfinished = [&](const Diff& diff) { so_far = diff; };
  refusal([&] { simulation.run(); }, ErrorKind::stopped);
  CHECK(so_far.changes.at(7).outcome == Outcome::slower);
  CHECK(so_far.regressions() == 1);
  CHECK_THAT(so_far.warnings.back(), ContainsSubstring("did not finish"));
}

}  // namespace flopwatch::test::gate
