#pragma once

// Winograd's forward pass and data gradient. A thread takes a block of tiles through all three stages: it
// transforms their pixels, multiplies by the transformed weights of each point, and transforms back.

#include <algorithm>
#include <array>
#include <cstddef>

#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/gemm/gather_gemm.hpp"
#include "flopwatch/kernels/cpu/winograd/tiling.hpp"

namespace flopwatch::detail::cpu::winograd {

FLOPWATCH_BEGIN_VECTOR_CODE

/// The images may have 16 bits.
struct ConvolutionOperands {
  explicit ConvolutionOperands(const Arguments& arguments)
      : source(arguments, arguments.operands->front().name),
        target(arguments, arguments.operands->back().name),
        residual(arguments, "residual"),
        saved(arguments, "saved"),
        packed(static_cast<const float*>(arguments.pointers[1])),
        bias(arguments.get<float>("bias")) {}

  Stored source;
  Stored target;
  Stored residual;
  Stored saved;
  const float* packed;
  const float* bias;
};

class Convolution {
 public:
  Convolution(const Tiler& tiler, const Conv& op, int threads)
      : tiler_(tiler),
        op_(op),
        tiling_(op),
        threads_(threads),
        depth_(tiling_.source().channels),
        columns_(tiling_.target().channels),
        panels_(divide_up(columns_, tiler.columns)),
        blocks_(std::min(round_up(divide_up(tiling_.tiles(), most_tiles(op)), threads), tiling_.tiles())),
        block_tiles_(divide_up(tiling_.tiles(), blocks_)) {}

  [[nodiscard]] Index packed_floats() const { return product({points, panels_, depth_, tiler_.columns}); }
  [[nodiscard]] Index workspace_floats() const { return product({threads_, thread_floats()}); }

  /// Into [point, panel, depth, column].
  void pack(const float* w, float* packed) const {
    const Index stretches = divide_up(depth_, pack_depth);
    parallel_for(threads_, panels_ * stretches, [&](Index unit, Index) {
      const Index first = unit % stretches * pack_depth;
      pack_stretch(w, unit / stretches, {first, std::min(first + pack_depth, depth_)}, packed);
    });
  }

  void run(const ConvolutionOperands& operands, float* workspace) const {
    parallel_for(threads_, blocks_, [&](Index block, Index thread) {
      const Span tiles = share(tiling_.tiles(), blocks_, block);
      float* const inputs = workspace + (thread * thread_floats());
      float* const products = inputs + (points * plane(depth_));
      float* const pixels = products + (points * plane(columns_));
      float* const buffer = pixels + tile_floats();
      for (Index t = 0; t < tiles.size(); ++t) {
        transform<Spread>(tiling_.source_tile(operands.source, tiles.begin + t, buffer),
                          evenly_spaced(inputs + (t * depth_), plane(depth_)), depth_);
      }
      multiply(inputs, operands.packed, products, tiles.size());
      const Transform collect = tiling_.step() == 4 ? transform<Collect<4>> : transform<Collect<2>>;
      const Square<float> square = evenly_spaced(pixels, columns_, to_size(tiling_.step()));
      for (Index t = 0; t < tiles.size(); ++t) {
        collect(evenly_spaced<const float>(products + (t * columns_), plane(columns_)), square, columns_);
        vectorized([&] { finish(operands, pixels, buffer, tiling_.corner(tiles.begin + t)); });
      }
    });
  }

 private:
  static constexpr Index pack_depth = 8;
  static constexpr Index widest_panel = 64;

  /// Of a block. Few stay in the cache. Many repay the reading of weights that do not.
  static Index most_tiles(const Conv& op) {
    return std::clamp<Index>(op.in_channels * op.out_channels / 256, 24, 96);
  }

  /// One point's matrix. The extra line keeps the points out of each other's cache sets.
  [[nodiscard]] Index plane(Index width) const {
    return round_up(block_tiles_ * width, line_floats) + line_floats;
  }
  [[nodiscard]] Index tile_floats() const {
    return round_up(tiling_.step() * tiling_.step() * columns_, line_floats);
  }
  [[nodiscard]] Index thread_floats() const {
    return (points * (plane(depth_) + plane(columns_))) + tile_floats() + tiling_.buffer_floats();
  }

  void pack_stretch(const float* w, Index panel, Span terms, float* packed) const {
    constexpr Index tap_floats = pack_depth * widest_panel;
    const Index taps = op_.kernel.height * op_.kernel.width;
    const Index column = panel * tiler_.columns;
    const Index columns = std::min(tiler_.columns, columns_ - column);
    const bool forward = op_.pass == ConvPass::forward;
    const Index term_stride = forward ? 1 : taps * op_.in_channels;
    const Index column_stride = forward ? taps * op_.in_channels : 1;
    alignas(64) std::array<float, 25 * tap_floats> filter;  // NOLINT(*-member-init): filled next
    if (columns < tiler_.columns) filter.fill(0);
    for (Index tap = 0; tap < taps; ++tap) {  // The gradient's filter is the mirror image.
      pack_panel(w + (tap * op_.in_channels) + (terms.begin * term_stride) + (column * column_stride),
                 term_stride, column_stride, terms.size(), columns,
                 filter.data() + ((forward ? tap : taps - 1 - tap) * tap_floats), tiler_.columns);
    }
    const Transform evaluate = taps == 9 ? transform<Evaluate<3>> : transform<Evaluate<5>>;
    evaluate(
        evenly_spaced<const float>(filter.data(), tap_floats, to_size(op_.kernel.height)),
        evenly_spaced(packed + (((panel * depth_) + terms.begin) * tiler_.columns), packed_floats() / points),
        terms.size() * tiler_.columns);
  }

  /// Meanwhile it fetches the next panel of weights, and the next point's inputs.
  void multiply(const float* inputs, const float* weights, float* products, Index rows) const {
    const Index panel_floats = depth_ * tiler_.columns;
    const Index strips = divide_up(rows, tile_rows);
    const Index fetches = strips * depth_ / tiler_.terms_per_fetch;
    Segment segment{.depth = depth_};
    Tile tile{.segments = {&segment, 1}, .b = weights};
    for (Index point = 0; point < points; ++point, inputs += plane(depth_)) {
      tile.c = products + (point * plane(columns_));
      tile.ahead[1] = {inputs + plane(depth_), 4 * rows * depth_, panels_ * fetches};
      for (tile.column = 0; tile.column < columns_; tile.column += tiler_.columns, tile.b += panel_floats) {
        tile.columns = std::min(tiler_.columns, columns_ - tile.column);
        tile.ahead[0] = {tile.b + panel_floats, 4 * panel_floats, fetches};
        for (Index strip = 0, row = 0; strip < strips; ++strip) {
          tile.rows = share(rows, strips, strip).size();
          for (std::size_t r = 0; r < to_size(tile.rows); ++r, ++row) {
            segment.a[r] = inputs + (row * depth_);
            tile.offsets[r] = row * columns_;
          }
          tiler_.multiply(tile);
        }
      }
    }
  }

  /// Applies the epilogue to those pixels of a tile that lie inside the image, and stores them.
  void finish(const ConvolutionOperands& operands, float* pixels, float* buffer, Corner at) const {
    const Images& target = tiling_.target();
    const Index count = std::min(tiling_.step(), target.size.width - at.x) * columns_;
    const Index end = std::min(at.y + tiling_.step(), target.size.height);
    for (; at.y < end; ++at.y, pixels += tiling_.step() * columns_) {
      const Index i = Tiling::offset(target, at);
      float* const c = operands.target.place(i, pixels);
      for (Index j = 0; op_.epilogue.bias && j < count; j += columns_)
        add(pixels + j, operands.bias, pixels + j, columns_);
      if (op_.epilogue.residual) add(pixels, operands.residual.read(i, count, buffer), pixels, count);
      if (op_.epilogue.derivative == Activation::none) {
        activate(op_.epilogue.activation, pixels, c, count);
      } else {
        activate(op_.epilogue.activation, pixels, pixels, count);
        activate_backward(op_.epilogue.derivative, pixels, operands.saved.read(i, count, buffer), c, count);
      }
      operands.target.write(i, count, c);
    }
  }

  Tiler tiler_;
  Conv op_;
  Tiling tiling_;
  int threads_;
  Index depth_;
  Index columns_;
  Index panels_;
  Index blocks_;
  Index block_tiles_;
};

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu::winograd
