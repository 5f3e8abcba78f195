#include "flopwatch/probes/contention.hpp"

#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::contention_test {

TEST_CASE("only the waits for a CPU during the timing give a warning") {
  const Scratch root;
  root.write("proc/self/task/7/schedstat", "1 900000000000 3\n");
  root.write("proc/self/task/8/schedstat", "1 0 3\n");
  const detail::ContentionWatch watch(root.path().string());
  Warnings warnings;
  root.write("proc/self/task/8/schedstat", "900000000000 1000 4\n");
  watch.add_warning(warnings);
  CHECK(warnings.empty());
  root.write("proc/self/task/7/schedstat", "1 1200000000000 3\n");
  root.write("proc/self/task/8/schedstat", "1 200000000000 3\n");
  watch.add_warning(warnings);
  CHECK_THAT(warnings.at(0), StartsWith("threads waited 500 s for a CPU"));
}

TEST_CASE("a system that does not count waits gives no warning") {
  const Scratch root;
  Warnings warnings;
  detail::ContentionWatch(root.path().string()).add_warning(warnings);
  CHECK(warnings.empty());
}

}  // namespace flopwatch::test::contention_test
