#pragma once

// The values of the hard cases, and which cases an op has.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/core/random.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

/// Gives the value of the element with this number, from the one that it would usually have.
using ValueAt = std::function<double(Index number, double usual)>;

inline Index longest_sum(const Op& op) {
  Index terms = 1;
  for (const Operand& operand : op.operands()) {
    if (operand.access != Access::read) terms = std::max(terms, operand.terms);
  }
  return terms;
}

/// Whether the case changes this operand. Zeros go only into an input that may hold them, and is summed.
inline bool is_changed_by(const HardCase& hard, const Op& op, const Operand& operand) {
  if (operand.access == Access::write || !is_floating(operand.dtype)) return false;
  if (!hard.operand.empty()) return hard.operand == operand.name;
  return hard.pattern != HardPattern::ends || (operand.values.low <= 0 && operand.values.high >= 0 &&
                                               element_count(operand.shape) % longest_sum(op) == 0);
}

inline bool is_finite_case(const HardCase& hard) {
  return hard.pattern != HardPattern::masked && hard.pattern != HardPattern::infinities &&
         hard.pattern != HardPattern::nans;
}

/// The op's own cases, and one for any long sum. A product needs none, since its integer fill is exact.
inline HardCases hard_cases_of(const Op& op) {
  HardCases cases = op.data().hard_cases != nullptr ? op.data().hard_cases(op) : HardCases{};
  const auto changes_any = [&](const HardCase& hard) {
    return std::ranges::any_of(op.operands(),
                               [&](const Operand& one) { return is_changed_by(hard, op, one); });
  };
  for (const HardCase& hard : cases) {
    if (!changes_any(hard))
      bad_input(op.text(), ": its hard case ", in_quotes(hard.name), " names no floating-point input");
    if (hard.pattern == HardPattern::magnitudes && std::min(hard.values.low, hard.values.high) <= 0)
      bad_input(op.text(), ": the magnitudes of its hard case ", in_quotes(hard.name), " must be above 0");
  }
  const HardCase ends{"end-weighted", {}, {}, HardPattern::ends};
  if (!is_product(op) && longest_sum(op) >= 64 && changes_any(ends)) cases.push_back(ends);
  return cases;
}

/// For a pattern that does not go by an element's place. Any other keeps the usual value.
inline double hard_value(const HardCase& hard, double usual, bool first, Random& random) {
  const auto [low, high] = hard.values;
  const double sign = random.bits() % 2 == 0 ? 1 : -1;
  const bool special = random.bits() % 8 == 0 || first;
  switch (hard.pattern) {
    case HardPattern::uniform: return random.uniform(low, high);
    case HardPattern::magnitudes: return sign * std::exp(random.uniform(std::log(low), std::log(high)));
    case HardPattern::infinities: return special ? sign * positive_infinity() : usual;
    case HardPattern::nans: return special ? not_a_number() : usual;
    case HardPattern::late_peak:
    case HardPattern::masked:
    case HardPattern::ends: break;
  }
  return usual;
}

/// Sums are taken to run along each axis that is as long as they are, or else over consecutive elements.
inline ValueAt ends_of_sums(const Operand& operand, Index terms, Index middle) {
  std::vector<Index> strides;
  Index stride = element_count(operand.shape);
  for (const Index extent : operand.shape) {
    stride /= extent;
    if (extent == terms) strides.push_back(stride);
  }
  if (strides.empty()) strides.push_back(1);
  const double extreme =
      operand.values.high >= -operand.values.low ? operand.values.high : operand.values.low;
  return [=](Index number, double usual) {
    for (const Index step : strides) {
      const Index term = number / step % terms;
      if (term == 0 || term == middle || term == terms - 1) return ((3 * extreme) + usual) / 4;
    }
    return 0.0;
  };
}

/// Empty for a pattern that does not go by an element's place.
inline ValueAt hard_values_by_place(const HardCase& hard, const Op& op, const Operand& operand,
                                    Random& random) {
  const Index width = operand.shape.empty() ? 1 : operand.shape.back();
  if (hard.pattern == HardPattern::ends)
    return ends_of_sums(operand, longest_sum(op), random.between(0, longest_sum(op) - 1));
  if (hard.pattern != HardPattern::late_peak && hard.pattern != HardPattern::masked) return {};
  return [width, hard, salt = random.bits(), never = -positive_infinity()](Index number, double usual) {
    const Index column = number % width;
    if (hard.pattern == HardPattern::late_peak) return column == width - 1 ? hard.values.high : usual;
    std::uint64_t state = salt + static_cast<std::uint64_t>(number);
    return column < width - 1 && (column < width / 2 || split_mix(state) % 4 == 0) ? never : usual;
  };
}

}  // namespace flopwatch::detail
