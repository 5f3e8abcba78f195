#include "flopwatch/bench/op/fresh_inputs.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <numeric>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/ops/add.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::fresh_inputs {

TEST_CASE("fresh inputs hold the values that the check expects, and no warm call has met them") {
  const int threads = GENERATE(1, 2, 3);
  const Index count = GENERATE(5, 1000, 140'001);
  const detail::OpBuffers buffers(Host({.threads = threads}), Op(Add{.count = count}));
  detail::TimedInputs inputs(buffers, 1);
  const auto middle_of = [&](const Arguments& arguments, std::size_t position) {
    const auto* const values = static_cast<const float*>(arguments.pointers[position]) + (count / 2);
    return std::vector(values - 2, values + 2);
  };
  std::set<std::vector<float>> met;
  const Kernel kernel{.run = [&](const Arguments& arguments) {
    met.insert({middle_of(arguments, 0), middle_of(arguments, 1)});
  }};
  detail::RotatingKernel rotation(kernel, inputs, Cache::hot);
  detail::FreshInputs fresh(rotation, std::ref(rotation), {});
  std::vector<Index> offsets(detail::to_size(count));
  std::iota(offsets.begin(), offsets.end(), 0);
  for (int call = 0; call < 3; ++call) {
    if (call == 0) fresh.renew();
    if (call > 0) fresh.renew_on(threads);
    const Arguments& arguments = rotation.advance();
    for (const std::size_t position : {0U, 1U}) {
      const detail::RotatingKernel::Contents contents = rotation.contents(position);
      const std::span values(static_cast<const float*>(arguments.pointers[position]), offsets.size());
      CHECK(std::ranges::equal(values, contents.data->at(offsets, contents.shift), {},
                               [](float value) { return static_cast<double>(value); }));
      CHECK(arguments.pointers[position] == rotation.first_address(position));
      CHECK(!met.contains(middle_of(arguments, position)));
    }
  }
  CHECK(!met.empty());
}

TEST_CASE("one call that is held up does not end the warm calls") {
  const detail::OpBuffers buffers(Host(), Op(Add{.count = 8}));
  detail::TimedInputs inputs(buffers, 1);
  const int held_up = GENERATE(0, 7);
  int calls = 0;
  const Kernel kernel{.run = [&](const Arguments&) {
    if (calls++ == held_up) std::this_thread::sleep_for(std::chrono::milliseconds(60));
  }};
  detail::RotatingKernel rotation(kernel, inputs, Cache::hot);
  detail::FreshInputs fresh(rotation, std::ref(rotation), {});
  for (int renewal = 0; renewal < 10; ++renewal) fresh.renew();
  const int before = calls;
  fresh.renew();
  CHECK(calls == before + 3);
}

TEST_CASE("the thread of a set-up is not blamed on a kernel that gets fresh inputs") {
  const Op op(Add{.count = 1000});
  const BenchmarkOptions options{.measure = {.max_seconds = 0.1,
                                             .setup =
                                                 [] {
                                                   std::thread([] {
                                                     const auto end = std::chrono::steady_clock::now() +
                                                                      std::chrono::microseconds(500);
                                                     while (std::chrono::steady_clock::now() < end) {
                                                     }
                                                   }).join();
                                                 }},
                                 .roofline = false};
  detail::OpBench bench(Host(), op, options);
  detail::Choice choice{.kernel = reference_backend().kernels(op).front(),
                        .check = Check{.passed = true},
                        .reuses_inputs = true};
  CHECK(bench.time(choice).reason.empty());
}

}  // namespace flopwatch::test::fresh_inputs
