// What a kernel states about itself, and the functions and data that users bring.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "emulator/sanitizer.hpp"
#include "flopwatch/verify.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::traits {

constexpr Activate copy{.count = 5};

TEST_CASE("operands come at the least alignment that a kernel states, and at a large one") {
  const Index stated = GENERATE(0, 16, 64, 256);
  std::set<std::uintptr_t> alignments;
  const auto kernel = [&](const float* x, float* y) {
    for (const float* const operand : {x, static_cast<const float*>(y)}) {
      const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(operand) | 256U;
      alignments.insert(address & (~address + 1));
    }
    std::copy_n(x, 5, y);
  };
  CHECK(verify<float>(copy, UserKernel(kernel, {.alignment = stated})).passed);
  CHECK(alignments == std::set<std::uintptr_t>{stated == 0 ? 4 : detail::to_size(stated), 256});
  CHECK_THAT(refusal([&] { (void)verify<float>(copy, UserKernel(kernel, {.alignment = 24})); }),
             ContainsSubstring("power of two"));
}

TEST_CASE("AddressSanitizer sees the bytes around each operand and the workspace as poisoned") {
  if (!detail::under_address_sanitizer()) FLOPWATCH_SKIP("this build has no AddressSanitizer");
  using emulator::sanitizer::is_poisoned;
  bool all = true;
  const auto kernel = [&](const float* x, float* y, void* workspace) {
    all = all && !is_poisoned(x + 4) && is_poisoned(x + 5) && is_poisoned(x - 2) && is_poisoned(y + 5) &&
          is_poisoned(y + 200) && is_poisoned(detail::offset_by(workspace, 3));
    std::copy_n(x, 5, y);
  };
  CHECK(verify<float>(copy, UserKernel(kernel, {.workspace_bytes = 3})).passed);
  CHECK(all);
}

TEST_CASE("a tolerance of one's own widens the bound as far as it says, and is recorded") {
  const auto off_by = [](float error, std::optional<Tolerance> tolerance) {
    const auto kernel = [=](const float* x, float* y) {
      std::transform(x, x + 5, y, [=](float value) { return value * (1 + error); });
    };
    return verify<float>(copy, UserKernel(kernel, {.tolerance = tolerance}));
  };
  CHECK(!off_by(1e-3F, {}).passed);
  CHECK(!off_by(1e-3F, Tolerance{.relative = 5e-4}).passed);
  const Check check = off_by(1e-3F, Tolerance{.relative = 2e-3});
  CHECK(check.passed);
  CHECK(check.tolerance.value_or(Tolerance{}).relative == 2e-3);
  CHECK(!off_by(0, {}).tolerance);
  CHECK_THAT(refusal([&] { off_by(0, Tolerance{.absolute = -1}); }), ContainsSubstring("not negative"));
}

TEST_CASE("NaN and infinity are right where the reference has them, and nowhere else") {
  const auto relu = [](float x, float y) {
    return verify_values<float>(Activate{.count = 1, .activation = Activation::relu},
                                {std::vector{x}, std::vector{y}})
        .passed;
  };
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  constexpr float inf = std::numeric_limits<float>::infinity();
  CHECK((relu(nan, nan) && relu(inf, inf) && relu(-inf, 0)));
  CHECK(!(relu(nan, 0) || relu(inf, -inf) || relu(inf, nan) || relu(1, inf) || relu(1, nan) ||
          relu(inf, 3e38F)));

  const auto clamped = [](const float* x, float* y) {
    for (int i = 0; i < 5; ++i) y[i] = std::tanh(std::fmin(x[i], 20.0F));
  };
  const Activate op{.count = 5, .activation = Activation::tanh};
  CHECK_THAT(verify<float>(op, clamped).message, ContainsSubstring("NaN data"));
  CHECK(verify<float>(op, UserKernel(clamped, {.finite_only = true})).passed);

  const FunctionOp mask("mask",
                        {{.name = "x", .shape = {9}}, {.name = "y", .shape = {9}, .access = Access::write}},
                        [](const double* x, double* y) {
                          for (int i = 0; i < 9; ++i) y[i] = i % 2 == 0 ? x[i] : -detail::positive_infinity();
                        });
  const auto masking = [](float with) {
    return [with](const float* x, float* y) {
      for (int i = 0; i < 9; ++i) y[i] = i % 2 == 0 ? x[i] : with;
    };
  };
  CHECK(verify<float>(mask, masking(-inf)).message.empty());
  CHECK(!verify<float>(mask, masking(-1e30F)).passed);
}

TEST_CASE("a reference may take an integer operand as double or in its own type") {
  const Operands operands{{.name = "x", .shape = {300}, .dtype = DType::u8, .values = {0, 254}},
                          {.name = "y", .shape = {300}, .dtype = DType::u8, .access = Access::write}};
  const auto adding = []<class T>(T amount) {
    return [amount](std::span<const T> x, std::span<T> y) {
      for (std::size_t i = 0; i < x.size(); ++i) y[i] = static_cast<T>(x[i] + amount);
    };
  };
  for (const FunctionOp& op :
       {FunctionOp("next", operands, adding(1.0)), FunctionOp("next", operands, adding(std::uint8_t{1}))}) {
    CHECK(verify<float>(op, adding(std::uint8_t{1})).message.empty());
    CHECK(!verify<float>(op, adding(std::uint8_t{0})).passed);
    CHECK(verify<float>(op, UserKernel(adding(std::uint8_t{0}), {.tolerance = Tolerance{.absolute = 1}}))
              .passed);
    const Op any(op);
    CHECK(
        detail::verify_kernel(reference_backend(), any, reference_backend().kernels(any).front(), {}).passed);
  }
  const auto check = [&](const FunctionOp& op) {
    return refusal([&] { (void)verify<float>(op, adding(std::uint8_t{1})); });
  };
  CHECK_THAT(check({"next", operands, adding(300.0)}), ContainsSubstring("which holds u8"));
  CHECK_THAT(check({"next", operands, adding(1.0F)}), ContainsSubstring("must take x as double"));
  CHECK_THAT(check({"next", operands, [](const double*) {}}), ContainsSubstring("1 parameters"));
  CHECK_THAT(check({"next", operands, adding(1.0), {.hard_cases = {{"odd", {{"z"}}}}}}),
             ContainsSubstring("is no input"));
}

TEST_CASE("awkward shapes have each side long, unless that is switched off") {
  const auto longest = [](const AwkwardOptions& options) {
    std::array<Index, 3> most{};
    for (const Matmul& op : awkward_matmuls(options))
      most = {std::max(most[0], op.m), std::max(most[1], op.n), std::max(most[2], op.k)};
    return most;
  };
  CHECK(longest({}) == std::array<Index, 3>{4099, 4099, 4099});
  CHECK(longest({.longest = 0}) == std::array<Index, 3>{37, 37, 37});
  CHECK(
      std::ranges::any_of(awkward_convs(), [](const Conv& op) { return op.in_channels / op.groups > 4000; }));
  CHECK(std::ranges::any_of(awkward_pools(), [](const Pool& op) { return op.input.width > 4000; }));
}

}  // namespace flopwatch::test::traits
