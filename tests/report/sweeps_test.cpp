// What a sweep over types or batches says of its results.

#include <cstdint>
#include <string>
#include <vector>

#include "flopwatch/report/batch_sweep.hpp"
#include "flopwatch/report/unpaired.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::sweeps_test {

/// Its interval reaches `spread` to each side.
Result timed(std::int64_t batch, double rate, double spread = 0.01) {
  const double seconds = static_cast<double>(batch) / rate;
  return {.name = "net",
          .dtype = "f32",
          .batch = batch,
          .item_unit = "images",
          .seconds = {seconds, seconds * (1 - spread), seconds * (1 + spread)},
          .items_per_second = rate,
          .peak_memory_bytes = batch * 1'000'000};
}

TEST_CASE("a speedup between separate runs has no interval and no verdict, however clear it looks") {
  const Versus versus = unpaired_speedup(timed(1, 10, 0), timed(1, 20, 0)).value();
  CHECK(versus.baseline == "f32, timed apart");
  CHECK(versus.verdict == Verdict::unsure);
  CHECK(versus.speedup.median == Approx(2));
  CHECK_FALSE(versus.speedup.low);
  Result other = timed(1, 30);
  other.versus = unpaired_speedup(timed(1, 10), other);
  CHECK_THAT(
      results_table(std::vector{other}),
      ContainsSubstring("  3.000x   f32, timed apart\nnote: the types were timed one after the other"));
  other.status = Status::failed;
  CHECK_FALSE(unpaired_speedup(timed(1, 10), other));
  CHECK_FALSE(unpaired_speedup(Result{}, timed(1, 10)));
}

TEST_CASE("a batch sweep names the smallest batch that comes near the best") {
  CHECK(
      batch_sweep_summary(std::vector{timed(64, 100), timed(1, 20), timed(128, 90), timed(8, 97)}) ==
      "net, f32: the highest rate was at batch 64 (100 images/s, 64.0 MB); the smallest within 5% of it was "
      "batch 8 (97.0 images/s, 8.00 MB); timed apart, so no verdict\n");
  CHECK(batch_sweep_summary(std::vector{timed(1, 20), timed(2, 10)}) ==
        "net, f32: the highest rate was at batch 1 (20.0 images/s, 1.00 MB); timed apart, so no verdict\n");
}

TEST_CASE("a batch sweep names the batches that were skipped") {
  Result large = timed(4, 1000);
  large.status = Status::skipped;
  CHECK(batch_sweep_summary(std::vector{timed(1, 10), timed(2, 20), large}) ==
        "net, f32: the highest rate was at batch 2 (20.0 images/s, 2.00 MB); timed apart, so no verdict; "
        "skipped: batch 4\n");

  CHECK(batch_sweep_summary(std::vector{timed(1, 10), large}).empty());
}

TEST_CASE("a batch sweep keeps types apart") {
  std::vector results{timed(1, 10), timed(2, 20), timed(1, 50), timed(2, 50)};
  results[2].dtype = results[3].dtype = "f16";
  CHECK_THAT(batch_sweep_summary(results), ContainsSubstring("f32: the highest rate was at batch 2") &&
                                               ContainsSubstring("f16: the highest rate was at batch 1"));
}

}  // namespace flopwatch::test::sweeps_test
