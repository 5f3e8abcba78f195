#include "flopwatch/report/counter_tables.hpp"

#include <sstream>
#include <string>
#include <vector>

#include "flopwatch/report/tables.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::counter_tables_test {

Result timed(const std::string& name) {
  return {
      .id = name + "/id", .name = name, .seconds = {.median = 1e-3}, .roofline = Roofline{.fraction = 0.4}};
}

Result on_cpu() {
  Result result = timed("cpu");
  result.counters = {.cycles = 2e6, .instructions = 5e6, .branch_misses = 0.25, .page_faults = 0};
  result.counters_reason = "cache misses: none";
  return result;
}

Result on_gpu() {
  Result result = timed("gpu");
  result.gpu_kernels = {{"gemm\x1b", 2, 64, 256, 128, 48, 4096, 0.25}, {}};
  return result;
}

std::string printed(const Result& result) {
  std::ostringstream text;
  text << result;
  return text.str();
}

TEST_CASE("a printed result has its counters below its share of the roof") {
  Result result = on_cpu();
  CHECK(printed(result) ==
        "cpu: 1.00 ms, 40% of the compute roof\n"
        "  per call: 2.00 M cycles, 5.00 M instructions, 2.50 per cycle, 0.250 branch misses, 0 page faults\n"
        "  not counted: cache misses: none");
  result.counters = {.cycles = 0, .instructions = 812, .counted_share = 0.5};
  CHECK_THAT(printed(result),
             ContainsSubstring(": 0 cycles, 812 instructions (scaled from 50% of the time)\n"));
  CHECK(printed(on_gpu()) ==
        "gpu: 1.00 ms, 40% of the compute roof\n"
        "  kernel gemm\\x1b: 2 launches, 64 blocks, 256 threads per block, 128 registers, 48 B local, "
        "4096 B shared, 25% occupancy\n"
        "  kernel without a name: 1 launch");
}

TEST_CASE("the table of results is followed by the counters, without the columns that nothing has") {
  CHECK_THAT(
      results_table(std::vector{on_cpu(), on_gpu()}),
      EndsWith("\n"
               "per call      of roof  cycles  instructions  per cycle  branch misses  page faults\n"
               "cpu       40% compute  2.00 M        5.00 M       2.50          0.250            0\n"
               "\n"
               "per call      of roof  launches  blocks  threads  registers  local  shared  occupancy  "
               "GPU kernel\n"
               "gpu       40% compute         2      64      256        128   48 B  4096 B        25%  "
               "gemm\\x1b\n"
               "gpu       40% compute         1\n"
               "not counted: cpu/id: cache misses: none\n"));
  CHECK_THAT(results_table(std::vector{timed("plain")}), !ContainsSubstring("per call"));
}

TEST_CASE("results of one name are told apart by their ids, and share a reason") {
  std::vector results{on_cpu(), on_cpu()};
  results[1].id = "other/id";
  CHECK_THAT(results_table(results), ContainsSubstring("\nother/id  40% compute") &&
                                         EndsWith(" 0\nnot counted: cache misses: none\n"));
}

}  // namespace flopwatch::test::counter_tables_test
