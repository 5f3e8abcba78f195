// Each fault that verify promises to catch, at short and at very long sums, and what it says of them.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/system/address_sanitizer.hpp"
#include "flopwatch/verify.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::faults {

struct Flaws {
  Index dropped_terms = 0;
  unsigned mantissa_bits = 23;
  bool truncates = false;
  /// Stores one sum.
  std::function<void(float* c, Index i, float sum)> store = [](float* c, Index i, float sum) { c[i] = sum; };
  std::function<void(float* a, float* c)> afterwards = [](float*, float*) {};
};

std::string message_for(const Matmul& op, const Flaws& flaws, const CheckOptions& options = {}) {
  const std::uint32_t unit = 1U << (23 - flaws.mantissa_bits);
  const auto cut = [&](float value) {
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + (flaws.truncates ? 0 : unit / 2)) &
                                ~(unit - 1));
  };
  const auto kernel = [&](float* a, const float* b, float* c) {
    for (Index i = 0; i < op.m * op.n; ++i) {
      float sum = 0;
      for (Index p = 0; p < op.k - flaws.dropped_terms; ++p)
        sum += cut(a[(i / op.n * op.k) + p]) * cut(b[(p * op.n) + (i % op.n)]);
      flaws.store(c, i, sum);
    }
    flaws.afterwards(a, c);
  };
  return verify<float>(op, kernel, options).message;
}

TEST_CASE("each fault is caught at any length of the sum") {
  const Matmul op{.m = 2, .n = 3, .k = GENERATE(127, 4096, 400'000)};
  CAPTURE(op.k);
  CHECK(message_for(op, {}).empty());
  CHECK_THAT(message_for(op, {.afterwards = [](float*, float* c) { c[4] = std::nextafter(c[4] + 1, 0.0F); }}),
             StartsWith("c[b=0, m=1, n=1] is") && ContainsSubstring("one element only"));
  CHECK_THAT(message_for(op, {.dropped_terms = 1}),
             ContainsSubstring("6 of 6 checked elements are wrong: all over"));
  CHECK_THAT(message_for(op, {.store = [](float* c, Index i, float sum) { c[i] = i % 3 == 2 ? c[i] : sum; }}),
             StartsWith("c[b=0, m=0, n=2] was not written") && ContainsSubstring("last column only"));
  // AddressSanitizer would end the program at a stray access, before the guards are read.
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(message_for(op, {.afterwards = [](float*, float* c) { c[6] = 0; }}),
               StartsWith("it wrote past the end of c"));
  }
  CHECK_THAT(message_for(op, {.afterwards = [](float* a, float*) { a[5] = 3; }}),
             StartsWith("it changed the input a[b=0, m=0, k=5]"));
  CHECK_THAT(message_for(op, {.store = [](float* c, Index i, float sum) { c[i] = (0 * c[i]) + sum; }}),
             ContainsSubstring("its old contents"));
  CHECK_THAT(message_for(op, {.mantissa_bits = 10}),
             ContainsSubstring("keep 10 mantissa bits of f32's 23, as TF32"));
  CHECK_THAT(message_for(op, {.mantissa_bits = 7}),
             ContainsSubstring("keep 7 mantissa bits of f32's 23, as bf16"));
}

TEST_CASE("a kernel that runs past its inputs and its output alike is caught") {
  const auto rounded_up = [](const float* a, const float* b, float* y) {
    for (Index i = 0; i < 1008; ++i) y[i] = a[i] + b[i];
  };
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(verify<float>(Add{1001}, rounded_up).message, StartsWith("it wrote past the end of y"));
  }
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(message_for({.m = 2, .n = 3, .k = 4}, {.afterwards = [](float*, float* c) { c[6] += 1; }}),
               StartsWith("it wrote past the end of c"));
  }
}

TEST_CASE("the mantissa bits are counted, whether a kernel rounds or truncates") {
  for (const unsigned bits : {5U, 7U, 10U, 13U, 15U}) {
    for (const bool truncates : {false, true}) {
      CHECK_THAT(message_for({.m = 9, .n = 11, .k = 50}, {.mantissa_bits = bits, .truncates = truncates}),
                 ContainsSubstring(detail::concat("keep ", bits, " mantissa bits")));
    }
  }
}

TEST_CASE("old contents are caught in a kernel that ignores NaN") {
  const Flaws keeps_larger{.store = [](float* c, Index i, float sum) { c[i] = std::fmax(c[i], sum); }};
  CHECK(message_for({.m = 2, .n = 3, .k = 4}, keeps_larger, {.repeats = 1}).empty());
  CHECK_THAT(message_for({.m = 2, .n = 3, .k = 4}, keeps_larger),
             ContainsSubstring("the output's old contents"));
}

TEST_CASE("repeats catch a kernel that is wrong only now and then") {
  int calls = 0;
  const Flaws flaky{.afterwards = [&](float*, float* c) { c[0] += ++calls == 17 ? 1.0F : 0.0F; }};
  CHECK(message_for({.m = 2, .n = 3, .k = 4}, flaky).empty());
  CHECK(calls == 9);
  calls = 0;
  CHECK_THAT(message_for({.m = 2, .n = 3, .k = 4}, flaky, {.seed = 5, .repeats = 20}),
             ContainsSubstring("in run 17, after right ones on the same input, so suspect a race") &&
                 EndsWith("seed 5)"));
}

TEST_CASE("the message names the pattern of the wrong elements") {
  const auto pattern = [](const std::function<bool(Index row, Index column)>& is_wrong) {
    const auto store = [&](float* c, Index i, float sum) { c[i] = is_wrong(i / 19, i % 19) ? sum + 1 : sum; };
    const std::string message = message_for({.m = 10, .n = 19, .k = 3}, {.store = store});
    const std::size_t begin = message.find("wrong: ") + 7;
    return message.substr(begin, message.find(" (") - begin);
  };
  CHECK(pattern([](Index, Index column) { return column == 18; }) == "last column only");
  CHECK(pattern([](Index, Index column) { return column >= 16; }) == "last 3 columns only");
  CHECK(pattern([](Index row, Index) { return row == 0; }) == "first row only");
  CHECK(pattern([](Index row, Index) { return row == 4; }) == "row 4 only");
  CHECK(pattern([](Index row, Index column) { return row >= 8 && column / 8 == 1; }) ==
        "last 2 rows, columns 8 to 15 only");
  CHECK(pattern([](Index row, Index column) { return row == column; }) == "scattered");
  CHECK(pattern([](Index, Index) { return true; }) == "all over");
}

TEST_CASE("wrong padding shows as the image's border") {
  const Pool op{.channels = 2, .input = {9}, .kernel = {3}, .padding = {1}, .mode = Pooling::average};
  Pool other = op;
  other.mode = Pooling::average_inside;
  const Check check =
      detail::verify_kernel(Host(), Op(op), reference_backend().kernels(Op(other)).front(), {});
  CHECK_THAT(check.message, ContainsSubstring("the image's border only"));
}

}  // namespace flopwatch::test::faults
