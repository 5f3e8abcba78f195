#pragma once

// From a row's number to its pixel.

#include "flopwatch/kernels/gpu/portable.hpp"

namespace flopwatch::detail::gpu {

struct Pixel {
  int image;
  int y;
  int x;
};

/// Rows that count through images of this size.
struct Raster {
  Divisor height{};
  Divisor width{};

  [[nodiscard]] FLOPWATCH_DEVICE Pixel pixel(int row) const {
    const Divisor::Division line = width.divide(row);
    const Divisor::Division image = height.divide(line.quotient);
    return {image.quotient, image.remainder, line.remainder};
  }
};

/// Tap t at position p reads pixel p x stride + origin + t x dilation, of `size`.
struct WindowAxis {
  int size = 1;
  int taps = 1;
  int stride = 1;
  int origin = 0;
  int dilation = 1;

  [[nodiscard]] FLOPWATCH_DEVICE bool holds(int pixel) const {
    return static_cast<unsigned>(pixel) < static_cast<unsigned>(size);
  }
};

/// A window that slides over images, with a row for each position. The default one sees a plain matrix.
struct Window {
  Raster positions{};
  WindowAxis down{};
  WindowAxis across{};

  /// The first tap's pixel, which may lie outside the image.
  [[nodiscard]] FLOPWATCH_DEVICE Pixel corner(int row) const {
    const Pixel at = positions.pixel(row);
    return {at.image, (at.y * down.stride) + down.origin, (at.x * across.stride) + across.origin};
  }

  [[nodiscard]] FLOPWATCH_DEVICE bool holds(int y, int x) const { return down.holds(y) && across.holds(x); }

  [[nodiscard]] FLOPWATCH_DEVICE Index number(int image, int y, int x) const {
    return (((Index{image} * down.size) + y) * across.size) + x;
  }
};

/// Where each row of an output starts, in elements.
struct RowMap {
  Raster raster{};
  Index first = 0;
  Index image_stride = 0;
  Index y_stride = 0;
  Index x_stride = 0;

  [[nodiscard]] FLOPWATCH_DEVICE Index offset(int row) const {
    const Pixel at = raster.pixel(row);
    return first + (at.image * image_stride) + (at.y * y_stride) + (at.x * x_stride);
  }
};

}  // namespace flopwatch::detail::gpu
