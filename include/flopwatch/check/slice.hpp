#pragma once

// Where float64 would take too long on a whole op, the check takes a smaller op out of it: some rows and
// columns of a matmul, some images and channels of a convolution. Sums keep their full length, images keep
// every pixel, and the first and last index of each axis are always in.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/check/box.hpp"
#include "flopwatch/core/random.hpp"
#include "flopwatch/ops/catalog.hpp"

namespace flopwatch::detail {

/// Over all operands.
inline Index elements_of(const Op& op) {
  Index count = 0;
  for (const Operand& operand : op.operands()) count = sum({count, stored_elements(operand)});
  return count;
}

class Slice {
 public:
  /// `budget` is about how many multiply-adds the float64 product may take. Other ops get a sixteenth, in
  /// elements.
  Slice(const Op& op, Index budget, std::uint64_t seed)
      : whole_(op), op_(op), budget_(budget), random_(seed, "sample") {
    // Only an op that cannot be cut further has more elements.
    const Index most_elements = std::max<Index>(budget / 8, 1 << 16);
    for (bool done = false; !done && budget_ > 0; budget_ /= 2) {
      chosen_.clear();
      make_op();
      done = is_least_ || elements_of(op_) <= most_elements;
    }
  }

  /// The smaller op. A built-in one has dense operands, and a user's is left as it is.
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
      indices.push_back(
          index_on(operand.shape[axis] > 1 && axis < operand.axes.size() ? operand.axes[axis] : ' '));
    const IndexRange columns = box.back();
    std::vector<Index> all;
    all.reserve(to_size(some.count));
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
      const bool repeats = std::ssize(all) >= columns.count;
      for (; column < columns.count && next < some.end(); ++column, ++next) {
        all.push_back(repeats ? all[all.size() - to_size(columns.count)] - last_start + start
                              : start + indices.back()(columns.first + column));
      }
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
  struct Axis {
    char letter;
    Index* extent;
    Index least;
  };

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

  /// An axis that runs over two others, as channels do over the groups and the channels within one.
  struct Nesting {
    char outer;
    char inner;
    Index inner_extent;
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
    for_each_op_type([&]<class D>(const D&) {
      if (whole_.as<D>() == nullptr) return;
      D smaller = *whole_.as<D>();
      shrink(smaller);
      op_ = Op(smaller);
    });
  }

  /// Sets each axis to the number of its indices, and chooses those first if there are none.
  void cut(const std::vector<Axis>& axes, Index cost) {
    if (chosen_.empty()) choose(axes, cost);
    for (const Axis& axis : axes) *axis.extent = chosen_.at(axis.letter).used.count;
  }

  /// Halves the longest axis until `cost` per combination fits the budget, then picks that many of each.
  void choose(const std::vector<Axis>& axes, Index cost) {
    for (const Axis& axis : axes)
      chosen_[axis.letter] = {.extent = *axis.extent, .least = axis.least, .random = Random(random_.bits())};
    for (;;) {
      Index total = cost;
      for (const Axis& axis : axes) total *= *axis.extent;
      const Axis& longest = *std::ranges::max_element(axes, {}, [](const Axis& axis) {
        return static_cast<double>(*axis.extent) / static_cast<double>(axis.least);
      });
      is_least_ = *longest.extent <= longest.least;
      if (total <= budget_ || is_least_) break;
      *longest.extent = std::max(*longest.extent / 2, longest.least);
    }
    for (const Axis& axis : axes) {
      Indices& indices = chosen_[axis.letter];
      indices.picked = indices.used.count = *axis.extent;
    }
  }

  void shrink(Matmul& op) {
    op.lda = op.ldb = op.ldc = 0;
    cut({{'b', &op.batch, 3}, {'m', &op.m, 8}, {'n', &op.n, 8}}, op.k);
  }

  void shrink(Conv& op) {
    const Index in_group = op.in_channels / op.groups;
    const Index out_group = op.out_channels / op.groups;
    Index in = in_group;
    Index out = out_group;
    const Index per_pair = op.output().height * op.output().width * op.kernel.height * op.kernel.width;
    const Axis groups{'g', &op.groups, 3};
    if (op.pass == ConvPass::forward) cut({{'n', &op.batch, 2}, groups, {'p', &out, 8}}, per_pair * in);
    if (op.pass == ConvPass::backward_data) cut({{'n', &op.batch, 2}, groups, {'j', &in, 8}}, per_pair * out);
    if (op.pass == ConvPass::backward_weights)
      cut({groups, {'j', &in, 3}, {'p', &out, 4}}, per_pair * op.batch);
    nested_ = {{'i', {'g', 'j', in_group}}, {'o', {'g', 'p', out_group}}};
    op.in_channels = in * op.groups;
    op.out_channels = out * op.groups;
  }

  void shrink(Pool& op) {
    cut({{'n', &op.batch, 2}, {'c', &op.channels, 8}}, 16 * op.input.height * op.input.width);
  }
  void shrink(FoldBatchNorm& op) { cut({{'c', &op.channels, 4}}, 16 * op.width); }

  void shrink(AdaptivePool& op) {
    cut({{'n', &op.batch, 2}, {'c', &op.channels, 8}}, 16 * op.input.height * op.input.width);
  }
  void shrink(Concat& op) { cut({{'r', &op.rows, 4}}, 16 * op.width()); }
  void shrink(Crop& op) { cut({{'r', &op.rows, 3}}, 16 * std::max(op.in_width, op.out_width)); }
  void shrink(Transpose& op) {
    cut({{'n', &op.batch, 2}, {'r', &op.rows, 8}, {'c', &op.columns, 8}}, 16 * op.width);
  }
  void shrink(Dropout& op) { cut({{'n', &op.batch, 2}}, 16 * op.width); }
  void shrink(Embedding& op) { cut({{'c', &op.width, 4}}, 16 * (op.tokens + op.vocabulary)); }
  void shrink(LayerNorm& op) { cut({{'r', &op.rows, 4}}, 16 * op.channels); }
  void shrink(LayerNormBackward& op) {
    if (op.parameters) {
      cut({{'c', &op.channels, 4}}, 16 * op.rows);
    } else {
      cut({{'r', &op.rows, 4}}, 16 * op.channels);
    }
  }
  void shrink(Softmax& op) { cut({{'n', &op.batch, 2}, {'r', &op.rows, 8}}, 16 * op.width); }

  void shrink(Int4Matmul& op) {
    Index panels = op.n / Int4Matmul::panel;
    cut({{'m', &op.m, 8}, {'p', &panels, 4}}, Int4Matmul::panel * op.k);
    op.n = panels * Int4Matmul::panel;
    nested_ = {{'n', {'p', ' ', Int4Matmul::panel}}};
  }

  void shrink_caches(AttentionShape& shape, Index cost_of_element) {
    const Index share = shape.share();
    cut({{'n', &shape.batch, 2}, {'g', &shape.kv_heads, 2}},
        product({cost_of_element, shape.capacity, shape.head_size}));
    shape.heads = shape.kv_heads * share;
  }
  void shrink(Rope& op) { shrink_caches(op.shape, 16); }
  void shrink(CausalAttention& op) { shrink_caches(op.shape, 2 * op.shape.tokens * op.shape.share()); }
  void shrink(RmsNorm& op) { cut({{'r', &op.rows, 4}}, 16 * op.last_of * op.channels); }
  void shrink(EmbedTokens& op) { cut({{'c', &op.width, 4}}, 16 * ((op.batch * op.tokens) + op.vocabulary)); }
  void shrink(PickToken& op) { cut({{'n', &op.batch, 3}}, 16 * (op.capacity + op.vocabulary)); }

  // A mean depends on every element, and a key on its place.
  void shrink(Advance& /*op*/) {}
  void shrink(DrawKeys& /*op*/) {}
  void shrink(SoftmaxCrossEntropy& /*op*/) {}
  void shrink(MeanAbsoluteError& /*op*/) {}

  template <class D>
  void shrink(D& op) {
    if constexpr (requires { op.channels; }) {
      cut({{'c', &op.channels, 4}}, 16 * op.rows);
    } else {
      cut({{'e', &op.count, 1024}}, 16);
    }
  }

  Op whole_;
  Op op_;
  Index budget_;
  bool is_least_ = true;
  Random random_;
  std::map<char, Indices> chosen_;
  std::map<char, Nesting> nested_;
};

}  // namespace flopwatch::detail
