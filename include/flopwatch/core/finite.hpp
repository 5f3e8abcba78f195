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

inline bool all_finite(std::span<const std::byte> bytes, DType dtype) {
  if (!is_floating(dtype)) return true;
  // Adding 1 to an exponent of all ones carries into the sign bit. Each word holds several elements.
  const auto width = static_cast<unsigned>(8 * size_of(dtype));
  std::uint64_t signs = 0;
  std::uint64_t ones = 0;
  for (unsigned lane = 0; lane < 64; lane += width) {
    signs |= std::uint64_t{1} << (lane + width - 1);
    ones |= std::uint64_t{1} << (lane + static_cast<unsigned>(facts(dtype).significand_bits) - 1);
  }
  std::uint64_t carries = 0;
  const auto add = [&](std::size_t first, std::size_t size) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + first, size);
    carries |= (word & (signs - ones)) + ones;
  };
  const std::size_t whole = bytes.size() / 8 * 8;
  for (std::size_t i = 0; i < whole; i += 8) add(i, 8);
  if (whole < bytes.size()) add(whole, bytes.size() - whole);
  return (carries & signs) == 0;
}

}  // namespace flopwatch::detail
