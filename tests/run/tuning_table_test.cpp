#include "flopwatch/bench/op/tuning_table.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "flopwatch/results.hpp"
#include "flopwatch/sweep.hpp"
#include "support/catch.hpp"
#include "support/naive.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::tuning_table_test {

constexpr Matmul small{.m = 5, .n = 6, .k = 7};
constexpr Matmul large{.m = 8, .n = 6, .k = 7};

BenchmarkOptions brief() {
  return {.measure = {.max_seconds = 0.005},
          .roofline = false,
          .baseline = Baseline::none,
          .compare = {.max_seconds = 0.005}};
}

/// Only the candidate called `winner` is right.
Tuning tuned(const Matmul& op, const std::string& winner, const BenchmarkOptions& options = brief()) {
  const auto right = [=](const float* a, const float* b, float* c) { naive_matmul(op, a, b, c); };
  const auto wrong = [=](const float*, const float*, float* c) { std::fill_n(c, op.m * op.n, 0.0F); };
  const auto throws = [](const float*, const float*, float*) { throw std::runtime_error("no such size"); };
  return tune<float>(Host(), op, {{winner, right}, {"wrong", wrong}, {"throws", throws}}, options);
}

TuningTable table_of(const Tuning& tuning) {
  TuningTable table;
  CHECK(table.add(tuning));
  return table;
}

TEST_CASE("a tuning tells a failed check from a throw, in its fields and in its table") {
  const Tuning tuning = tuned(small, "a");
  std::map<std::string, RankOutcome> outcomes;
  for (const Result& result : tuning.ranking)
    outcomes[result.implementation] = result.placing.value().outcome;
  CHECK(outcomes == std::map<std::string, RankOutcome>{{"a", RankOutcome::won},
                                                       {"wrong", RankOutcome::failed_check},
                                                       {"throws", RankOutcome::threw}});
  CHECK_FALSE(tuning.best.placing);
  CHECK(parse_op(tuning.best.tuned_op) == Op(small, DType::f32));
  CHECK_THAT(results_table(tuning.ranking), ContainsSubstring("  won after ") &&
                                                ContainsSubstring("  failed its check\n") &&
                                                ContainsSubstring("  threw\n"));
}

TEST_CASE("a table gives the winner for exactly the op that was tuned") {
  const TuningTable table = table_of(tuned(small, "a"));
  CHECK(table.winner<float>(small) == "a");
  CHECK(table.winner(parse_op("matmul 5x6x7")) == "a");
  CHECK_FALSE(table.winner<float>(large));
  CHECK_FALSE(table.winner<Half>(small));
  CHECK_FALSE(table.winner(parse_op("matmul 5x6x7 transpose_b")));
}

TEST_CASE("a winner that packs its weights is found under the op as it was given") {
  const auto right = [](const float* a, const float* b, float* c) { naive_matmul(small, a, b, c); };
  const auto pack = [](const void* b, void* packed) {
    std::copy_n(static_cast<const float*>(b), 42, static_cast<float*>(packed));
  };
  const UserKernel packing("packing", right, {.packing = Packing{"b", 168, pack}});
  CHECK(table_of(tune<float>(Host(), small, {packing}, brief())).winner<float>(small) == "packing");
}

TEST_CASE("a tuning that failed, or that ranked nothing, has no winner") {
  TuningTable table;
  CHECK_FALSE(
      table.add(tune<float>(Host(), small, {{"idle", [](const float*, const float*, float*) {}}}, brief())));
  CHECK_FALSE(table.add(tuned(small, "a", {.measure = {.once = true}, .roofline = false})));
  CHECK(table.results().empty());
}

TEST_CASE("in a merge the later tuning wins, unless its conditions differ") {
  TuningTable table = table_of(tuned(small, "old"));
  TuningTable later = table_of(tuned(small, "new"));
  later.add(tuned(large, "b"));
  table.merge(later);
  table.merge(table);
  CHECK(table.winner<float>(small) == "new");
  CHECK(table.winner<float>(large) == "b");
  CHECK(table.results().size() == 2);

  std::vector<Result> elsewhere = later.results();
  elsewhere.at(0).implementation = "newest";
  elsewhere.at(1).threads = 1000;
  CHECK_THAT(refusal([&] { table.merge(TuningTable(elsewhere)); }),
             StartsWith("'matmul 8x6x7 dtype=f32' was tuned both for") && ContainsSubstring("threads=1000"));
  CHECK(table.winner<float>(small) == "new");
}

TEST_CASE("a table is saved as a result file, and read back") {
  const Scratch folder;
  TuningTable table;
  write_tuning_table(folder / "tuned.json", table);
  CHECK(read_tuning_table(folder / "tuned.json").results().empty());

  table.add(tuned(small, "tile \"4\""));
  table.add(tuned(large, "b"));
  write_tuning_table(folder / "tuned.json", table, {.cpu = "a CPU"});
  const TuningTable read = read_tuning_table(folder / "tuned.json");
  CHECK(read.winner<float>(small) == "tile \"4\"");
  CHECK(results_json({}, read.results()) == results_json({}, table.results()));
  CHECK(read_results(folder / "tuned.json").machine.cpu == "a CPU");
  CHECK_THAT(refusal([&] { write_tuning_table(folder / "absent" / "tuned.json", table); }),
             ContainsSubstring("there is no folder"));
}

TEST_CASE("the result file of a sweep that tunes is a table") {
  Sweep sweep;
  sweep.add("gemm", {{"m", {5, 8}}}, [](const Point& point) {
    return tuned({.m = point.integer("m"), .n = 6, .k = 7}, "for " + point.text("m"));
  });
  const Scratch folder;
  folder.write("sweep.json", results_json({}, sweep.run({})));
  const TuningTable table = read_tuning_table(folder / "sweep.json");
  CHECK(table.winner<float>(small) == "for 5");
  CHECK(table.winner<float>(large) == "for 8");
}

TEST_CASE("a file that is no table, or is damaged, is refused by name") {
  const Scratch folder;
  const auto refusal_of = [&](const std::string& text) {
    folder.write("bad.json", text);
    const std::string message = refusal([&] { return read_tuning_table(folder / "bad.json"); });
    CHECK_THAT(message, StartsWith("cannot read ") && ContainsSubstring("bad.json"));
    return message;
  };
  const auto with = [](const std::string& fields) {
    return R"({"schema": 1, "results": [{"id": "a", "status": "ok")" + fields + "}]}";
  };
  const std::string whole = results_json({}, table_of(tuned(small, "a")).results());
  CHECK_THAT(refusal_of(whole.substr(0, whole.size() / 2)), ContainsSubstring("cut short"));
  CHECK_THAT(refusal_of(""), ContainsSubstring("empty"));
  CHECK_THAT(refusal_of(R"({"matmul 5x6x7": "a"})"), ContainsSubstring("no result file"));
  CHECK_THAT(refusal_of(with("")), ContainsSubstring("none of its results is the winner of a tuning"));
  CHECK_THAT(refusal_of(with(R"(, "tuned_op": 3)")),
             ContainsSubstring("results[0].tuned_op must be a string"));
  CHECK_THAT(refusal_of(with(R"(, "tuned_op": "x")")), ContainsSubstring("'x' names no winner"));
  CHECK_THAT(refusal_of(with(R"(, "tuned_op": "x", "implementation": "a", "check": {"passed": false})")),
             ContainsSubstring("failed its check"));
  CHECK_THAT(refusal_of(with(R"(, "placing": {"outcome": "lost"})")), ContainsSubstring("placing.outcome"));
  CHECK_THAT(refusal([&] { return read_tuning_table(folder / "absent.json"); }),
             ContainsSubstring("absent.json"));
}

}  // namespace flopwatch::test::tuning_table_test
