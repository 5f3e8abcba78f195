#pragma once

// Holds the checked elements of each output against their bounds.

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/check/conditioning.hpp"
#include "flopwatch/check/lost_bits.hpp"
#include "flopwatch/check/oracle.hpp"
#include "flopwatch/check/pattern.hpp"
#include "flopwatch/core/finite.hpp"

namespace flopwatch::detail {

inline constexpr double unbounded_error = std::numeric_limits<double>::max();

struct Judgement {
  double error = 0;
  Index checked = 0;
  Index wrong = 0;
  std::string worst{};     ///< The worst element and both its values, if any is wrong.
  std::string extent{};    ///< How many are wrong, and where they lie.
  std::string bits{};      ///< How many mantissa bits the kernel kept, if that explains the errors.
  Index zeros = 0;         ///< How many elements of the reference are 0.
  bool all_finite = true;  ///< Whether the reference is.
};

/// One for each operand. That of an input is empty.
using Judgements = std::vector<Judgement>;

inline bool has_wrong(const Judgements& all) {
  return std::ranges::any_of(all, [](const Judgement& one) { return one.wrong > 0; });
}

/// Takes the elements of one output, some at a time.
class OutputJudge {
 public:
  /// The operand and the storage must outlive it. With `locates`, it also finds where the wrong elements lie.
  /// Without `allows_nan`, NaN in the reference is a fault of the op.
  OutputJudge(const Operand& operand, const Storage& storage, bool locates, bool allows_nan)
      : operand_(&operand), storage_(&storage), allows_nan_(allows_nan) {
    if (locates) places_.emplace(Places{Census(operand), Census(operand)});
  }

  /// Gives how many of these are wrong, and notes those in `conditioning`, if there is one.
  Index add(const Expected& expected, const std::vector<double>& got, Conditioning* conditioning) {
    const Index wrong_before = judged_.wrong;
    judged_.zeros += std::ranges::count(expected.values, 0.0);
    const bool finite = all_finite(std::as_bytes(std::span(expected.values)), DType::f64) &&
                        all_finite(std::as_bytes(std::span(got)), DType::f64);
    for (std::size_t i = 0; i < got.size(); ++i, ++judged_.checked) {
      // Most elements are right, and no worse than the worst so far.
      if (finite && !places_ &&
          std::fabs(got[i] - expected.values[i]) <= std::min(most_.first, 1.0) * expected.bounds[i])
        continue;
      const Element element{expected.picks.offsets[i], got[i], expected.values[i], expected.bounds[i]};
      const Miss miss = miss_of(element);
      if (miss > most_) worst_ = element;
      most_ = std::max(most_, miss);
      if (places_) places_->checked.add(*operand_, storage_->described_offset(element.offset));
      if (miss.first <= 1) continue;
      ++judged_.wrong;
      if (places_) places_->wrong.add(*operand_, storage_->described_offset(element.offset));
      if (conditioning != nullptr)
        conditioning->add(expected.position, judged_.checked, element.expected,
                          miss.first < unbounded_error ? miss.second - element.bound : unbounded_error);
    }
    return judged_.wrong - wrong_before;
  }

  [[nodiscard]] Judgement judgement() const {
    Judgement all = judged_;
    all.error = most_.first;
    if (all.wrong == 0) return all;
    const std::string name = element_name(*operand_, storage_->described_offset(worst_.offset));
    if (is_nan(worst_.expected) && !allows_nan_) {
      all.worst =
          concat("the reference's ", name,
                 " is NaN; write every output, and set the inputs' `values` to where the op is defined");
      return all;
    }
    const auto digits = [](double value) { return format_number(value, std::chars_format::general, 9); };
    const std::string how_far = all.error < unbounded_error ? concat(", which is ", format_short(all.error),
                                                                     " times the error allowed")
                                                            : "";
    all.worst = concat(name, " is ", digits(worst_.got), " and should be ", digits(worst_.expected),
                       !is_finite(worst_.expected) || worst_.bound > 0 ? how_far : " exactly");
    const std::string pattern = places_ ? error_pattern(*operand_, places_->wrong, places_->checked) : "";
    all.extent = concat("; ", all.wrong, " of ", all.checked, " checked elements are wrong",
                        pattern.empty() ? "" : ": ", pattern);
    return all;
  }

 private:
  struct Element {
    Index offset = 0;
    double got = 0;
    double expected = 0;
    double bound = 0;
  };

  struct Places {
    Census wrong;
    Census checked;
  };

  /// The share of the bound, then the distance: exact bounds all tie.
  using Miss = std::pair<double, double>;

  /// A reference that should not be NaN is the worst of all, since it is the cause of whatever else is wrong.
  Miss miss_of(const Element& element) {
    const double farthest = unbounded_error / 2;
    if (is_nan(element.expected) && !allows_nan_) return {unbounded_error, unbounded_error};
    // The type may be too narrow for a finite answer.
    if (const double stored = is_finite(element.got) || !is_floating(operand_->dtype)
                                  ? element.expected
                                  : rounded_to(operand_->dtype, element.expected);
        !is_finite(stored)) {
      judged_.all_finite = false;
      const bool same =
          is_nan(stored) ? is_nan(element.got)
                         : std::bit_cast<std::uint64_t>(stored) == std::bit_cast<std::uint64_t>(element.got);
      return same ? Miss{0, 0} : Miss{unbounded_error, farthest};
    }
    const double distance =
        is_finite(element.got) ? std::min(std::fabs(element.got - element.expected), farthest) : farthest;
    if (distance == 0) return {0, 0};
    const bool bounded = element.bound > 0 && distance / farthest < std::min(element.bound, 1.0);
    return {bounded ? distance / element.bound : unbounded_error, distance};
  }

  const Operand* operand_;
  const Storage* storage_;
  bool allows_nan_;
  Judgement judged_;
  Miss most_{0, 0};
  Element worst_;
  std::optional<Places> places_;
};

/// Compares the slices' parts of each output of `op` with the oracle. With `names_bits`, widespread errors in
/// a product are tested for lost mantissa bits.
inline Judgements judge_outputs(const Op& op, std::span<const Slice> slices, const Oracle& oracle,
                                const ReadOutput& read, bool names_bits = false) {
  Conditioning conditioning(op);
  const auto compare = [&](bool again, bool explains) {
    std::vector<OutputJudge> judges;
    judges.reserve(op.operands().size());
    for (std::size_t i = 0; i < op.operands().size(); ++i)
      judges.emplace_back(
          op.operands()[i], oracle.storages()[i], explains && op.operands()[i].access != Access::read,
          oracle.fill() == Fill::hard || oracle.fill() == Fill::timed || oracle.numerics().any_signs);
    std::optional<std::string> bits;
    const ExpectedVisitor visit = [&](Expected& expected) {
      const std::vector<double> got = read(expected.position, expected.picks);
      if (again) conditioning.widen(expected);
      const Index wrong = judges[expected.position].add(expected, got, again ? nullptr : &conditioning);
      // A ReLU hides the errors of half of the elements.
      if (explains && names_bits && 4 * wrong > std::ssize(got) && !bits) bits = lost_bits(op, expected, got);
    };
    for (const Slice& slice : slices) oracle.expect(slice, visit);
    Judgements all(judges.size());
    std::ranges::transform(judges, all.begin(), &OutputJudge::judgement);
    all.back().bits = bits.value_or("");
    return all;
  };
  // Explaining is slow, so only a failure pays for it. A product's bounds allow for its conditioning already.
  Judgements judged = compare(false, false);
  if (!has_wrong(judged)) return judged;
  const bool is_stable = !is_product(op) && conditioning.measure(op, slices, oracle);
  // A kernel that returned before its threads were done may be right by now, and has still failed.
  if (Judgements again = compare(true, !is_stable); is_stable || has_wrong(again)) return again;
  return judged;
}

}  // namespace flopwatch::detail
