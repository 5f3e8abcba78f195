#pragma once

// A convolution as a sum of smaller ones, so that its reference needs a bounded amount of memory.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "flopwatch/ops/conv/notation.hpp"
#include "flopwatch/ops/conv/pass.hpp"
#include "flopwatch/ops/product.hpp"

namespace flopwatch::detail {

/// Cuts a convolution's loops in halves until what they touch is small enough.
template <class Convolution>
class ConvPieces {
 public:
  ConvPieces(const Convolution& op, Index most_elements)
      : op_(op), axes_(conv_axes(op)), most_(most_elements) {}

  /// Visits pieces that together have every term of the elements in `window`, which is a part of the output
  /// with all of its first and last axis. They may have other terms too.
  template <class Visitor>
  void for_each(const Box& window, const Visitor& visit) const {
    const Size2 out = op_.output();
    Loops loops{{{0, op_.batch},
                 {0, out.height},
                 {0, out.width},
                 {0, op_.kernel.height},
                 {0, op_.kernel.width},
                 {0, op_.groups},
                 {0, op_.in_channels / op_.groups},
                 {0, op_.out_channels / op_.groups}}};
    for (const std::size_t side : {0U, 1U}) {
      const IndexRange wanted = window[1 + side];
      IndexRange& outputs = loops[pixels + side];
      if (op_.pass == ConvPass::forward) outputs = wanted;
      if (op_.pass == ConvPass::backward_data) outputs = overlap(outputs, reaching(axes_[side], wanted));
      if (op_.pass == ConvPass::backward_weights) loops[taps + side] = wanted;
    }
    cut(loops, visit);
  }

 private:
  using Loops = std::array<IndexRange, 8>;

  // Places in Loops. `pixels` and `taps` have two each, for the height and the width.
  static constexpr std::size_t images = 0;
  static constexpr std::size_t pixels = 1;
  static constexpr std::size_t taps = 3;
  static constexpr std::size_t groups = 5;
  static constexpr std::size_t inputs = 6;
  static constexpr std::size_t filters = 7;

  /// The outputs whose windows may reach these inputs.
  static IndexRange reaching(const ConvAxis& axis, IndexRange range) {
    const Index lowest = range.first + axis.before - ((axis.kernel - 1) * axis.dilation);
    const Index first = divide_up(std::max<Index>(lowest, 0), axis.stride);
    return {first, ((range.end() - 1 + axis.before) / axis.stride) + 1 - first};
  }

  /// The rows or columns that the loops read, padding included.
  [[nodiscard]] IndexRange reach(const Loops& loops, std::size_t side) const {
    const ConvAxis& axis = axes_[side];
    const IndexRange outputs = loops[pixels + side];
    const IndexRange kernel = loops[taps + side];
    return {(outputs.first * axis.stride) + (kernel.first * axis.dilation) - axis.before,
            ((outputs.count - 1) * axis.stride) + dilated(kernel.count, axis.dilation)};
  }

  /// Of x, w and y.
  [[nodiscard]] PieceBoxes boxes(const Loops& loops) const {
    const auto channels = [&](std::size_t loop, Index all) {
      return IndexRange{(loops[groups].first * (all / op_.groups)) + loops[loop].first,
                        loops[groups].count * loops[loop].count};
    };
    const auto inside = [&](std::size_t side) { return overlap(reach(loops, side), {0, axes_[side].input}); };
    const IndexRange out_channels = channels(filters, op_.out_channels);
    return {{{loops[images], inside(0), inside(1), channels(inputs, op_.in_channels)},
             {out_channels, loops[taps], loops[taps + 1], loops[inputs]},
             {loops[images], loops[pixels], loops[pixels + 1], out_channels}}};
  }

  [[nodiscard]] Index elements(const Loops& loops) const {
    Index count = 0;
    for (const Box& box : boxes(loops)) count += elements_in(box);
    return count;
  }

  /// The loop whose halves touch the least. Channels are cut only within one group, so they stay adjacent.
  [[nodiscard]] std::optional<std::size_t> loop_to_cut(const Loops& loops) const {
    std::optional<std::size_t> best;
    Index least = largest_index;
    for (std::size_t loop = 0; loop < (loops[groups].count > 1 ? inputs : loops.size()); ++loop) {
      if (loops[loop].count == 1) continue;
      Loops half = loops;
      half[loop] = halves_of(loops[loop])[1];
      if (elements(half) >= least) continue;
      least = elements(half);
      best = loop;
    }
    return best;
  }

  template <class Visitor>
  void cut(Loops loops, const Visitor& visit) const {
    const auto is_empty = [](IndexRange range) { return range.count <= 0; };
    if (std::ranges::any_of(loops, is_empty) || elements_in(boxes(loops)[0]) == 0) return;
    const std::optional<std::size_t> loop = elements(loops) > most_ ? loop_to_cut(loops) : std::nullopt;
    if (!loop) {
      visit_piece(loops, visit);
      return;
    }
    for (const IndexRange half : halves_of(loops[*loop])) {
      loops[*loop] = half;
      cut(loops, visit);
    }
  }

  template <class Visitor>
  void visit_piece(const Loops& loops, const Visitor& visit) const {
    const auto [x, w, y] = boxes(loops);
    const IndexRange rows = reach(loops, 0);
    const IndexRange columns = reach(loops, 1);
    Convolution part = op_;
    part.epilogue = {};
    part.batch = loops[images].count;
    part.groups = loops[groups].count;
    part.in_channels = x[3].count;
    part.out_channels = y[3].count;
    part.input = {x[1].count, x[2].count};
    part.kernel = {w[1].count, w[2].count};
    part.padding = {x[1].first - rows.first, x[2].first - columns.first, rows.end() - x[1].end(),
                    columns.end() - x[2].end()};
    switch (op_.pass) {
      case ConvPass::forward: visit(part, PieceBoxes{x, w, y}); break;
      case ConvPass::backward_data: visit(part, PieceBoxes{y, w, x}); break;
      case ConvPass::backward_weights: visit(part, PieceBoxes{x, y, w}); break;
    }
  }

  Convolution op_;
  std::array<ConvAxis, 2> axes_;
  Index most_;
};

}  // namespace flopwatch::detail
