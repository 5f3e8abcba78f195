#pragma once

// Finds NaN and infinity in an array by their bits, which is quick and which -ffast-math cannot optimise
// away.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/nan.hpp"  // IWYU pragma: export

namespace flopwatch::detail {

/// Adding 1 to an exponent of all ones carries into the sign bit. A word holds several elements.
struct ExponentBits {
  std::uint64_t signs = 0;
  std::uint64_t lowest = 0;  ///< Of each exponent.
};

/// An integer type has none.
inline ExponentBits exponent_bits(DType dtype) {
  const auto width = static_cast<unsigned>(8 * size_of(dtype));
  ExponentBits bits;
  for (unsigned lane = 0; lane < 64 && is_floating(dtype); lane += width) {
    bits.signs |= std::uint64_t{1} << (lane + width - 1);
    bits.lowest |= std::uint64_t{1} << (lane + static_cast<unsigned>(facts(dtype).significand_bits) - 1);
  }
  return bits;
}

inline bool all_finite(std::span<const std::byte> bytes, DType dtype) {
  if (!is_floating(dtype)) return true;
  const ExponentBits bits = exponent_bits(dtype);
  std::uint64_t carries = 0;
  const auto add = [&](std::size_t first, std::size_t size) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + first, size);
    carries |= (word & (bits.signs - bits.lowest)) + bits.lowest;
  };
  const std::size_t whole = bytes.size() / 8 * 8;
  for (std::size_t i = 0; i < whole; i += 8) add(i, 8);
  if (whole < bytes.size()) add(whole, bytes.size() - whole);
  return (carries & bits.signs) == 0;
}

}  // namespace flopwatch::detail
