#include "flopwatch/bench/op/fresh_inputs.hpp"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <set>
#include <span>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/ops/add.hpp"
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

}  // namespace flopwatch::test::fresh_inputs
