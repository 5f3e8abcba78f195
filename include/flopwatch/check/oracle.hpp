#pragma once

// The float64 answer for each output element of a slice. However large that is, it is worked out in parts of
// a bounded size, in time that is linear in the op's.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "flopwatch/check/bounds.hpp"
#include "flopwatch/check/streamed_reference.hpp"

namespace flopwatch::detail {

/// How many float64 numbers the oracle holds at once, which is 67 MB.
inline constexpr Index oracle_elements = Index{1} << 23;

inline bool has_oracle(const Op& op) { return op.reference() != nullptr; }

/// Empty once the slice is small enough, or cannot be halved.
inline std::vector<Slice> halves_for_oracle(const Slice& slice, Index most_elements) {
  const Op& op = slice.op();
  const Index held = is_product(op) ? 16 * element_count(op.operands().back().shape) : elements_of(op);
  // Parts that fit in a cache are quicker. Where sums are long, though, each part would reach over all rows.
  const bool prefers_small = !is_product(op) && held > (Index{1} << 16) && longest_sum(op) <= 16384;
  if (held <= most_elements) return prefers_small ? slice.halves(false) : std::vector<Slice>{};
  // A bound goes by an output's usual size, so outputs that have one element for each row or channel keep a
  // few.
  return slice.halves(!is_product(op) && op.data().streamed_reference == nullptr);
}

/// What the oracle holds on the host beyond its usual bound. That is 0 but for an op that has no `slice`, and
/// for a few ops where a single column, head or row is larger than the bound.
inline Index oversize_oracle_bytes(Slice slice) {
  if (is_product(slice.op()) || slice.op().data().streamed_reference != nullptr) return 0;
  for (std::vector<Slice> halves; !(halves = halves_for_oracle(slice, oracle_elements)).empty();)
    slice = halves.back();
  const Op& op = slice.op();
  Index bytes = product({sum({elements_of(op), op.data().reference_scratch}), size_of(DType::f64)});
  for (const Operand& operand : op.operands()) {
    if (!is_floating(operand.dtype)) bytes = sum({bytes, stored_bytes(operand)});
  }
  return std::max<Index>(bytes - (oracle_elements * size_of(DType::f64)), 0);
}

class Oracle {
 public:
  Oracle(OracleInputs inputs, Fill fill, const Numerics& numerics, Index most_elements = oracle_elements)
      : inputs_(std::move(inputs)), fill_(fill), numerics_(numerics), most_(most_elements) {}

  [[nodiscard]] const Storages& storages() const { return inputs_.storages; }

  [[nodiscard]] const OracleInputs& inputs() const { return inputs_; }
  [[nodiscard]] Fill fill() const { return fill_; }
  [[nodiscard]] const Numerics& numerics() const { return numerics_; }

  [[nodiscard]] Oracle with_inputs(OracleInputs inputs) const {
    return {std::move(inputs), fill_, numerics_, most_};
  }

  /// Visits every output element of the slice, some at a time.
  void expect(const Slice& slice, const ExpectedVisitor& visit) const {
    const std::vector<Slice> halves = halves_for_oracle(slice, most_);
    for (const Slice& half : halves) expect(half, visit);
    if (!halves.empty()) return;
    const Op& op = slice.op();
    if (is_product(op)) {
      expect_product(slice, whole_box(op.operands().back().shape), visit);
    } else if (elements_of(op) > most_ && op.data().streamed_reference != nullptr) {
      expect_streamed(slice, visit);
    } else {
      expect_whole(slice, visit);
    }
  }

 private:
  using Change = std::function<double(double)>;

  [[nodiscard]] Index at_once() const { return std::max<Index>(most_ / 32, 1); }

  void visit_general(const Slice& slice, std::size_t position, Index first, std::vector<double> values,
                     const std::vector<OutputSize>& sizes, const ExpectedVisitor& visit) const {
    const Box whole = whole_box(slice.op().operands()[position].shape);
    Picks picks(slice.numbers(position, whole, {first, std::ssize(values)}), storages()[position]);
    std::vector<double> bounds = general_bounds(slice.op(), position, values, sizes, fill_, numerics_);
    Expected expected{position, std::move(picks), std::move(values), std::move(bounds)};
    visit(expected);
  }

  void expect_whole(const Slice& slice, const ExpectedVisitor& visit) const {
    const Operands& operands = slice.op().operands();
    OperandValues values;
    for (std::size_t i = 0; i < operands.size(); ++i)
      values.push_back(inputs_.values(slice, i, whole_box(operands[i].shape)));
    evaluate(slice.op(), values);
    std::vector<OutputSize> sizes(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].access == Access::read) continue;
      for (const double value : values[i]) sizes[i].add(value);
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Index count = operands[i].access == Access::read ? 0 : std::ssize(values[i]);
      for (Index first = 0; first < count; first += at_once()) {
        const auto begin = values[i].begin() + first;
        visit_general(slice, i, first, {begin, begin + std::min(at_once(), count - first)}, sizes, visit);
      }
    }
  }

  /// An output's usual size is that of its elements so far.
  void expect_streamed(const Slice& slice, const ExpectedVisitor& visit) const {
    std::vector<OutputSize> sizes(slice.op().operands().size());
    const StreamedOperands operands(slice, inputs_, at_once(),
                                    [&](std::size_t position, Index first, std::vector<double> values) {
                                      for (const double value : values) sizes[position].add(value);
                                      // A norm's bounds need its mean and its inverse deviation, which are
                                      // its last outputs.
                                      for (const std::size_t from_end : {1U, 2U}) {
                                        if (position + from_end < sizes.size())
                                          operands.flush(sizes.size() - from_end);
                                      }
                                      visit_general(slice, position, first, std::move(values), sizes, visit);
                                    });
    slice.op().data().streamed_reference(slice.op(), operands);
    for (std::size_t i = 0; i < sizes.size(); ++i) operands.flush(i);
  }

  /// `window` is a part of the output. Only a convolution's can be too large, by its images or its filters.
  void expect_product(const Slice& slice, Box window, const ExpectedVisitor& visit) const {
    const Op& op = slice.op();
    const std::size_t axis = window[1].count > window[2].count ? 1 : 2;
    if (window.size() == 4 && 16 * elements_in(window) > most_ && window[axis].count > 1) {
      for (const IndexRange half : halves_of(window[axis])) {
        window[axis] = half;
        expect_product(slice, window, visit);
      }
      return;
    }
    const std::size_t output = op.operands().size() - 1;
    OperandValues others(output + 1);
    for (std::size_t i = 2; i <= output; ++i)
      others[i] = inputs_.values(slice, i, op.operands()[i].name == "bias" ? Box{window.back()} : window);
    const ProductSums all = sums(slice, window, {});
    std::vector<double> values = with_epilogue(op, others, all.values);
    std::vector<double> bounds = product_bounds(op, others, all, values, fill_, numerics_);
    Expected expected{
        output, Picks(slice.numbers(output, window, {0, elements_in(window)}), storages()[output]),
        std::move(values), std::move(bounds),
        [&](const Change& change) { return with_epilogue(op, others, sums(slice, window, change).values); }};
    visit(expected);
  }

  /// Of a product's two inputs, in place.
  static OperandValues& drop_signs(OperandValues& operands) {
    for (const std::size_t i : {0U, 1U}) {
      for (double& value : operands[i]) value = std::fabs(value);
    }
    return operands;
  }

  /// Applies `change`, if there is one, to each element of the two inputs first.
  [[nodiscard]] ProductSums sums(const Slice& slice, const Box& window, const Change& change) const {
    const std::vector<double> zeros(to_size(elements_in(window)));
    ProductSums all{zeros, zeros};
    const auto add = [&](const Op& piece, const PieceBoxes& boxes) {
      OperandValues values(3);
      values[2].resize(to_size(elements_in(boxes[2])));
      for (const std::size_t i : {0U, 1U}) {
        values[i] = inputs_.values(slice, i, boxes[i]);
        if (change) std::ranges::transform(values[i], values[i].begin(), change);
      }
      const auto add_product = [&](OperandValues& operands, std::vector<double>& total) {
        evaluate(piece, operands);
        add_overlap(operands[2], boxes[2], total, window);
      };
      // A second thread needs its own copy, for which only a small piece leaves room.
      if (inputs_.threads > 1 && piece.data().is_built_in && 2 * elements_of(piece) <= most_) {
        OperandValues copy = values;
        share_work(inputs_.threads, 2, [&](Index part) {
          part == 0 ? add_product(values, all.values) : add_product(drop_signs(copy), all.magnitudes);
        });
      } else {
        add_product(values, all.values);
        add_product(drop_signs(values), all.magnitudes);
      }
    };
    slice.op().data().for_each_piece(slice.op(), window, most_, add);
    return all;
  }

  OracleInputs inputs_;
  Fill fill_;
  Numerics numerics_;
  Index most_;
};

}  // namespace flopwatch::detail
