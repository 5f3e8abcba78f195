#pragma once

// Makes and recognises NaN and infinity in a way that survives -ffast-math. Under that flag std::isnan is
// always false, and clang also sees through a plain test of the bits and drops a constant NaN. So the bits
// pass through a volatile. This file is C++17.

#include <cstdint>
#include <cstring>

namespace flopwatch::detail {

inline constexpr std::uint64_t infinity_bits = std::uint64_t{0x7ff} << 52U;

inline std::uint64_t hidden_from_optimizer(std::uint64_t bits) {
  const volatile std::uint64_t hidden = bits;
  return hidden;
}

inline std::uint64_t magnitude_bits(double value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return hidden_from_optimizer(bits) & ~(std::uint64_t{1} << 63U);
}

inline double double_with_bits(std::uint64_t bits) {
  bits = hidden_from_optimizer(bits);
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline bool is_finite(double value) { return magnitude_bits(value) < infinity_bits; }
inline bool is_nan(double value) { return magnitude_bits(value) > infinity_bits; }

inline double not_a_number() { return double_with_bits(infinity_bits | (std::uint64_t{1} << 51U)); }
inline double positive_infinity() { return double_with_bits(infinity_bits); }

}  // namespace flopwatch::detail
