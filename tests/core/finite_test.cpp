#include "flopwatch/core/finite.hpp"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "support/catch.hpp"

namespace flopwatch::test::finite {

TEMPLATE_TEST_CASE("all_finite finds one NaN or infinity at any place", "", double, float, Half, BFloat16) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  for (std::size_t count = 1; count < 12; ++count) {
    const std::vector<TestType> sound(count, static_cast<TestType>(-60000.0F));
    CHECK(detail::all_finite(std::as_bytes(std::span(sound)), dtype_of<TestType>));
    for (std::size_t i = 0; i < count; ++i) {
      for (const float bad : {infinity, -infinity, std::numeric_limits<float>::quiet_NaN()}) {
        std::vector<TestType> values = sound;
        values[i] = static_cast<TestType>(bad);
        CAPTURE(count, i, bad);
        CHECK(!detail::all_finite(std::as_bytes(std::span(values)), dtype_of<TestType>));
      }
    }
  }
}

TEST_CASE("all_finite agrees with the exponent of every 16-bit pattern") {
  int disagreements = 0;
  for (unsigned bits = 0; bits <= 0xffffU; ++bits) {
    const std::vector<std::uint16_t> lanes(5, static_cast<std::uint16_t>(bits));
    const auto bytes = std::as_bytes(std::span(lanes));
    if (detail::all_finite(bytes, DType::f16) != ((bits & 0x7c00U) != 0x7c00U)) ++disagreements;
    if (detail::all_finite(bytes, DType::bf16) != ((bits & 0x7f80U) != 0x7f80U)) ++disagreements;
  }
  CHECK(disagreements == 0);
}

TEST_CASE("integers, extremes and nothing at all are finite") {
  const std::vector<std::int32_t> ones(3, -1);
  CHECK(detail::all_finite(std::as_bytes(std::span(ones)), DType::i32));
  CHECK(detail::all_finite({}, DType::f32));
  CHECK(detail::is_finite(std::numeric_limits<double>::lowest()));
  CHECK(detail::is_finite(std::numeric_limits<double>::denorm_min()));
  CHECK(!detail::is_finite(std::nan("")));
}

TEST_CASE("NaN and infinity are made and told apart as the standard library does it") {
  using Limits = std::numeric_limits<double>;
  CHECK(std::isnan(detail::not_a_number()));
  CHECK(detail::positive_infinity() == Limits::infinity());
  for (const double size :
       {0.0, Limits::max(), Limits::infinity(), Limits::quiet_NaN(), Limits::signaling_NaN()}) {
    for (const double value : {size, -size}) {
      CAPTURE(value);
      CHECK(detail::is_nan(value) == std::isnan(value));
      CHECK(detail::is_finite(value) == std::isfinite(value));
    }
  }
}

}  // namespace flopwatch::test::finite
