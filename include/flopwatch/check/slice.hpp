#pragma once

// Where float64 would take too long on a whole op, the check takes a smaller op out of it: some rows and
// columns of a matmul, some images and channels of a convolution. Sums keep their full length, images keep
// every pixel, and the first and last index of each axis are always in.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/core/random.hpp"
#include "flopwatch/ops/box.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

/// Over all operands.
inline Index elements_of(const Op& op) {
  Index count = 0;
  for (const Operand& operand : op.operands()) count = sum({count, stored_elements(operand)});
  return count;
}

class Slice final : private Slicer {
 public:
  /// `budget` is about how many multiply-adds the float64 product may take. Other ops get a sixteenth, in
  /// elements.
  Slice(const Op& op, Index budget, std::uint64_t seed)
      : whole_(op), op_(op), budget_(budget), whole_elements_(elements_of(op)), random_(seed, "sample") {
    // Only an op that cannot be cut further has more elements.
    const Index most_elements = std::max<Index>(budget / 8, 1 << 16);
    for (bool done = false; !done && budget_ > 0; budget_ /= 2) {
      chosen_.clear();
      make_op();
      done = is_least_ || elements_of(op_) <= most_elements;
    }
  }

  /// The slice that has every index.
  static Slice whole(const Op& op) { return {op, largest_index, 1}; }

  [[nodiscard]] bool is_whole() const {
    return std::ranges::all_of(
        chosen_, [](const auto& entry) { return entry.second.used.count == entry.second.extent; });
  }

  /// Whether the reference of the whole op costs no more than a few passes over its operands.
  [[nodiscard]] bool is_light() const { return whole_cost_ <= 64 * static_cast<double>(whole_elements_); }

  /// For a part of a whole slice: whether it has the element with this number.
  [[nodiscard]] bool holds(std::size_t position, Index number) const {
    const Operand& operand = whole_.operands()[position];
    const auto has = [](const Indices& indices, Index index) {
      return indices.extent == 0 || (index >= indices.used.first && index < indices.used.end());
    };
    for (std::size_t axis = operand.shape.size(); axis-- > 0; number /= operand.shape[axis]) {
      const AxisIndex on = index_on(letter_of(operand, axis));
      const Index index = number % operand.shape[axis];
      const bool inside =
          on.outer ? has(*on.outer, index / on.inner.extent) && has(on.inner, index % on.inner.extent)
                   : has(on.inner, index);
      if (!inside) return false;
    }
    return true;
  }

  /// The smaller op. One that has no `slice` member is left as it is.
  [[nodiscard]] const Op& op() const { return op_; }

  /// Two slices that together have the outputs of this one, or none if it cannot be halved. Unless
  /// `down_to_one`, each axis keeps the few indices that the least slice has.
  [[nodiscard]] std::vector<Slice> halves(bool down_to_one) const {
    std::optional<char> longest;
    Index most = 1;
    for (const auto& [letter, indices] : chosen_) {
      const Index times = indices.used.count / (down_to_one ? 1 : indices.least);
      if (times > most) longest = letter;
      most = std::max(most, times);
    }
    std::vector<Slice> both;
    if (!longest) return both;
    for (const IndexRange half : halves_of(chosen_.at(*longest).used)) {
      Slice& part = both.emplace_back(*this);
      part.chosen_.at(*longest).used = half;
      part.make_op();
    }
    return both;
  }

  /// For `some` of the elements in `box`, which is a part of the smaller op's operand: the number that each
  /// has in the whole op's, in rising order.
  [[nodiscard]] std::vector<Index> numbers(std::size_t position, const Box& box, IndexRange some) const {
    const Operand& operand = whole_.operands()[position];
    if (box.empty()) return {0};
    std::vector<AxisIndex> indices;
    indices.reserve(box.size());
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      indices.push_back(index_on(letter_of(operand, axis)));
    const IndexRange columns = box.back();
    std::vector<Index> all(to_size(some.count));
    // All rows have the same columns, so one that follows a whole row is that row, moved.
    Index last_start = 0;
    for (Index next = some.first, row = next / columns.count, column = next % columns.count;
         next < some.end(); ++row, column = 0) {
      Index start = 0;
      Index stride = operand.shape.back();
      Index rest = row;
      for (std::size_t axis = box.size() - 1; axis-- > 0;) {
        const Index outer = axis == 0 ? 0 : rest / box[axis].count;
        start += indices[axis](box[axis].first + rest - (outer * box[axis].count)) * stride;
        stride *= operand.shape[axis];
        rest = outer;
      }
      const Index count = std::min(columns.count - column, some.end() - next);
      Index* const run = all.data() + (next - some.first);
      if (next - some.first >= columns.count) {
        for (Index i = 0; i < count; ++i) run[i] = run[i - columns.count] - last_start + start;
      } else if (const AxisIndex& last = indices.back();
                 !last.outer && last.inner.picked == last.inner.extent) {
        for (Index i = 0, first = start + last(columns.first + column); i < count; ++i) run[i] = first + i;
      } else {
        for (Index i = 0; i < count; ++i) run[i] = start + last(columns.first + column + i);
      }
      next += count;
      last_start = start;
    }
    return all;
  }

  /// The same for a whole operand.
  [[nodiscard]] std::vector<Index> numbers(const Operand& operand) const {
    const std::size_t position = whole_.position(operand.name).value_or(0);
    const Box whole = whole_box(op_.operands()[position].shape);
    return numbers(position, whole, {0, elements_in(whole)});
  }

 private:
  /// `picked` indices of an axis: the two ends, and one at random from each stretch between them. They are
  /// computed when needed, since there may be billions.
  struct Indices {
    Index extent = 0;
    Index picked = 0;
    Index least = 1;
    IndexRange used{};  ///< Those of the picked that a half has.
    Random random{0};

    [[nodiscard]] Index operator()(Index place) const {
      place += used.first;
      if (picked == extent || place == 0) return place;
      if (place == picked - 1) return extent - 1;
      const Index length = (extent - 2) / (picked - 2);
      const Index longer = (extent - 2) % (picked - 2);
      Random own = random;
      own.skip(place);
      return 1 + ((place - 1) * length) + std::min(place - 1, longer) +
             own.between(0, length - (place <= longer ? 0 : 1));
    }
  };

  /// Turns an index of the smaller op into that of the whole.
  struct AxisIndex {
    Indices inner{};
    std::optional<Indices> outer{};

    [[nodiscard]] Index operator()(Index place) const {
      if (!outer) return inner(place);
      return ((*outer)(place / inner.used.count) * inner.extent) + inner(place % inner.used.count);
    }
  };

  [[nodiscard]] AxisIndex index_on(char letter) const {
    const auto indices = [&](char which, Index extent) {
      const auto found = chosen_.find(which);
      return found != chosen_.end() ? found->second : Indices{extent, extent, 1, {0, extent}};
    };
    const auto nested = nested_.find(letter);
    if (nested == nested_.end()) return {indices(letter, 0)};
    return {indices(nested->second.inner, nested->second.inner_extent), indices(nested->second.outer, 0)};
  }

  void make_op() {
    const auto slice = whole_.data().slice;
    if (slice == nullptr) return;
    op_ = slice(whole_, *this);
    require_named_axes();
  }

  /// An axis that shrinks without its letter would be checked at its start alone, and a wrong kernel could
  /// pass.
  void require_named_axes() const {
    if (op_.operands().size() != whole_.operands().size())
      bad_input(whole_.text(), ": its `slice` changes the number of operands");
    for (std::size_t i = 0; i < whole_.operands().size(); ++i) {
      const Operand& whole = whole_.operands()[i];
      const Shape& part = op_.operands()[i].shape;
      bool agrees = part.size() == whole.shape.size();
      for (std::size_t axis = 0; agrees && axis < part.size(); ++axis) {
        const char letter = letter_of(whole, axis);
        const auto cut = chosen_.find(letter);
        agrees = nested_.contains(letter) ||
                 (cut == chosen_.end()
                      ? part[axis] == whole.shape[axis]
                      : cut->second.extent == whole.shape[axis] && part[axis] == cut->second.used.count);
      }
      if (!agrees)
        bad_input(whole_.text(), ": its `slice` turns ", whole.name, " from ", format_shape(whole.shape),
                  " into ", format_shape(part), ", which its axes ", in_quotes(whole.axes),
                  " do not explain; give each axis that is cut the same letter in the operand's `axes` and "
                  "in `cut`");
    }
  }

  /// An axis of one element is never cut.
  static char letter_of(const Operand& operand, std::size_t axis) {
    return operand.shape[axis] > 1 && axis < operand.axes.size() ? operand.axes[axis] : ' ';
  }

  void nest(char letter, NestedAxis parts) override { nested_[letter] = parts; }

  /// Sets each axis to the number of its indices, and chooses those first if there are none.
  void cut(std::initializer_list<SliceAxis> axes, Index cost) override {
    for (const SliceAxis& axis : axes) {
      if (axis.letter == ' ' || axis.extent == nullptr || axis.least < 1 || cost < 1)
        bad_input(whole_.text(), ": `cut` needs a letter, an extent, and a `least` and a cost of 1 or more");
    }
    if (chosen_.empty() && axes.size() > 0) choose(axes, cost);
    for (const SliceAxis& axis : axes) {
      if (!chosen_.contains(axis.letter))
        bad_input(whole_.text(), ": its `slice` must call `cut` once, with all of the axes");
      *axis.extent = chosen_.at(axis.letter).used.count;
    }
  }

  /// Halves the longest axis until `cost` per combination fits the budget, then picks that many of each.
  void choose(std::initializer_list<SliceAxis> axes, Index cost) {
    whole_cost_ = static_cast<double>(cost);
    for (const SliceAxis& axis : axes) {
      chosen_[axis.letter] = {.extent = *axis.extent, .least = axis.least, .random = Random(random_.bits())};
      whole_cost_ *= static_cast<double>(*axis.extent);
    }
    for (;;) {
      Index total = cost;
      for (const SliceAxis& axis : axes) total *= *axis.extent;
      const SliceAxis& longest = *std::ranges::max_element(axes, {}, [](const SliceAxis& axis) {
        return static_cast<double>(*axis.extent) / static_cast<double>(axis.least);
      });
      is_least_ = *longest.extent <= longest.least;
      if (total <= budget_ || is_least_) break;
      *longest.extent = std::max(*longest.extent / 2, longest.least);
    }
    for (const SliceAxis& axis : axes) {
      Indices& indices = chosen_[axis.letter];
      indices.picked = indices.used.count = *axis.extent;
    }
  }

  Op whole_;
  Op op_;
  Index budget_;
  Index whole_elements_;
  double whole_cost_ = 0;
  bool is_least_ = true;
  Random random_;
  std::map<char, Indices> chosen_;
  std::map<char, NestedAxis> nested_;
};

}  // namespace flopwatch::detail
