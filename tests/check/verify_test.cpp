#include "flopwatch/verify.hpp"
#include "flopwatch/system/address_sanitizer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/naive.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::verification {

/// Adds up the terms of one output.
using Summation = std::function<float(std::vector<float>&)>;

float forwards(const std::vector<float>& terms) {
  float total = 0;
  for (const float term : terms) total += term;
  return total;
}

float pairwise(std::vector<float>& terms) {
  for (std::size_t step = 1; step < terms.size(); step *= 2) {
    for (std::size_t i = 0; i + step < terms.size(); i += 2 * step) terms[i] += terms[i + step];
  }
  return terms[0];
}

/// Rounds to nearest, keeping `bits` significant bits.
float cut(float value, unsigned bits) {
  const std::uint32_t unit = 1U << (24 - bits);
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + (unit / 2)) & ~(unit - 1));
}

Check with_summation(const Matmul& op, const Summation& add_up, unsigned bits = 24) {
  return verify<float>(
      op,
      [&](const float* a, const float* b, float* c) {
        std::vector<float> terms;
        for (Index i = 0; i < op.m * op.n; ++i) {
          terms.clear();
          for (Index p = 0; p < op.k; ++p) {
            terms.push_back(cut(a[(i / op.n * op.k) + p], bits) * cut(b[(p * op.n) + (i % op.n)], bits));
          }
          c[i] = add_up(terms);
        }
      },
      {.repeats = 1});
}

/// The message for a right kernel that is followed by `fault`.
std::string with_fault(const Matmul& op, const std::function<void(float* a, float* c)>& fault) {
  const Check check = verify<float>(op, [&](float* a, const float* b, float* c) {
    naive_matmul(op, a, b, c);
    fault(a, c);
  });
  CHECK(!check.passed);
  CHECK(check.error > 1);
  return check.message;
}

TEST_CASE("verify passes any usual order of summation") {
  const Matmul op{.m = 2, .n = 3, .k = GENERATE(1, 2, 9, 127, 4096, 400'000)};
  const Summation backwards = [](std::vector<float>& terms) {
    std::ranges::reverse(terms);
    return forwards(terms);
  };
  const Summation eight_lanes = [](const std::vector<float>& terms) {
    std::vector<float> lanes(8);
    for (std::size_t i = 0; i < terms.size(); ++i) lanes[i % 8] += terms[i];
    return pairwise(lanes);
  };
  for (const Summation& order : {Summation(forwards), Summation(pairwise), backwards, eight_lanes}) {
    const Check check = with_summation(op, order);
    INFO("k = " << op.k << ": " << check.message);
    CHECK(check.passed);
    CHECK(check.elements == 6);
    CHECK((check.error > 0 && check.error < 0.5));
  }
}

TEST_CASE("verify catches lost terms and lost precision, however long the sum") {
  const Matmul op{.m = 5, .n = 7, .k = GENERATE(2, 127, 4096)};
  CAPTURE(op.k);
  const Summation drops_last = [](std::vector<float>& terms) {
    terms.pop_back();
    return forwards(terms);
  };
  CHECK_THAT(with_summation(op, drops_last).message, ContainsSubstring("exactly; 35 of 35"));
  for (const unsigned bits : {8U, 11U, 16U}) {  // bf16, TF32, and a pair of bf16
    CAPTURE(bits);
    CHECK_THAT(with_summation(op, forwards, bits).message, ContainsSubstring("times the error allowed"));
  }
}

TEST_CASE("TF32 passes where the op allows it, and bf16 still does not") {
  const Matmul op{.m = 9, .n = 17, .k = GENERATE(3, 4000), .math = Math::tf32};
  CHECK(with_summation(op, forwards, 11).passed);
  CHECK(!with_summation(op, forwards, 8).passed);
}

TEST_CASE("verify says which element is wrong") {
  const Matmul op{.m = 5, .n = 7, .k = GENERATE(3, 4096)};
  const std::string message = with_fault(op, [](float*, float* c) { c[17] += 0.01F; });
  CHECK_THAT(message, StartsWith("c[b=0, m=2, n=3] is "));
  CHECK_THAT(message,
             EndsWith(detail::concat("1 of 35 checked elements are wrong: one element only (matmul 5x7x",
                                     op.k, " dtype=f32, integer data, seed 1)")));
  CHECK_THAT(with_fault(op, [](float*, float* c) { c[34] = INFINITY; }),
             StartsWith("c[b=0, m=4, n=6] is not finite"));
}

TEST_CASE("verify catches writes to memory that is not the output") {
  const Matmul op{.m = 3, .n = 5, .k = 4, .ldc = 6, .accumulate = GENERATE(false, true)};
  // AddressSanitizer would end the program at a stray access, before the guards are read.
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(with_fault(op, [](float*, float* c) { c[17] = 0; }), StartsWith("it wrote past the end of c"));
  }
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(with_fault(op, [](float*, float* c) { c[-1] = 0; }),
               StartsWith("it wrote before the start of c"));
  }
  CHECK_THAT(with_fault(op, [](float*, float* c) { c[11] = 9; }),
             StartsWith("it wrote between the rows, at c[b=0, m=1, n=5]"));
  CHECK_THAT(with_fault(op, [](float* a, float*) { a[6] = 9; }),
             StartsWith("it changed the input a[b=0, m=1, k=2]"));
}

TEST_CASE("verify catches an output that is unwritten, or made from what was never given") {
  const Matmul op{.m = 3, .n = 5, .k = 4};
  const auto doing = [&](const Matmul& other) {
    return verify<float>(op, [&](const float* a, const float* b, float* c) { naive_matmul(other, a, b, c); });
  };
  CHECK_THAT(doing({.m = 2, .n = 5, .k = 4}).message, StartsWith("c[b=0, m=2, n=0] was not written"));
  CHECK_THAT(doing({.m = 3, .n = 5, .k = 4, .accumulate = true}).message,
             ContainsSubstring("its old contents"));
  CHECK(!doing({.m = 3, .n = 5, .k = 4, .transpose_b = true}).passed);
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(with_fault(op, [](const float* a, float* c) { c[0] += 0 * a[12]; }),
               ContainsSubstring("out of bounds"));
  }
}

TEST_CASE("in_place catches a kernel that overwrites its residual too soon") {
  const Matmul op{.m = 3, .n = 5, .k = 4, .epilogue = {.residual = true}};
  const auto hasty = [&](const float* a, const float* b, const float* residual, float* c) {
    naive_matmul(op, a, b, c);
    for (Index i = 0; i < 15; ++i) c[i] += residual[i];
  };
  CHECK(verify<float>(op, hasty).passed);
  CHECK_THAT(verify<float>(op, hasty, {.in_place = true}).message, ContainsSubstring("in place"));
}

TEST_CASE("verify passes half precision only with sums in f32, unless the kernel names narrower ones") {
  const Matmul op{.m = 1, .n = 40, .k = 3000};
  const auto kernel = [&](bool narrow) {
    return [&op, narrow](const Half* a, const Half* b, Half* c) {
      for (Index j = 0; j < op.n; ++j) {
        float total = 0;
        for (Index p = 0; p < op.k; ++p) {
          total += static_cast<float>(a[p]) * static_cast<float>(b[(p * op.n) + j]);
          if (narrow) total = static_cast<float>(Half(total));
        }
        c[j] = Half(total);
      }
    };
  };
  CHECK(verify<Half>(op, kernel(false)).passed);
  CHECK(!verify<Half>(op, kernel(true)).passed);
  CHECK(verify<Half>(op, UserKernel(kernel(true), {.accumulator = DType::f16})).message.empty());
}

TEST_CASE("the seed alone decides verify's data") {
  const auto first_value = [](std::uint64_t seed) {
    float seen = 0;
    const auto copy = [&](const float* x, float* y) {
      *y = *x;
      if (std::fabs(*x) < 4) seen += *x;
    };
    CHECK(verify<float>(Activate{.count = 1}, copy, {.seed = seed}).passed);
    return seen;
  };
  const float first = first_value(7);
  CHECK(first_value(7) == first);
  CHECK(first_value(8) != first);
}

TEST_CASE("verify refuses a kernel with the wrong parameters") {
  const Matmul op{.m = 2, .n = 2, .k = 2};
  CHECK_THAT(refusal([&] { return verify<float>(op, [](const float*, float*) {}); }),
             EndsWith("takes (const f32*, f32*), and must take (const f32* a, const f32* b, f32* c)"));
  refusal([&] { return verify<double>(op, [](const float*, const float*, float*) {}); });
  refusal([&] { return verify<float>(op, [](const float*, const float*, const float*) {}); });
  refusal([&] { return verify<float>(op, [](const float*, const float*, float*) {}, {.budget = 0}); });
  STATIC_REQUIRE(!KernelFunction<void (*)(int)>);
}

TEST_CASE("verify hands a backend's own pointers to the kernel") {
  Remote device;
  const auto zeros = [&](const float*, float* y) { device.fill(y, 0, 40); };
  CHECK_THAT(verify<float>(device, Activate{.count = 10}, zeros).message,
             ContainsSubstring("is 0 and should be"));
  CHECK(device.counts().live_bytes == 0);
}

TEST_CASE("verify refuses what does not fit before it allocates") {
  Remote device(1 << 20);
  for (const Index count : {Index{1} << 20, Index{1} << 59}) {
    const auto attempt = [&] { return verify<float>(device, Activate{count}, [](const float*, float*) {}); };
    CHECK_THAT(refusal(attempt, ErrorKind::cannot_run), ContainsSubstring("are free"));
  }
  CHECK(device.counts().allocations == 0);
}

}  // namespace flopwatch::test::verification
