#include "flopwatch/replay.hpp"

#include <atomic>
#include <cstddef>
#include <string>
#include <vector>

#include "io/workloads.hpp"
#include "run/careless.hpp"
#include "support/backends.hpp"

namespace flopwatch::test::replay_test {

using namespace workloads;

ReplayOptions brief() { return {.benchmark = {.measure = {.max_seconds = 0.002}, .roofline = false}}; }

TEST_CASE("every backend replays every format with all checks passed") {
  for (const AnyBackend& device : backends()) {
    for (const std::string_view text : texts) {
      for (const Result& result : replay(device, read(std::string(text)), brief())) {
        INFO(result.id << ": " << result.reason);
        CHECK((result.name == "reorder" ? result.status == Status::skipped
                                        : result.status == Status::ok && result.check.value().passed));
      }
    }
  }
}

TEST_CASE("a replay is ranked by total time, and its shares follow from counts and roofs") {
  ReplayOptions options = brief();
  options.benchmark.measure.roofs = Roofs{.flops_per_second = 1e13, .bytes_per_second = 1e13};
  const std::vector<Result> results =
      replay(reference_backend(), read("m,n,k,count\n16,16,16,1\n2,2,2,1000000000\n"), options);
  REQUIRE(results.size() == 2);
  CHECK(results[0].name == "matmul 2x2x2");
  const double all = (results[0].seconds.median * 1e9) + results[1].seconds.median;
  for (const Result& result : results) {
    const double total = result.seconds.median * static_cast<double>(result.count.value());
    CHECK(result.replay.value().total_seconds == total);
    CHECK(result.replay->share.value() == Approx(total / all));
    CHECK(result.replay->seconds_to_win.value() == Approx(total * (1 - result.roofline.value().fraction)));
    CHECK_FALSE(result.replay->logged_share);
  }
}

TEST_CASE("a list runs nothing, and gives skipped work its share of the logged time") {
  const std::vector<Result> results = list_workload(read(std::string(verbose_text)));
  REQUIRE(results.size() == 4);
  CHECK(results[0].flops == 2 * 3 * 81 * 8 * 4 * 9);
  CHECK(results[0].seconds.samples.empty());
  CHECK(results[0].replay.value().logged_share.value() == Approx(0.6));
  CHECK(results[3].status == Status::skipped);
  CHECK_THAT(results_table(results),
             ContainsSubstring("reorder      1         10.0%  of this log") && ContainsSubstring("90.0%"));
}

TEST_CASE("the top ops go by logged time, else by FLOPs, and what is left out is said") {
  const std::vector<Result> timed = list_workload(read("m,n,k,ms\n9,9,9,1\n2,2,2,3\n"), {.top = 1});
  REQUIRE(timed.size() == 1);
  CHECK(timed[0].name == "matmul 2x2x2");
  CHECK(timed[0].warnings == Lines{"--top 1 leaves out 1 op, with 25.0% of the logged time"});
  const std::vector<Result> counted = list_workload(read("m,n,k,count\n2,1,1,1\n1,1,1,8\n"), {.top = 1});
  CHECK(counted.at(0).warnings == Lines{"--top 1 leaves out 1 op, with 20.0% of the FLOPs"});
  CHECK_THAT(refusal([] { return list_workload(read("add count=1\n"), {.top = 0}); }),
             ContainsSubstring("--top is 0"));
}

TEST_CASE("a product that was logged with TF32 runs without it where it must, and says so") {
  const std::vector<Result> results =
      replay(reference_backend(), read("matmul 2x2x2 math=tf32\nmatmul 2x2x2\n"), brief());
  REQUIRE(results.size() == 1);
  CHECK(results[0].count == 2);
  CHECK_THAT(results_table(results), ContainsSubstring("changed in all: the type was tf32"));
}

TEST_CASE("a wrong kernel, an op too large and an interruption each leave a record") {
  const Workload workload = read("matmul 4x4x4\nconv mb1ic1ih4oc1kh1\nconv mb1000000ic1000ih1000oc1kh1\n");
  const std::vector<Result> results = replay(fixtures::Careless(), workload, brief());
  REQUIRE(results.size() == 3);
  CHECK(results[0].replay.value().share == 1);
  CHECK(results[1].status == Status::failed);
  CHECK_FALSE(results[1].replay.value().total_seconds);
  CHECK(results[2].status == Status::skipped);

  std::atomic<bool> stop{false};
  ReplayOptions options = brief();
  options.benchmark.measure.stop = &stop;
  options.on_op = [&](Index number, Index, const std::string&) { stop = number == 2; };
  const std::vector<Result> cut = replay(reference_backend(), workload, options);
  CHECK(cut.at(0).status == Status::ok);
  CHECK_THAT(cut.at(2).reason, ContainsSubstring("interrupted"));
}

}  // namespace flopwatch::test::replay_test
