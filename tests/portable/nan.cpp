// What must hold under -ffast-math, where the compiler assumes that there is no NaN and no infinity.

#include <bit>
#include <cstdint>
#include <flopwatch/catch2.hpp>
#include <flopwatch/energy.hpp>
#include <flopwatch/results.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "portable/fixtures.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::portable::nan {

constexpr std::uint32_t nan_bits = 0x7fc00000;
constexpr std::uint32_t infinity_bits = 0x7f800000;

/// At run time, as a kernel's own mistake would be.
float with_bits(std::uint32_t bits) {
  const volatile std::uint32_t hidden = bits;
  return std::bit_cast<float>(std::uint32_t{hidden});
}

TEST_CASE("a right kernel passes") {
  CHECK_THAT(verify<float>(product, multiply), Passes());
  Device device;
  const Result result = benchmark<float>(device, product, multiply, briefly());
  INFO(result.reason);
  CHECK(result.status == Status::ok);
}

TEST_CASE("an output that is NaN or infinite fails") {
  const float bad = with_bits(GENERATE(as<std::uint32_t>{}, nan_bits, infinity_bits));
  const auto spoilt = [bad](const float* a, const float* b, float* c) {
    multiply(a, b, c);
    c[8] = bad;
  };
  const Check check = verify<float>(product, spoilt);
  CHECK_FALSE(check.passed);
  CHECK_THAT(check.message, ContainsSubstring("is not finite"));
  Device device;
  CHECK(benchmark<float>(device, product, spoilt, briefly()).status == Status::failed);

  const std::vector<float> a(product.m * product.k, 1);
  const std::vector<float> b(product.k * product.n, 1);
  std::vector<float> c(product.m * product.n, product.k);
  CHECK_THAT(verify_values<float>(product, {a, b, c}), Passes());
  c[8] = bad;
  CHECK_FALSE(verify_values<float>(product, {a, b, c}).passed);
}

TEST_CASE("an output that was not written fails") {
  const auto lazy = [](const float* a, const float* b, float* c) {
    multiply_some(a, b, c, (product.m * product.n) - 1);
  };
  const Check check = verify<float>(product, lazy);
  CHECK_FALSE(check.passed);
  CHECK_THAT(check.message, ContainsSubstring("was not written"));
}

TEST_CASE("a loss that is not finite fails the run") {
  Device device;
  RunOptions options = two_steps();
  const Result sound = train<float>(device, small_cnn(), options);
  INFO(sound.reason);
  CHECK(sound.status == Status::ok);
  options.optimizer.learning_rate = 1e30;
  options.steps = 5;
  const Result diverged = train<float>(device, small_cnn(), options);
  CHECK(diverged.status == Status::failed);
  CHECK_THAT(diverged.reason, ContainsSubstring("loss is not finite"));
}

TEST_CASE("an absent median stays absent") {
  const std::vector<Result> results{Meter("idle").result()};
  std::ostringstream line;
  line << results.front();
  CHECK_THAT(line.str(), ContainsSubstring("not timed"));
  const std::string json = results_json({}, results);
  CHECK_THAT(json, ContainsSubstring("\"median\": null"));
  CHECK(results_json({}, parse_results(json).results) == json);
  CHECK_THAT(results_google_json({}, results), ContainsSubstring("\"skipped\": true"));
  CHECK_THAT(results_csv({}, results), !ContainsSubstring("nan"));
  CHECK_THAT(results_table(results), !ContainsSubstring("nan"));
}

TEST_CASE("NaN is refused as an option") {
  const double bad = with_bits(nan_bits);
  CHECK_THROWS_AS(measure("nothing", {.flops = bad}, [] {}), Error);
  CHECK_THROWS_AS(ReachesRoof(bad), Error);
  CHECK_THROWS_AS(Meter("items").record(1, bad), Error);
  CHECK_THROWS_AS(assumed_sensor(bad), Error);
  CHECK_THROWS_AS(assumed_sensor(1).with_window(bad), Error);
}

}  // namespace flopwatch::test::portable::nan
