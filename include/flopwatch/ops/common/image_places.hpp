#pragma once

// Walks over the pixels of a batch of images, for the references of pooling.

#include "flopwatch/ops/common/window.hpp"

namespace flopwatch::detail {

/// One element of a batch of images.
struct ImagePlace {
  Index image = 0;
  Index row = 0;
  Index column = 0;
  Index channel = 0;

  [[nodiscard]] Index offset(Size2 size, Index channels) const {
    return (((((image * size.height) + row) * size.width) + column) * channels) + channel;
  }
};

/// Some pixels of an image, without `bottom` and `right`.
struct Rectangle {
  Index top = 0;
  Index bottom = 0;
  Index left = 0;
  Index right = 0;

  [[nodiscard]] Index area() const { return (bottom - top) * (right - left); }
};

template <class Visitor>
void for_each_place(Index batch, Size2 size, Index channels, const Visitor& visit) {
  for (Index pixel = 0; pixel < batch * size.height * size.width; ++pixel) {
    ImagePlace at{pixel / size.width / size.height, pixel / size.width % size.height, pixel % size.width};
    for (; at.channel < channels; ++at.channel) visit(at);
  }
}

/// Visits the rectangle's pixels in row order, in the image and the channel of `at`.
template <class Visitor>
void for_each_place(const Rectangle& pixels, ImagePlace at, const Visitor& visit) {
  for (at.row = pixels.top; at.row < pixels.bottom; ++at.row) {
    for (at.column = pixels.left; at.column < pixels.right; ++at.column) visit(at);
  }
}

}  // namespace flopwatch::detail
