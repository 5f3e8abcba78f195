#include "flopwatch/bench/op/output_writers.hpp"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "corpus/helper.hpp"
#include "flopwatch/harness/barrier.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::output_writers {

#if defined(__linux__)

constexpr std::size_t bytes = std::size_t{1} << 19U;

TEST_CASE("the threads that write an output are counted, however little they gain") {
  const int threads = GENERATE(1, 2);
  const std::size_t helped = GENERATE(std::size_t{0}, bytes / 4);
  std::vector<char> output(bytes);
  corpus::Helper helper(corpus::Helper::Idle::sleeps);
  const auto call = [&] {
    helper.start([&] { std::fill_n(output.begin(), helped, 1); });
    helper.finish();
    std::fill_n(output.rbegin(), bytes - helped, 1);
  };
  CHECK(detail::has_more_writers(threads, output.data(), bytes, call) == (threads == 1 && helped > 0));
}

TEST_CASE("a thread that takes page faults of its own is not counted as a writer") {
  std::vector<char> output(bytes);
  std::vector<char> own(bytes);
  const corpus::Spinner unrelated([&] {
    detail::discard_pages(own.data(), bytes);
    std::ranges::fill(own, 1);
    detail::clobber_memory();
  });
  CHECK(!detail::has_more_writers(1, output.data(), bytes, [&] { std::ranges::fill(output, 1); }));
}

#endif

}  // namespace flopwatch::test::output_writers
