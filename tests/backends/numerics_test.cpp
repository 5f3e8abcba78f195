// Values far outside the range that checks draw from.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/kernels/cpu/simd.hpp"
#include "flopwatch/ops/common/activation.hpp"
#include "support/run_op.hpp"

namespace flopwatch::test::numerics {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

TEST_CASE("exponential is within 2 units in the last place") {
  double worst = 0;
  for (int i = -870'000; i <= 880'000; ++i) {
    const float x = static_cast<float>(i) / 10'000;
    const double exact = std::exp(double{x});
    const double unit = std::ldexp(1.0, std::ilogb(exact) - 23);
    worst = std::max(worst, std::fabs(detail::cpu::exponential(x) - exact) / unit);
  }
  CHECK(worst <= 2);
}

TEST_CASE("exponential has no subnormals or infinities, and keeps NaN") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  CHECK(detail::cpu::exponential(0) == 1);
  CHECK(detail::cpu::exponential(-87.5F) == 0);
  CHECK(detail::cpu::exponential(-infinity) == 0);
  CHECK(detail::cpu::exponential(infinity) == detail::cpu::exponential(88));
  CHECK(std::isnan(detail::cpu::exponential(std::numeric_limits<float>::quiet_NaN())));
}

/// Densely where activations bend, then over all magnitudes.
std::vector<double> wide_range() {
  std::vector<double> x;
  for (int i = -4000; i <= 4000; ++i) x.push_back(i / 256.0);
  for (int exponent = -100; exponent < 128; ++exponent) {
    for (const double mantissa : {1.0, 1.375, -1.0, -1.375}) x.push_back(std::ldexp(mantissa, exponent));
  }
  return x;
}

TEST_CASE("smooth activations are accurate at every magnitude") {
  const std::vector<double> x = wide_range();
  for (const Activation activation :
       {Activation::sigmoid, Activation::tanh, Activation::gelu, Activation::silu, Activation::gelu_tanh}) {
    // The lower tail of a GELU is the only place where the error is absolute.
    const double floor = activation == Activation::gelu || activation == Activation::gelu_tanh ? 1 : 1e-29;
    const auto inspect = [&](const NamedValues& got) {
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double exact = detail::activate(activation, x[i]);
        if (std::fabs(got.at("y")[i] - exact) <= 1e-6 * (std::fabs(exact) + floor)) continue;
        FAIL("at " << x[i] << " it gives " << got.at("y")[i] << ", not " << exact);
      }
    };
    for_each_outcome(Activate{std::ssize(x), activation}.text(), {{"x", x}}, inspect);
  }
}

TEST_CASE("derivatives that start from the input are accurate at every magnitude") {
  const std::vector<double> x = wide_range();
  for (const Activation activation : {Activation::gelu, Activation::silu, Activation::gelu_tanh}) {
    const auto inspect = [&](const NamedValues& got) {
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double exact = detail::derivative(activation, x[i]);
        if (std::fabs(got.at("dx")[i] - exact) <= 2e-6) continue;
        FAIL("at " << x[i] << " it gives " << got.at("dx")[i] << ", not " << exact);
      }
    };
    for_each_outcome(ActivateBackward{std::ssize(x), activation}.text(),
                     {{"dy", std::vector<double>(x.size(), 1)}, {"saved", x}}, inspect);
  }
}

TEST_CASE("the reference of gelu-tanh is the formula with tanh") {
  double worst = 0;
  for (const double x : wide_range()) {
    const double formula =
        x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x)))) / 2;
    const double error =
        std::fabs(detail::activate(Activation::gelu_tanh, x) - formula) / std::max(std::fabs(x), 1.0);
    if (!(error <= worst)) worst = error;
  }
  CHECK(worst <= 1e-15);
}

/// Gives the op `special` in all of the operand `input`, and 1 in all its other inputs. Our kernels must give
/// what the activation makes of that, unless it makes NaN of an infinity.
void check_special(const std::string& text, std::string_view input, Activation activation, double special) {
  const double exact = detail::activate(activation, special);
  if (std::isnan(exact) && !std::isnan(special)) return;
  const Op op = parse_op(text);
  NamedValues values;
  std::string_view output;
  for (const Operand& operand : op.operands()) {
    if (operand.access != Access::write)
      values[operand.name].assign(detail::to_size(stored_elements(operand)),
                                  operand.name == input ? special : 1);
    if (operand.name == "y" || operand.name == "c") output = operand.name;
  }
  const auto inspect = [&](const NamedValues& got) {
    INFO("at " << special << " the first is " << got.at(output).front() << ", and all should be " << exact);
    CHECK(std::ranges::all_of(got.at(output),
                              [&](double y) { return std::isnan(exact) ? std::isnan(y) : y == exact; }));
  };
  for_each_outcome(text, values, inspect, false);
}

TEST_CASE("every kernel with an activation follows the reference at infinity and NaN") {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const auto [op, input] = GENERATE(
      std::pair{"activate count=19", "x"}, std::pair{"activate count=19 dtype=f16", "x"},
      std::pair{"add count=19 dtype=bf16", "b"}, std::pair{"matmul 7x19x3 bias", "bias"},
      std::pair{"matmul 2x19x16 transpose_b residual dtype=f16", "residual"},
      std::pair{"conv ic8ih28oc8kh3ph1 bias", "bias"}, std::pair{"conv g8ic8ih5oc8kh3ph1 bias", "bias"},
      std::pair{"batch-norm rows=3 channels=19 residual", "residual"},
      std::pair{"batch-norm rows=3 channels=19 training residual", "residual"});
  for (const auto name : detail::EnumNames<Activation>::names) {
    for (const double special : {infinity, -infinity, nan})
      check_special(detail::concat(op, " activation=", name), input, detail::parse_enum<Activation>(name),
                    special);
  }
}

TEST_CASE("batch norm keeps its variance when the mean is far from 0") {
  std::vector<double> x(20'000, 10'000.5);
  for (std::size_t i = 0; i < x.size(); i += 2) x[i] = 9'999.5;
  const NamedValues values{
      {"x", x}, {"gamma", {1}}, {"beta", {0}}, {"running_mean", {0}}, {"running_variance", {1}}};
  for_each_outcome("batch-norm rows=20000 channels=1 training epsilon=1e-12", values,
                   [](const NamedValues& got) {
                     CHECK_THAT(got.at("inverse_deviation")[0], WithinAbs(2, 1e-5));
                     CHECK_THAT(got.at("y").front(), WithinAbs(-1, 1e-5));
                     CHECK_THAT(got.at("y").back(), WithinAbs(1, 1e-5));
                   });
}

/// The vendors make no promise about NaN, so their kernels are left out.
void check_all_nan(const std::string& text, const NamedValues& values, std::string_view output) {
  const auto inspect = [&](const NamedValues& got) {
    CHECK(std::ranges::all_of(got.at(output), [](double value) { return std::isnan(value); }));
  };
  for_each_outcome(text, values, inspect, false);
}

TEST_CASE("a masked column gets 0 beside columns that have no softmax") {
  for (const double special : {nan, -std::numeric_limits<double>::infinity()}) {
    const auto inspect = [](const NamedValues& got) {
      const std::vector<double>& y = got.at("y");
      CHECK((std::isnan(y[0]) && y[1] == 0 && std::isnan(y[2])));
    };
    for_each_outcome("softmax rows=1 width=3 masked", {{"x", {special, 1, special}}, {"mask", {1, 0, 1}}},
                     inspect, false);
  }
}

TEST_CASE("NaN stays NaN, so that a diverged run cannot look healthy") {
  const std::vector<double> nans(19, nan);  // A whole vector or tile, and a tail.
  const std::vector<double> ones(19, 1);
  for (const auto name : detail::EnumNames<Activation>::names) {
    const std::string activation = detail::concat(" activation=", name);
    check_all_nan("activate count=19" + activation, {{"x", nans}}, "y");
    check_all_nan("add count=19" + activation, {{"a", ones}, {"b", nans}}, "y");
    check_all_nan("matmul 1x19x1" + activation, {{"a", {nan}}, {"b", ones}}, "c");
    check_all_nan("matmul 1x19x1 transpose_a" + activation, {{"a", {nan}}, {"b", ones}}, "c");
  }
  for (const int width : {19, 32, 33}) {
    const std::vector<double> none(detail::to_size(width), -std::numeric_limits<double>::infinity());
    check_all_nan(detail::concat("softmax rows=1 width=", width), {{"x", none}}, "y");
  }
  check_all_nan("pool channels=1 input=1x3 kernel=1x3", {{"x", {1, nan, 2}}}, "y");
  check_all_nan(
      "batch-norm rows=2 channels=1 training activation=relu",
      {{"x", {1, nan}}, {"gamma", {1}}, {"beta", {0}}, {"running_mean", {0}}, {"running_variance", {1}}},
      "y");
  check_all_nan("mean-absolute-error count=2", {{"x", {1, nan}}, {"labels", {0, 0}}, {"scale", {1}}}, "loss");
  const std::string loss = "softmax-cross-entropy rows=1 classes=3";
  check_all_nan(loss, {{"x", {1, nan, 2}}, {"labels", {0}}, {"scale", {1}}}, "loss");
  for (const double label : {-1, 3})
    check_all_nan(loss, {{"x", {1, 2, 3}}, {"labels", {label}}, {"scale", {1}}}, "loss");
}

}  // namespace flopwatch::test::numerics
