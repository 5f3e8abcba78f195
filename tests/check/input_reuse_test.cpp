#include "flopwatch/bench/op/input_reuse.hpp"

#include <algorithm>
#include <utility>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/ops/add.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::input_reuse {

TEST_CASE("a kernel gains from old inputs if new values slow it, and not if a check before the call does") {
  const bool keeps_results = GENERATE(false, true);
  const detail::OpBuffers buffers(Host(), Op(Add{.count = 1000}));
  detail::TimedInputs inputs(buffers, 1);
  const double usual = 10e-6;
  bool follows_check = true;
  detail::TestData met = inputs.data(0);
  const auto time_call = [&] {
    const bool is_new = !std::ranges::equal(met.pattern(), inputs.data(0).pattern());
    met = inputs.data(0);
    const double after_check = std::exchange(follows_check, true) ? 0.4 : 0;
    return usual * (1.2 + after_check + (keeps_results && is_new ? 0.4 : 0));
  };
  const auto call = [&] { follows_check = false; };
  CHECK(detail::gains_from_old_inputs(inputs, usual, call, time_call) == keeps_results);
}

}  // namespace flopwatch::test::input_reuse
