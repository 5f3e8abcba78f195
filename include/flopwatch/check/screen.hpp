#pragma once

// Finds the wrong elements of a product of any size in a few passes over its operands. Both methods work out
// a product with few columns. They only name suspects, which the oracle then judges one by one.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "flopwatch/check/columns.hpp"
#include "flopwatch/check/oracle.hpp"

namespace flopwatch::detail {

/// Gives the elements with these numbers, which rise.
using ReadElements = std::function<std::vector<double>(std::vector<Index> numbers)>;

/// Calls `visit(number, narrow, column, value)` on each element of an operand. `narrow` is the number that it
/// has in an operand with `count` columns, if its column is that one's first.
template <std::invocable<Index, Index, Index, double> Visitor>
void for_each_element(const Operand& operand, const ColumnAxis& axis, Index count, const ReadElements& read,
                      const Visitor& visit) {
  constexpr Index at_once = 16384;
  const Index total = element_count(operand.shape);
  Index outer = 0;
  Index column = 0;
  Index inner = 0;
  for (Index number = 0; number < total;) {
    std::vector<Index> numbers(to_size(std::min(at_once, total - number)));
    std::iota(numbers.begin(), numbers.end(), number);
    for (const double value : read(std::move(numbers))) {
      visit(number++, outer + inner, column, value);
      if (++inner < axis.stride) continue;
      inner = 0;
      if (++column < axis.columns) continue;
      column = 0;
      outer += count * axis.stride;
    }
  }
}

/// A projection is exact only if the output is linear in the columns.
inline bool can_project(const Op& op) {
  const Epilogue* const epilogue = epilogue_of(op);
  return epilogue != nullptr && epilogue->activation == Activation::none &&
         epilogue->derivative == Activation::none;
}

class Screen {
 public:
  /// The op must be a product, and the oracle and `read` must outlive this.
  Screen(const Op& op, const Oracle& oracle, const ReadOutput& read, std::uint64_t seed)
      : op_(op),
        oracle_(&oracle),
        read_(&read),
        seed_(seed),
        output_(op.operands().size() - 1),
        axis_(op, output_) {}

  /// Freivalds' test, in blocks: adds up each block of columns with random weights, in the inputs and in the
  /// output. Returns the numbers of the elements in the blocks that differ.
  [[nodiscard]] std::vector<Index> suspects_by_projection() {
    const Operand& output = op_.operands().back();
    const double rounding = storage_error(oracle_->numerics().rounds_to.value_or(output.dtype),
                                          oracle_->numerics().accumulator, 1);
    // The rounding errors of a block then add up to far less than one element's bound.
    const Index block = std::clamp<Index>(output.terms / 8, 16, rounding > 0 ? 128 : 4096);
    Random random(seed_, enum_name(oracle_->fill()));
    for (Index column = 0; column < axis_.columns; ++column) {
      // With weights of one size, the errors of two columns that are swapped could cancel.
      const double sign = random.bits() % 2 == 0 ? 1 : -1;
      folds_.push_back({column / block, sign * random.uniform(1, 2)});
    }
    const Index count = divide_up(axis_.columns, block);
    const Expectation expected = narrow_product(count);
    const Numerics& numerics = oracle_->numerics();
    const Tolerance tolerance = numerics.tolerance.value_or(Tolerance{});
    // No term of the integer fill is above 4.
    const bool exact = oracle_->fill() == Fill::integers && numerics.algorithm == Algorithm::direct &&

                       4 * static_cast<double>(output.terms + 1) * unit_roundoff(numerics.accumulator) < 1;
    // A narrow type holds small whole numbers exactly too.
    const double held_exactly = exact && rounding > 0 ? 0.5 / rounding : 0;
    std::vector<double> sums(expected.values.size());
    std::vector<double> squares(sums.size());
    for_each_element(output, axis_, count, written(), [&](Index, Index first, Index column, double value) {
      const Fold& fold = folds_[to_size(column)];
      sums[to_size(first + (fold.column * axis_.stride))] += fold.weight * value;
      if (std::fabs(value) >= held_exactly || numerics.tolerance)
        squares[to_size(first + (fold.column * axis_.stride))] += fold.weight * value * fold.weight * value;
    });

    ColumnAxis narrow = axis_;
    narrow.columns = count;
    std::vector<Index> suspects;
    for (Index i = 0; i < std::ssize(sums); ++i) {
      const Index first = narrow.column_of(i) * block;
      const Index width = std::min(block, axis_.columns - first);
      const double root = std::sqrt(static_cast<double>(width));
      const double size = std::sqrt(squares[to_size(i)]);
      // A projected element's bound is about sqrt(width) times that of its parts. Storing those, or the
      // kernel's own tolerance, adds five deviations.
      const double limit = (exact ? 0x1p-12 : expected.bounds[to_size(i)] / 2 / root) +
                           (2.1 * rounding * size) +
                           (3 * ((1.5 * tolerance.absolute * root) + (tolerance.relative * size)));
      if (is_within(sums[to_size(i)] - expected.values[to_size(i)], limit)) continue;
      for (Index column = first; column < first + width; ++column)
        suspects.push_back(narrow.moved(i, column, axis_.columns));
    }
    return suspects;
  }

  /// For the repeated fill, in which each column of the output is a copy of one of the first.
  [[nodiscard]] std::vector<Index> suspects_by_repetition() {
    for (Index column = 0; column < axis_.columns; ++column)
      folds_.push_back({column % distinct_columns, column < distinct_columns ? 1.0 : 0.0});
    const Index count = std::min(distinct_columns, axis_.columns);
    const Expectation expected = narrow_product(count);
    std::vector<Index> suspects;
    for_each_element(op_.operands().back(), axis_, count, written(),
                     [&](Index number, Index first, Index column, double value) {
                       const std::size_t i = to_size(first + (folds_[to_size(column)].column * axis_.stride));
                       if (!is_within(value - expected.values[i], expected.bounds[i]))
                         suspects.push_back(number);
                     });
    return suspects;
  }

 private:
  /// The column of the narrow product that a column is added to, and with which weight.
  struct Fold {
    Index column;
    double weight;
  };

  struct Expectation {
    std::vector<double> values;
    std::vector<double> bounds;
  };

  static bool is_within(double difference, double limit) {
    return is_finite(difference) && std::fabs(difference) <= limit;
  }

  [[nodiscard]] ReadElements written() const {
    return [this](std::vector<Index> numbers) {
      return (*read_)(output_, Picks(std::move(numbers), oracle_->storages()[output_]));
    };
  }

  [[nodiscard]] std::vector<double> folded(std::size_t position, const Operand& narrow, Index count) const {
    std::vector<double> values(to_size(element_count(narrow.shape)));
    const ColumnAxis axis(op_, position);
    const ReadElements read = [&](std::vector<Index> numbers) {
      oracle_->storages()[position].to_offsets(numbers);
      return oracle_->inputs().read(position, numbers);
    };
    for_each_element(op_.operands()[position], axis, count, read,
                     [&](Index, Index first, Index column, double value) {
                       const Fold& fold = folds_[to_size(column)];
                       values[to_size(first + (fold.column * axis.stride))] += fold.weight * value;
                     });
    return values;
  }

  /// The product of the first operand with the folded others, which have `count` columns.
  [[nodiscard]] Expectation narrow_product(Index count) const {
    const Op narrow = op_.data().with_columns(op_, count);
    Storages storages = described_storages(narrow);
    storages.front() = oracle_->storages().front();
    OperandValues inputs(storages.size());
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      if (narrow.operands()[i].access != Access::write) inputs[i] = folded(i, narrow.operands()[i], count);
    }
    const auto read = [&](std::size_t position, std::span<const Index> offsets) {
      if (position == 0) return oracle_->inputs().read(0, offsets);
      std::vector<double> values(offsets.size());
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = inputs[position][to_size(offsets[i])];
      return values;
    };
    const std::vector<double> zeros(to_size(element_count(narrow.operands().back().shape)));
    Expectation all{zeros, zeros};
    oracle_->with_inputs({std::move(storages), read}).expect(Slice::whole(narrow), [&](const Expected& some) {
      for (std::size_t i = 0; i < some.values.size(); ++i) {
        all.values[to_size(some.picks.offsets[i])] = some.values[i];
        all.bounds[to_size(some.picks.offsets[i])] = some.bounds[i];
      }
    });
    return all;
  }

  Op op_;
  const Oracle* oracle_;
  const ReadOutput* read_;
  std::uint64_t seed_;
  std::size_t output_;
  ColumnAxis axis_;
  std::vector<Fold> folds_;
};

}  // namespace flopwatch::detail
