#pragma once

// The second factor of a product in the sparse fill. Each value follows from its place, so nothing is stored.

#include <algorithm>
#include <array>
#include <cstdint>

#include "flopwatch/core/random.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

inline constexpr Index sparse_terms = 8;

/// Each sum is cut into at most `sparse_terms` stretches, and each stretch has one term that is not 0.
class SparseFactor {
 public:
  SparseFactor(const Op& op, Random random)
      : summed_(op.data().product.value_or(ProductForm{}).summed_axes[1]),
        inner_(op.data().product.value_or(ProductForm{}).summed_axes[2]),
        stretches_(std::min(summed_, sparse_terms)),
        random_(random) {}

  /// The value of the element with this number.
  [[nodiscard]] double at(Index number) const {
    const Index row = number / inner_;
    const Term own = term(row / summed_, stretch_of(row % summed_), number % inner_);
    return own.number == number ? own.value : 0;
  }

  /// Calls `visit(number, value)` for each element from `first` up to `end` that is not 0.
  template <class Visitor>
  void for_each_term(Index first, Index end, const Visitor& visit) const {
    for (Index begin = first; begin < end;) {
      const Index outer = begin / inner_ / summed_;
      const Index stretch = stretch_of(begin / inner_ % summed_);
      const Index stop = std::min(end, ((outer * summed_) + start_of(stretch + 1)) * inner_);
      for (Index i = 0, column = begin % inner_; i < std::min(inner_, stop - begin); ++i) {
        const Term own = term(outer, stretch, column);
        if (own.number >= begin && own.number < stop) visit(own.number, own.value);
        if (++column == inner_) column = 0;
      }
      begin = stop;
    }
  }

 private:
  struct Term {
    Index number;
    double value;
  };

  [[nodiscard]] Index start_of(Index stretch) const { return summed_ * stretch / stretches_; }
  [[nodiscard]] Index stretch_of(Index k) const { return (((k + 1) * stretches_) - 1) / summed_; }

  [[nodiscard]] Term term(Index outer, Index stretch, Index column) const {
    const Index sum = (outer * inner_) + column;
    Random random = random_;
    random.skip(2 * ((sum * stretches_) + stretch));
    Index k = random.between(start_of(stretch), start_of(stretch + 1) - 1);
    // The two ends of a sum often have code of their own.
    if (sum % 2 == 0 && stretch == 0) k = 0;
    if (sum % 2 == 0 && stretch == stretches_ - 1) k = summed_ - 1;
    return {(((outer * summed_) + k) * inner_) + column, random.uniform(-1, 1)};
  }

  Index summed_;
  Index inner_;
  Index stretches_;
  Random random_;
};

}  // namespace flopwatch::detail
