#pragma once

// The values of the hard cases, and which cases an op has.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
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

/// Null if the case leaves the operand as it usually is.
inline const HardInput* hard_input_for(const HardCase& hard, const Operand& operand) {
  const auto found = std::ranges::find(hard.inputs, operand.name, &HardInput::operand);
  return found == hard.inputs.end() ? nullptr : &*found;
}

inline bool is_finite_case(const HardCase& hard) {
  return std::ranges::none_of(hard.inputs, [](const HardInput& input) {
    return input.pattern == HardPattern::masked || input.pattern == HardPattern::infinities ||
           input.pattern == HardPattern::nans;
  });
}

inline void require_valid(const HardCase& hard, const Op& op) {
  for (const HardInput& input : hard.inputs) {
    const auto refuse = [&](std::string_view why) {
      bad_input(op.text(), ": in its hard case ", in_quotes(hard.name), ", ", in_quotes(input.operand), why);
    };
    const std::optional<std::size_t> position = op.position(input.operand);
    if (!position || op.operands()[*position].access == Access::write) refuse(" is no input");
    const auto [low, high] = input.values;
    if (!is_finite(low) || !is_finite(high) || low > high)
      refuse(" needs finite `values`, with the lower one first");
    if (!is_floating(op.operands()[position.value_or(0)].dtype) &&
        (input.pattern != HardPattern::uniform || std::ceil(low) > high))
      refuse(" holds integers, so it needs the uniform pattern and a whole number among its `values`");
    if (input.pattern == HardPattern::magnitudes && low <= 0) refuse(" needs magnitudes above 0");
  }
}

/// The op's own cases, and one for any long sum. A product needs none, since its integer fill is exact.
inline HardCases hard_cases_of(const Op& op) {
  HardCases cases = op.data().hard_cases != nullptr ? op.data().hard_cases(op) : HardCases{};
  for (const HardCase& hard : cases) require_valid(hard, op);
  if (is_product(op) || longest_sum(op) < 64) return cases;
  HardCase ends{"end-weighted"};
  for (const Operand& operand : op.operands()) {
    // Zeros go only into an input that may hold them, and is summed.
    if (operand.access != Access::write && is_floating(operand.dtype) && operand.values.low <= 0 &&
        operand.values.high >= 0 && element_count(operand.shape) % longest_sum(op) == 0)
      ends.inputs.push_back({operand.name, {}, HardPattern::ends});
  }
  if (!ends.inputs.empty()) cases.push_back(std::move(ends));
  return cases;
}

/// For a pattern that does not go by an element's place. Any other keeps the value that was drawn.
inline double hard_value(const HardInput& hard, double usual, bool first, Random& random) {
  const auto [low, high] = hard.values;
  const double sign = random.bits() % 2 == 0 ? 1 : -1;
  const bool special = random.bits() % 8 == 0 || first;
  switch (hard.pattern) {
    case HardPattern::magnitudes: return sign * std::exp(random.uniform(std::log(low), std::log(high)));
    case HardPattern::infinities: return special ? sign * positive_infinity() : usual;
    case HardPattern::nans: return special ? not_a_number() : usual;
    case HardPattern::uniform:
    case HardPattern::late_peak:
    case HardPattern::early_peak:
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
inline ValueAt hard_values_by_place(const HardInput& hard, const Op& op, const Operand& operand,
                                    Random& random) {
  const Index width = operand.shape.empty() ? 1 : operand.shape.back();
  if (hard.pattern == HardPattern::ends)
    return ends_of_sums(operand, longest_sum(op), random.between(0, longest_sum(op) - 1));
  if (hard.pattern == HardPattern::masked) {
    return [width, salt = random.bits(), never = -positive_infinity()](Index number, double usual) {
      const Index column = number % width;
      std::uint64_t state = salt + static_cast<std::uint64_t>(number);
      return column < width - 1 && (column < width / 2 || split_mix(state) % 4 == 0) ? never : usual;
    };
  }
  if (hard.pattern != HardPattern::late_peak && hard.pattern != HardPattern::early_peak) return {};
  // An odd row's peak lies a fixed stride on from the last one's.
  return [width, peak = hard.values.high, edge = hard.pattern == HardPattern::late_peak ? width - 1 : 0,
          stride = random.between(1, width)](Index number, double usual) {
    const Index row = number / width;
    return number - (row * width) == (row % 2 == 0 ? edge : row * stride % width) ? peak : usual;
  };
}

}  // namespace flopwatch::detail
