#pragma once

// Data on which a numerically fragile kernel goes wrong, and a stable one does not.

#include <cstdint>
#include <string_view>
#include <vector>

#include "flopwatch/ops/operand.hpp"

namespace flopwatch {

/// How the values of a hard case are laid out. A row runs along the operand's last axis.
enum class HardPattern : std::uint8_t {
  uniform,     ///< Uniform over the case's `values`.
  magnitudes,  ///< Either sign, with a magnitude whose logarithm is uniform over `values`.
  late_peak,   ///< The usual data, but the last element of each row is `values.high`.
  masked,      ///< Minus infinity in the first half of each row and at random after it, but not at its end.
  infinities,  ///< The usual data, with an infinity of either sign in one element of eight.
  nans,        ///< The usual data, with NaN in one element of eight.
  ends,        ///< Zero in all terms of a sum but its first, its last and one between them.
};

/// One run of a check in which one input has hard data. An op lists its cases in a member `hard_cases()`.
struct HardCase {
  std::string_view name{};  ///< A literal, which the message of a failure quotes.
  std::string_view
      operand{};  ///< The input that gets the data. Empty stands for all that are floating-point.
  ValueRange values{};
  HardPattern pattern = HardPattern::uniform;
};

using HardCases = std::vector<HardCase>;

}  // namespace flopwatch
