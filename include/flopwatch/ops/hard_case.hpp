#pragma once

// Data on which a numerically fragile kernel goes wrong, and a stable one does not.

#include <cstdint>
#include <string_view>
#include <vector>

#include "flopwatch/ops/operand.hpp"

namespace flopwatch {

/// How the values of a hard case are laid out. A row runs along the operand's last axis.
enum class HardPattern : std::uint8_t {
  uniform,     ///< Uniform over `values`. It alone can be used for an integer input.
  magnitudes,  ///< Either sign, with a magnitude whose logarithm is uniform over `values`.
  late_peak,   ///< The usual data, with `values.high` at the end of each even row, and anywhere in each odd
               ///< one.
  early_peak,  ///< The same at the start of each even row.
  masked,      ///< Minus infinity in the first half of each row and at random after it, but not at its end.
  infinities,  ///< The usual data, with an infinity of either sign in one element of eight.
  nans,        ///< The usual data, with NaN in one element of eight.
  ends,        ///< Zero in all terms of a sum but its first, its last and one between them.
};

/// The data that one input gets in a hard case.
struct HardInput {
  std::string_view operand{};
  ValueRange values{};
  HardPattern pattern = HardPattern::uniform;
};

/// One fill of a check, in which some inputs have hard data. An op lists its cases in a member
/// `hard_cases()`.
struct HardCase {
  std::string_view name{};  ///< A literal, which the message of a failure quotes.
  std::vector<HardInput> inputs{};
};

using HardCases = std::vector<HardCase>;

}  // namespace flopwatch
