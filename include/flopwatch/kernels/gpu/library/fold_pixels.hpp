#pragma once

// Makes the pixels under a window into the channels of one pixel, and undoes that for a filter.

#include "flopwatch/kernels/gpu/vectors.hpp"
#include "flopwatch/kernels/gpu/window.hpp"

namespace flopwatch::detail::gpu {

/// Each thread writes eight channels. Padding, and channels beyond those of the window, are zeros.
struct FoldPixels {
  using Shared = NoShared;

  Window window{};
  int channels = 0;  ///< Of the source.
  Divisor line{};    ///< The elements under one row of the window.
  Divisor pixel_chunks{};
  int chunks = 0;
  const void* source = nullptr;
  KernelType source_dtype = KernelType::f32;
  void* target = nullptr;
  KernelType target_dtype = KernelType::f16;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int chunk = (Isa::block() * block_threads) + Isa::thread();
    if (chunk >= chunks) return;
    const Divisor::Division pixel = pixel_chunks.divide(chunk);
    const Pixel corner = window.corner(pixel.quotient);
    const int pitch = window.across.size * channels;
    const Index image_at = Index{corner.image} * window.down.size * pitch;
    Array<std::uint32_t, 8> bits{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < 8; ++i) {
      const Divisor::Division tap = line.divide((8 * pixel.remainder) + i);
      const int y = corner.y + tap.quotient;
      const int column = (corner.x * channels) + tap.remainder;
      if (tap.quotient >= window.down.taps || !window.down.holds(y) || column < 0 || column >= pitch)
        continue;
      const Index at = image_at + (Index{y} * pitch) + column;
      bits[i] = is_wide(source_dtype) ? static_cast<const std::uint32_t*>(source)[at]
                                      : static_cast<const std::uint16_t*>(source)[at];
    }
    Chunk words{};
    if (is_wide(source_dtype)) {
      const auto values = same_bits<Floats<8>>(bits);
      words = narrow_to<Isa>(target_dtype, values);
    } else {
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) words[i] = bits[2 * i] | (bits[(2 * i) + 1] << 16U);
    }
    static_cast<Chunk*>(target)[chunk] = words;
  }
};

/// Each thread takes one element of a filter from the folded one, whose windows do not overlap.
struct UnfoldFilter {
  using Shared = NoShared;

  Raster elements{};  ///< Filters, their rows, and the elements of a row.
  Divisor window_height{};
  Divisor line{};
  int folded_height = 0;
  int folded_width = 0;
  int folded_channels = 0;
  int count = 0;
  const void* source = nullptr;
  KernelType source_dtype = KernelType::f32;
  void* target = nullptr;
  KernelType target_dtype = KernelType::f32;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int number = (Isa::block() * block_threads) + Isa::thread();
    if (number >= count) return;
    const Pixel own = elements.pixel(number);
    const Divisor::Division down = window_height.divide(own.y);
    const Divisor::Division across = line.divide(own.x);
    const Index pixel =
        (((Index{own.image} * folded_height) + down.quotient) * folded_width) + across.quotient;
    const Index at = (pixel * folded_channels) + (Index{down.remainder} * line.value()) + across.remainder;
    store_four<Isa>(target, target_dtype, number, {1}, load_four<Isa>(source, source_dtype, at, {1}));
  }
};

}  // namespace flopwatch::detail::gpu
