#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/check/awkward.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/core/random.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch {

FLOPWATCH_API std::vector<Index> awkward_sizes(Index tile) {
  detail::require_between("the tile size", static_cast<double>(tile), 1, 1024);
  Index prime = (2 * tile) + 3;
  for (Index divisor = 3; divisor * divisor <= prime; divisor += 2) {
    if (prime % divisor != 0) continue;
    prime += 2;
    divisor = 1;
  }
  std::vector<Index> sizes{
      1,    2, 3, 7, std::max<Index>(tile - 1, 1), tile, tile + 1, (2 * tile) - 1, 2 * tile, (2 * tile) + 1,
      prime};
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  return sizes;
}

namespace detail {

/// Deals its values in random order, each once before any comes again. So a short list of ops has them all.
class Deck {
 public:
  Deck(std::vector<Index> values, std::uint64_t seed, std::string_view name)
      : values_(std::move(values)), random_(seed, name) {}

  Index next() {
    if (left_ == 0) left_ = std::ssize(values_);
    std::swap(values_[to_size(random_.between(0, left_ - 1))], values_[to_size(left_ - 1)]);
    return values_[to_size(--left_)];
  }

 private:
  std::vector<Index> values_;
  Random random_;
  Index left_ = 0;
};

/// One axis of a sliding window, for convolutions and pools.
class AwkwardAxis {
 public:
  AwkwardAxis(const AwkwardOptions& options, std::string_view name)
      : options_(options),
        inputs_({1, 2, 5, 7, 8, 13}, options.seed, concat(name, " input")),
        kernels_({1, 2, 3, 3, 5}, options.seed, concat(name, " kernel")),
        strides_({1, 1, 2, 3}, options.seed, concat(name, " stride")),
        random_(options.seed, name) {}

  ConvAxis next() {
    ConvAxis axis{inputs_.next(), kernels_.next(), options_.strides ? strides_.next() : 1,
                  options_.dilation ? random_.between(1, 2) : 1};
    axis.before = axis.after = options_.padding ? random_.between(0, axis.kernel / 2) : 0;
    axis.input = std::max(axis.input, dilated(axis.kernel, axis.dilation) - (2 * axis.before));
    return axis;
  }

 private:
  AwkwardOptions options_;
  Deck inputs_;
  Deck kernels_;
  Deck strides_;
  Random random_;
};

inline Deck size_deck(const AwkwardOptions& options, std::string_view name) {
  require_between("the number of ops", static_cast<double>(options.count), 1, 1e6);
  return {awkward_sizes(options.tile), options.seed, name};
}

/// Gives the long sides of the ops after the first 12.
class LongSides {
 public:
  explicit LongSides(const AwkwardOptions& options) : longest_(options.longest) {
    require_between("the longest side", static_cast<double>(longest_), 0, 1e6);
  }

  /// Replaces one of `sides` in op number `number`. Each side in turn gets the longest length, then each a
  /// quarter of it, and then a sixteenth. With `together`, the turn after those gives all of them about a
  /// tenth.
  void stretch(Index number, std::array<Index*, 3> sides, bool together) const {
    if (number < 12 || longest_ == 0) return;
    const Index turn = (number - 12) % 12;
    if (turn < 9) {
      Index& side = *sides[to_size(turn % 3)];
      side = std::max(side, turn < 3 ? longest_ : past_blocks(longest_ >> (2 * (turn / 3))));
    }
    for (std::size_t i = 0; turn == 9 && together && i < sides.size(); ++i)
      *sides[i] = std::max(*sides[i], past_blocks(longest_ * static_cast<Index>(i + 2) / 32));
  }

 private:
  /// An odd length a little above `size`, which no block divides.
  [[nodiscard]] Index past_blocks(Index size) const { return std::min((size + 6) | 1, longest_); }

  Index longest_;
};

}  // namespace detail

FLOPWATCH_API std::vector<Matmul> awkward_matmuls(const AwkwardOptions& options) {
  detail::Deck m = detail::size_deck(options, "m");
  detail::Deck n = detail::size_deck(options, "n");
  detail::Deck k = detail::size_deck(options, "k");
  detail::Random random(options.seed);
  const auto sometimes = [&](bool allowed) { return allowed && random.between(0, 1) == 1; };
  const auto leading = [&](Index width) {
    return sometimes(options.leading_dimensions) ? width + random.between(1, 5) : 0;
  };
  const detail::LongSides long_sides(options);
  std::vector<Matmul> ops{{.m = 1, .n = 1, .k = 1}};
  while (std::ssize(ops) < options.count) {
    Matmul op{.m = m.next(),
              .n = n.next(),
              .k = k.next(),
              .batch = sometimes(options.batched) ? 3 : 1,
              .transpose_a = sometimes(options.transposes),
              .transpose_b = sometimes(options.transposes)};
    long_sides.stretch(std::ssize(ops), {&op.k, &op.m, &op.n}, true);
    op.lda = leading(op.transpose_a ? op.m : op.k);
    op.ldb = leading(op.transpose_b ? op.k : op.n);
    op.ldc = leading(op.n);
    ops.push_back(op);
  }
  return ops;
}

FLOPWATCH_API std::vector<Conv> awkward_convs(ConvPass pass, const AwkwardOptions& options) {
  detail::Deck in = detail::size_deck(options, "in");
  detail::Deck out = detail::size_deck(options, "out");
  detail::AwkwardAxis height(options, "height");
  detail::AwkwardAxis width(options, "width");
  const detail::LongSides long_sides(options);
  std::vector<Conv> ops;
  for (Index i = 0; i < options.count; ++i) {
    const detail::ConvAxis h = height.next();
    const detail::ConvAxis w = width.next();
    Conv op{.batch = 1 + (i % 3),
            .in_channels = in.next(),
            .out_channels = out.next(),
            .input = {h.input, w.input},
            .kernel = {h.kernel, w.kernel},
            .stride = {h.stride, w.stride},
            .padding = {h.before, w.before},
            .dilation = {h.dilation, w.dilation},
            .pass = pass};
    long_sides.stretch(i, {&op.in_channels, &op.out_channels, &op.input.width}, false);
    if (options.groups && i % 8 == 3)
      op.groups = op.out_channels = op.in_channels = std::max<Index>(op.in_channels, 2);
    if (options.groups && i % 8 == 7) {
      op.groups = 3;
      op.in_channels = op.in_channels > 3 * options.tile ? op.in_channels / 3 * 3 : 3 * op.in_channels;
      op.out_channels = op.out_channels > 3 * options.tile ? op.out_channels / 3 * 3 : 3 * op.out_channels;
    }
    ops.push_back(op);
  }
  return ops;
}

FLOPWATCH_API std::vector<Pool> awkward_pools(Pooling mode, bool backward, AwkwardOptions options) {
  options.dilation = false;
  detail::Deck channels = detail::size_deck(options, "channels");
  detail::AwkwardAxis height(options, "height");
  detail::AwkwardAxis width(options, "width");
  const detail::LongSides long_sides(options);
  std::vector<Pool> ops;
  for (Index i = 0; i < options.count; ++i) {
    const detail::ConvAxis h = height.next();
    const detail::ConvAxis w = width.next();
    ops.push_back({.batch = 1 + (i % 3),
                   .channels = channels.next(),
                   .input = {h.input, w.input},
                   .kernel = {h.kernel, w.kernel},
                   .stride = {h.stride, w.stride},
                   .padding = {h.before, w.before},
                   .mode = mode,
                   .backward = backward});
    long_sides.stretch(i, {&ops.back().channels, &ops.back().input.height, &ops.back().input.width}, false);
  }
  return ops;
}

}  // namespace flopwatch
