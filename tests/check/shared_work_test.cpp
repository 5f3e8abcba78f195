#include "flopwatch/check/shared_work.hpp"

#include <cstddef>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/ops/parse.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::shared_work {

TEST_CASE("a check on several threads finds what one thread finds") {
  const Op op = parse_op(GENERATE("add count=300000", "matmul 3000x50x40"));
  const Index last_input = stored_elements(op.operands().front()) - 1;
  const Index middle = stored_elements(op.operands().back()) / 2;
  const std::vector<std::pair<std::string, std::function<void(float*, float*)>>> faults{
      {"", [](float*, float*) {}},
      {"it changed the input", [&](float* input, float*) { input[last_input] += 1; }},
      {"is not finite",
       [&](float*, float* output) { output[middle] = std::numeric_limits<float>::infinity(); }},
      {"should be", [](float*, float* output) { output[0] += 1; }},
  };
  const Kernel right = reference_backend().kernels(op).front();
  for (const auto& [words, fault] : faults) {
    const Kernel kernel{.run = [&, plant = fault](const Arguments& arguments) {
      right.run(arguments);
      plant(static_cast<float*>(arguments.pointers[0]), static_cast<float*>(arguments.pointers[2]));
    }};
    const auto check_on = [&](int threads) {
      detail::OpBuffers buffers(Host({.threads = threads}), op);
      return detail::check_kernel(buffers, kernel, {.budget = 1 << 21, .repeats = 1, .thorough = false});
    };
    const Check shared = check_on(3);
    const Check alone = check_on(1);
    CHECK(shared.passed == words.empty());
    CHECK_THAT(shared.message, ContainsSubstring(words));
    CHECK(shared.message == alone.message);
    CHECK(shared.error == alone.error);
  }
}

TEST_CASE("an exception in shared work reaches the caller") {
  const auto body = [](Index part) {
    if (part == 7) throw std::length_error("part 7");
  };
  CHECK_THROWS_AS(detail::share_work(2, 8, body), std::length_error);
}

}  // namespace flopwatch::test::shared_work
