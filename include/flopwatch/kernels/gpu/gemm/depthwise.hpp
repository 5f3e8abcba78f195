#pragma once

// Convolution with one channel in each group, which is bound by memory and has nothing for a tile to share.

#include "flopwatch/kernels/gpu/channel_grid.hpp"
#include "flopwatch/kernels/gpu/elementwise/device.hpp"
#include "flopwatch/kernels/gpu/window.hpp"

namespace flopwatch::detail::gpu {

/// The images that a depthwise kernel slides over, with pixels of whole chunks. The grid's rows are the
/// window's positions.
template <class T>
struct SlidingChannels {
  ChannelGrid grid{};
  Window window{};
  int pitch = 0;
  const void* x = nullptr;

  /// Of a tensor with the same pitch.
  [[nodiscard]] FLOPWATCH_DEVICE Chunk chunk(const void* tensor, Index pixel, int channel) const {
    return load_words<T>(tensor, (pixel * pitch) + channel, {per_chunk<T>, true});
  }

  /// Zeros for padding, and for a tap that the window does not have.
  [[nodiscard]] FLOPWATCH_DEVICE Chunk tap(Pixel corner, int down, int across, int channel) const {
    const int h = corner.y + (down * window.down.dilation);
    const int w = corner.x + (across * window.across.dilation);
    if (down >= window.down.taps || across >= window.across.taps || !window.holds(h, w)) return {};
    return chunk(x, window.number(corner.image, h, w), channel);
  }
};

template <class Isa, class T>
FLOPWATCH_DEVICE void add_products(Floats<per_chunk<T>>& sums, const Chunk& a, const Chunk& b) {
  const Floats<per_chunk<T>> left = widen<Isa, T>(a);
  const Floats<per_chunk<T>> right = widen<Isa, T>(b);
  FLOPWATCH_UNROLL
  for (int i = 0; i < per_chunk<T>; ++i) sums[i] += left[i] * right[i];
}

/// The forward pass, or one phase of the data gradient. Each thread has one row.
template <class T>
struct Depthwise {
  static constexpr int width = per_chunk<T>;
  using Shared = NoShared;

  SlidingChannels<T> input{};
  const void* weights = nullptr;  ///< A pixel for each tap.
  RowMap rows{};
  Output output{};

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const ChannelGrid& grid = input.grid;
    const ChannelGrid::Place place = grid.place<T>(Isa::block(), Isa::thread());
    if (place.row >= grid.rows) return;
    const Pixel corner = input.window.corner(static_cast<int>(place.row));
    Floats<width> sums{};
    for (int r = 0; r < input.window.down.taps; ++r) {
      for (int s = 0; s < input.window.across.taps; s += 3) add_three<Isa>(sums, corner, r, s, place.channel);
    }
    const Index start = rows.offset(static_cast<int>(place.row));
    FLOPWATCH_NO_UNROLL
    for (int channel = place.channel; channel < place.channel + place.extent.count; channel += 4) {
      output.finish<Isa>({{sums[0], sums[1], sums[2], sums[3]}}, start + channel, channel,
                         extent_of(grid.channels - channel, 4, grid.channels % 4 == 0));
      FLOPWATCH_UNROLL
      for (int i = 4; i < width; ++i) sums[i - 4] = sums[i];
    }
  }

 private:
  /// Their loads are in flight together.
  template <class Isa>
  FLOPWATCH_DEVICE void add_three(Floats<width>& sums, Pixel corner, int r, int s, int channel) const {
    const int taps = input.window.across.taps;
    Array<Chunk, 3> values{};
    Array<Chunk, 3> factors{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < 3; ++i) {
      values[i] = input.tap(corner, r, s + i, channel);
      if (s + i < taps) factors[i] = input.chunk(weights, (Index{r} * taps) + s + i, channel);
    }
    FLOPWATCH_UNROLL
    for (int i = 0; i < 3; ++i) add_products<Isa, T>(sums, values[i], factors[i]);
  }
};

/// Each block takes three taps of a row of the filter.
template <class T>
struct DepthwiseWeights {
  static constexpr int width = per_chunk<T>;
  using Shared = ColumnScratch<width>;

  SlidingChannels<T> input{};
  const void* dy = nullptr;
  float* sums = nullptr;  ///< [slices, channels, taps]
  Index slice_stride = 0;
  Raster triples{};  ///< Those of a filter are neighbouring blocks, which find each other's pixels in L2.

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const ChannelGrid& grid = input.grid;
    const Pixel triple = triples.pixel(Isa::block());
    const ChannelGrid::Place place = grid.place<T>(triple.image, Isa::thread());
    const int left = 3 * triple.x;
    Array<Floats<width>, 3> own{};
    for (Index row = place.row; row < grid.rows; row += grid.step) {
      const Pixel corner = input.window.corner(static_cast<int>(row));
      const Chunk slopes = input.chunk(dy, row, place.channel);
      Array<Chunk, 3> values{};
      FLOPWATCH_UNROLL
      for (int i = 0; i < 3; ++i) values[i] = input.tap(corner, triple.y, left + i, place.channel);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 3; ++i) add_products<Isa, T>(own[i], values[i], slopes);
    }
    const int across = input.window.across.taps;
    const Index line = (Index{place.summed_channel} * input.window.down.taps) + triple.y;
    FLOPWATCH_UNROLL
    for (int i = 0; i < 3; ++i) {
      const float sum = sum_down<Isa>(own[i], grid.across, shared);
      if (place.summed_channel >= 0 && left + i < across)
        sums[(place.slice * slice_stride) + (line * across) + left + i] = sum;
    }
  }
};

}  // namespace flopwatch::detail::gpu
