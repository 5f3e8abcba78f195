#pragma once

// Widens the bounds of an op that is ill-conditioned on its data. A backward-stable kernel gives the exact
// answer to inputs that are off by a few roundings, so it may be off by as much as those move the reference.
// How much that is gets measured, by running the reference on slightly changed inputs, and only for elements
// that fail without it.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "flopwatch/check/oracle.hpp"
#include "flopwatch/core/nan.hpp"

namespace flopwatch::detail {

class Conditioning {
 public:
  explicit Conditioning(const Op& op) : outputs_(op.operands().size()) {}

  /// Notes an element that misses its bound by `excess`. `place` counts the output's elements as they are
  /// visited.
  void add(std::size_t position, Index place, double expected, double excess) {
    Output& output = outputs_[position];
    if (output.misses.size() < most_misses) output.misses.push_back({place, expected, excess});
  }

  /// Returns whether the conditioning explains all that was noted.
  bool measure(const Op& op, std::span<const Slice> slices, const Oracle& oracle) {
    const ErrorGrowth growth(op, longest_sum(op), oracle.numerics());
    const auto respond = [&](std::uint64_t draw, double nudge, const Response& note) {
      std::vector<Cursor> cursors(outputs_.size());
      const Oracle moved = oracle.with_inputs(nudged(op, oracle.inputs(), draw, nudge));
      for (const Slice& slice : slices)
        moved.expect(slice, [&](const Expected& some) { visit_misses(some, cursors[some.position], note); });
    };
    for (std::uint64_t draw = 1; draw <= 16; ++draw) {
      respond(draw, tiny_nudge, [&](std::size_t position, Miss& miss, double response, double bound) {
        // A bound is about `growth` times the output's size, and a jump is a fair share of that size.
        miss.is_exact =
            miss.is_exact || response * growth.random > 0x1p-10 * bound ||
            is_exact_sum(miss.expected, op.operands()[position], oracle.fill(), oracle.numerics());
      });
      respond(draw, oracle.numerics().any_signs ? growth.alike : growth.random,
              [&](std::size_t position, Miss& miss, double response, double) {
                if (!miss.is_exact) miss.allowance = std::max(miss.allowance, 2 * response);
                outputs_[position].most_allowance =
                    std::max(outputs_[position].most_allowance, miss.allowance);
              });
      if (unexplained(1) == 0) return true;
      // One draw may happen to move a few elements by little, or to leave them on the flat side of a bend.
      if (draw > 1 && unexplained(100) > std::max<Index>(16, unexplained(0) / 2)) break;
    }
    return false;
  }

  /// Takes the elements of each output in the order in which they were noted.
  void widen(Expected& expected) {
    Output& output = outputs_[expected.position];
    Cursor& cursor = output.widened;
    for (std::size_t i = 0; i < expected.bounds.size(); ++i, ++cursor.place) {
      if (cursor.miss == most_misses) {
        expected.bounds[i] += output.most_allowance;
      } else if (cursor.miss < output.misses.size() && output.misses[cursor.miss].place == cursor.place) {
        expected.bounds[i] += output.misses[cursor.miss++].allowance;
      }
    }
  }

 private:
  /// Elements after so many misses all get the largest allowance among those.
  static constexpr std::size_t most_misses = std::size_t{1} << 18U;
  /// So small that a smooth op hardly moves, and a tie that it breaks stands out as a jump.
  static constexpr double tiny_nudge = 0x1p-36;

  struct Miss {
    Index place = 0;
    double expected = 0;
    double excess = 0;
    double allowance = 0;
    bool is_exact =
        false;  ///< It is a sum of whole numbers or turns on a tie, so rounding has no part in it.
  };

  /// Gets a miss, how far its reference has moved, and its bound.
  using Response = std::function<void(std::size_t position, Miss& miss, double response, double bound)>;

  struct Cursor {
    Index place = 0;
    std::size_t miss = 0;
  };

  struct Output {
    std::vector<Miss> misses{};
    double most_allowance = 0;
    Cursor widened{};
  };

  static OracleInputs nudged(const Op& op, const OracleInputs& inputs, std::uint64_t draw, double nudge) {
    return {inputs.storages,
            [&op, &inputs, draw, nudge](std::size_t position, std::span<const Index> offsets) {
              std::vector<double> values = inputs.read(position, offsets);
              const Random stream((draw * max_operands) + position, "nudge");
              for (std::size_t i = 0; is_floating(op.operands()[position].dtype) && i < values.size(); ++i) {
                Random own = stream;
                own.skip(offsets[i]);
                values[i] *= 1 + own.uniform(-nudge, nudge);
              }
              return values;
            }};
  }

  void visit_misses(const Expected& moved, Cursor& cursor, const Response& note) {
    std::vector<Miss>& misses = outputs_[moved.position].misses;
    const Index first = std::exchange(cursor.place, cursor.place + std::ssize(moved.values));
    for (; cursor.miss < misses.size() && cursor.place > misses[cursor.miss].place; ++cursor.miss) {
      Miss& miss = misses[cursor.miss];
      const std::size_t i = to_size(miss.place - first);
      const double response = std::fabs(moved.values[i] - miss.expected);
      if (is_finite(response)) note(moved.position, miss, response, moved.bounds[i]);
    }
  }

  /// How many of the misses are more than `times` their allowance.
  [[nodiscard]] Index unexplained(double times) const {
    Index count = 0;
    for (const Output& output : outputs_) {
      for (const Miss& miss : output.misses) count += miss.excess > times * miss.allowance ? 1 : 0;
    }
    return count;
  }

  std::vector<Output> outputs_;
};

}  // namespace flopwatch::detail
