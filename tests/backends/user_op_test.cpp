#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/tune/choose_kernel.hpp"
#include "flopwatch/verify.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::user_op {

/// y = x squared, on 4 rows of 3.
struct BareSquare {
  Index pitch = 3;
  std::optional<DType> dtype{};

  static constexpr std::string_view kind = "square";

  [[nodiscard]] Operands operands() const {
    const DType type = dtype.value_or(DType::f32);
    return {{.name = "x", .shape = {4, 3}, .dtype = type, .pitch = pitch},
            {.name = "y", .shape = {4, 3}, .dtype = type, .access = Access::write, .pitch = pitch}};
  }

  [[nodiscard]] std::string text() const {
    return detail::concat("square ", pitch, ' ', name_of(dtype.value_or(DType::f32)));
  }

  template <class T>
  void apply(const T* x, T* y) const {
    for (Index row = 0; row < 4; ++row) {
      for (Index i = row * pitch; i < (row * pitch) + 3; ++i) y[i] = x[i] * x[i];
    }
  }
};

struct Square : BareSquare {
  void reference(const Arguments& arguments) const {
    apply(arguments.get<double>("x"), arguments.get<double>("y"));
  }
};

Kernels own_kernels(const BareSquare& op) {
  return {{.name = "mine",
           .run = [op](const Arguments& given) { op.apply(given.get<float>("x"), given.get<float>("y")); }}};
}

TEST_CASE("a user's op is checked against its reference member") {
  const Square op{{.pitch = GENERATE(3, 50)}};
  const Check right = verify<float>(op, [&](const float* x, float* y) { op.apply(x, y); });
  INFO(right.message);
  CHECK(right.passed);
  CHECK(right.elements == 12);
  const Check wrong = verify<float>(op, [&](const float* x, float* y) {
    op.apply(x, y);
    y[(3 * op.pitch) + 2] += 0.001F;
  });
  CHECK_THAT(wrong.message, StartsWith("y[3, 2] is"));
}

TEST_CASE("a reference member alone lets an op run, in any type") {
  for (const AnyBackend& device : {reference_backend(), remote_backend()}) {
    for (const DType dtype : {DType::f64, DType::f32, DType::bf16}) {
      detail::OpBuffers buffers(device, Op(Square{{.pitch = 5}}, dtype));
      const detail::Choice choice = detail::choose_kernel(buffers, {});
      REQUIRE(choice.check);
      INFO(choice.check->message);
      CHECK(choice.check->passed);
    }
  }
}

TEST_CASE("a user's op runs on the instance that registered it, where that accepts it") {
  Reference device;
  const Op op(BareSquare{});
  CHECK(!device.supports(op));
  device.registry().add<BareSquare>(own_kernels,
                                    [](const BareSquare& square) { return square.dtype == DType::f32; });
  CHECK(device.supports(op));
  CHECK(!device.supports(Op(BareSquare{}, DType::f16)));
  CHECK(!Reference{}.supports(op));

  detail::OpBuffers buffers(device, op);
  const detail::Choice choice = detail::choose_kernel(buffers, {});
  CHECK(choice.kernel.name == "mine");
  CHECK(!choice.check);
  REQUIRE(choice.warnings.size() == 1);
  CHECK_THAT(choice.warnings[0], ContainsSubstring("was not checked"));
}

TEST_CASE("verify refuses an op that has no reference") {
  CHECK_THAT(refusal([] { return verify<float>(BareSquare{}, [](const float*, float*) {}); }),
             ContainsSubstring("give the op a `reference` member"));
}

}  // namespace flopwatch::test::user_op
