#pragma once

// How a convolution's images are cut into the overlapping tiles that Winograd's algorithm works on.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "flopwatch/kernels/cpu/stored.hpp"
#include "flopwatch/kernels/cpu/winograd/transforms.hpp"
#include "flopwatch/ops/conv.hpp"

namespace flopwatch::detail::cpu::winograd {

/// One side of a convolution: [batch, height, width, channels].
struct Images {
  Size2 size{0};
  Index channels = 0;
};

/// The top left corner of a tile.
struct Corner {
  Index image = 0;
  Index y = 0;
  Index x = 0;
};

/// For the data gradient, the source is dy and the target is dx. Otherwise they are x and y.
class Tiling {
 public:
  explicit Tiling(const Conv& op)
      : batch_(op.batch),
        step_(Index{side} + 1 - op.kernel.height),
        source_{op.input, op.in_channels},
        target_{op.output(), op.out_channels},
        top_(op.padding.top),
        left_(op.padding.left),
        zeros_(to_size(std::max(op.in_channels, op.out_channels))) {
    if (op.pass == ConvPass::backward_data) {
      std::swap(source_, target_);
      top_ = op.kernel.height - 1 - top_;
      left_ = op.kernel.width - 1 - left_;
    }
    down_ = divide_up(target_.size.height, step_);
    across_ = divide_up(target_.size.width, step_);
  }

  [[nodiscard]] Index tiles() const { return batch_ * down_ * across_; }
  /// The side of a tile of the target.
  [[nodiscard]] Index step() const { return step_; }
  [[nodiscard]] const Images& source() const { return source_; }
  [[nodiscard]] const Images& target() const { return target_; }

  /// In the target.
  [[nodiscard]] Corner corner(Index tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * step_, tile % across_ * step_};
  }

  /// What `source_tile` and `target_tile` need to widen 16-bit pixels in.
  [[nodiscard]] Index buffer_floats() const { return round_up(points * std::ssize(zeros_), 16); }

  /// Pixels outside the images read as zeros, as do tiles after the last.
  [[nodiscard]] Square<const float> source_tile(const Stored& source, Index tile, float* buffer) const {
    const Corner at = corner(tile);
    return pixels(source, source_, {at.image, at.y - top_, at.x - left_}, side, buffer);
  }
  [[nodiscard]] Square<const float> target_tile(const Stored& target, Index tile, float* buffer) const {
    return pixels(target, target_, corner(tile), step_, buffer);
  }

  static Index offset(const Images& images, const Corner& at) {
    return ((((at.image * images.size.height) + at.y) * images.size.width) + at.x) * images.channels;
  }

 private:
  [[nodiscard]] Square<const float> pixels(const Stored& data, const Images& images, const Corner& at,
                                           Index size, float* buffer) const {
    Square<const float> square;  // NOLINT(*-member-init): filled next
    for (std::array<const float*, side>& row : square) row.fill(zeros_.data());
    const Span across{std::max<Index>(at.x, 0), std::min(at.x + size, images.size.width)};
    if (at.image >= batch_ || across.size() <= 0) return square;
    for (Index y = std::max<Index>(at.y, 0); y < std::min(at.y + size, images.size.height); ++y) {
      const float* const row =
          data.read(offset(images, {at.image, y, across.begin}), across.size() * images.channels,
                    buffer + ((y - at.y) * size * images.channels));
      for (Index x = across.begin; x < across.end; ++x)
        square[to_size(y - at.y)][to_size(x - at.x)] = row + ((x - across.begin) * images.channels);
    }
    return square;
  }

  Index batch_;
  Index step_;
  Images source_;
  Images target_;
  Index top_;
  Index left_;
  Index down_ = 0;
  Index across_ = 0;
  std::vector<float> zeros_;
};

}  // namespace flopwatch::detail::cpu::winograd
