#pragma once

#include <cstdint>

#include "flopwatch/kernels/gpu/activation.hpp"
#include "flopwatch/kernels/gpu/channel_grid.hpp"
#include "flopwatch/kernels/gpu/window.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch::detail::gpu {

/// The pixels, from `begin` to before `end`, that a window covers on one axis.
struct Covered {
  int begin;
  int end;

  FLOPWATCH_DEVICE static Covered from(const WindowAxis& axis, int corner) {
    return {greater(corner, 0), lesser(corner + axis.taps, axis.size)};
  }
};

FLOPWATCH_DEVICE float window_area(Pooling mode, const Window& window, int top, int left) {
  if (mode == Pooling::average)
    return static_cast<float>(window.down.taps) * static_cast<float>(window.across.taps);
  const Covered down = Covered::from(window.down, top);
  const Covered across = Covered::from(window.across, left);
  return static_cast<float>(down.end - down.begin) * static_cast<float>(across.end - across.begin);
}

/// The grid's rows are output pixels.
template <class T>
struct PoolForward {
  static constexpr int width = per_chunk<T>;
  using Shared = NoShared;

  ChannelGrid grid{};
  Window window{};
  Pooling mode = Pooling::max;
  /// Writes which tap held each maximum in place of its value, as an integer that is as wide as T.
  bool winners = false;
  const void* x = nullptr;
  void* y = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const ChannelGrid::Place place = grid.place<T>(Isa::block(), Isa::thread());
    for (Index row = place.row; row < grid.rows; row += grid.step) {
      store_words<T>(y, (row * grid.channels) + place.channel, place.extent,
                     pool<Isa>(place, window.corner(static_cast<int>(row))));
    }
  }

 private:
  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Chunk pool(const ChannelGrid::Place& place, Pixel corner) const {
    const Covered down = Covered::from(window.down, corner.y);
    const Covered across = Covered::from(window.across, corner.x);
    Floats<width> result{};
    Array<int, width> taps{};
    for (int h = down.begin; h < down.end; ++h) {
      for (int w = across.begin; w < across.end; ++w) {
        const Floats<width> values = widen<Isa, T>(load_words<T>(
            x, (window.number(corner.image, h, w) * grid.channels) + place.channel, place.extent));
        if (mode == Pooling::max) {
          keep_largest(values, ((h - corner.y) * window.across.taps) + (w - corner.x),
                       h == down.begin && w == across.begin, result, taps);
        } else {
          add_to(result, values);
        }
      }
    }
    if (mode != Pooling::max) {
      const float share = 1 / window_area(mode, window, corner.y, corner.x);
      transform(result, [=](float sum) { return sum * share; });
    }
    if (!winners) return narrow<Isa, T>(result);
    Chunk packed{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < width; ++i)
      packed[i / per_word<T>] |= static_cast<std::uint32_t>(taps[i]) << (16 * (i % per_word<T>));
    return packed;
  }

  /// NaN counts as the largest value.
  FLOPWATCH_DEVICE static void keep_largest(const Floats<width>& values, int tap, bool first,
                                            Floats<width>& best, Array<int, width>& taps) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < width; ++i) {
      // NOLINTNEXTLINE(misc-redundant-expression): a test for NaN; one on the bits makes gfx906 spill
      const bool wins = first || values[i] > best[i] || values[i] != values[i];
      best[i] = wins ? values[i] : best[i];
      taps[i] = wins ? tap : taps[i];
    }
  }
};

/// The grid's rows are input pixels. Each gathers from the windows that cover it, so no atomics are needed.
template <class T>
struct PoolBackward {
  static constexpr int width = per_chunk<T>;
  using Shared = NoShared;

  ChannelGrid grid{};
  Window window{};
  Raster inputs{};
  Divisor stride_down{};
  Divisor stride_across{};
  Pooling mode = Pooling::max;
  const void* winners = nullptr;
  const void* dy = nullptr;
  void* dx = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const ChannelGrid::Place place = grid.place<T>(Isa::block(), Isa::thread());
    const int height = window.positions.height.value();
    const int line = window.positions.width.value();
    for (Index row = place.row; row < grid.rows; row += grid.step) {
      const Pixel at = inputs.pixel(static_cast<int>(row));
      const Covered down = covering(window.down, stride_down, height, at.y);
      const Covered across = covering(window.across, stride_across, line, at.x);
      Floats<width> sums{};
      for (int h = down.begin; h < down.end; ++h) {
        for (int w = across.begin; w < across.end; ++w) {
          const Index from =
              (((((Index{at.image} * height) + h) * line) + w) * grid.channels) + place.channel;
          add_to(sums, share<Isa>(from, place.extent, at, (h * window.down.stride) + window.down.origin,
                                  (w * window.across.stride) + window.across.origin));
        }
      }
      store_words<T>(dx, (row * grid.channels) + place.channel, place.extent, narrow<Isa, T>(sums));
    }
  }

 private:
  /// The positions whose windows hold the pixel.
  FLOPWATCH_DEVICE static Covered covering(const WindowAxis& axis, const Divisor& stride, int positions,
                                           int pixel) {
    const int padded = pixel - axis.origin;
    return {padded < axis.taps ? 0 : stride.divide(padded - axis.taps).quotient + 1,
            lesser(stride.divide(padded).quotient + 1, positions)};
  }

  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Floats<width> share(Index from, Extent extent, Pixel at, int top,
                                                     int left) const {
    Floats<width> slopes = widen<Isa, T>(load_words<T>(dy, from, extent));
    if (mode != Pooling::max) {
      const float part = 1 / window_area(mode, window, top, left);
      transform(slopes, [=](float slope) { return slope * part; });
      return slopes;
    }
    const Chunk taps = load_words<T>(winners, from, extent);
    const auto own = static_cast<Bits<T>>(((at.y - top) * window.across.taps) + (at.x - left));
    FLOPWATCH_UNROLL
    for (int i = 0; i < width; ++i) slopes[i] = element_of<T>(taps, i) == own ? slopes[i] : 0.0F;
    return slopes;
  }
};

/// Either pass of an adaptive pool, four channels of a written pixel to each thread.
struct Resample {
  using Shared = NoShared;

  /// Part `index` of `parts` of an axis, rounded outwards. With the sizes swapped, the parts that hold a
  /// place.
  struct Covered {
    FLOPWATCH_DEVICE Covered(int index, int parts, int extent)
        : begin(index * extent / parts), end((((index + 1) * extent) + parts - 1) / parts) {}

    int begin;
    int end;
  };

  KernelType dtype = KernelType::f32;
  bool backward = false;
  Index channels = 0;
  int source_height = 0;
  int source_width = 0;
  Divisor height{};
  Divisor width{};
  Divisor pixel_quads{};
  int quads = 0;
  const void* source = nullptr;
  void* target = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int quad = (Isa::block() * block_threads) + Isa::thread();
    if (quad >= quads) return;
    const Divisor::Division pixel = pixel_quads.divide(quad);
    const Divisor::Division line = width.divide(pixel.quotient);
    const Divisor::Division image = height.divide(line.quotient);
    const Index channel = 4 * Index{pixel.remainder};
    const Extent extent = extent_of(channels - channel, 4, channels % 4 == 0);
    const Covered rows(image.remainder, height.value(), source_height);
    const Covered columns(line.remainder, width.value(), source_width);
    Floats<4> sums{};
    for (int h = rows.begin; h < rows.end; ++h) {
      const Covered down = backward ? Covered(h, source_height, height.value()) : rows;
      for (int w = columns.begin; w < columns.end; ++w) {
        const Covered across = backward ? Covered(w, source_width, width.value()) : columns;
        const float weight =
            1 / (static_cast<float>(down.end - down.begin) * static_cast<float>(across.end - across.begin));
        const Index at =
            (((((Index{image.quotient} * source_height) + h) * source_width) + w) * channels) + channel;
        const Floats<4> values = load_four<Isa>(source, dtype, at, extent);
        FLOPWATCH_UNROLL
        for (int i = 0; i < 4; ++i) sums[i] += weight * values[i];
      }
    }
    store_four<Isa>(target, dtype, (pixel.quotient * channels) + channel, extent, sums);
  }
};

}  // namespace flopwatch::detail::gpu
