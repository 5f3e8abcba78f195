#pragma once

// The backward pass of max pooling finds each maximum again, so the forward pass keeps no indices.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>

#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/ops/adaptive_pool.hpp"
#include "flopwatch/ops/pool.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// The input pixels under one output pixel.
class PoolWindow {
 public:
  PoolWindow(const Pool& op, Index row, Index column)
      : rows_(clip((row * op.stride.height) - op.padding.top, op.kernel.height, op.input.height)),
        columns_(clip((column * op.stride.width) - op.padding.left, op.kernel.width, op.input.width)),
        width_(op.input.width),
        channels_(op.channels),
        area_(op.mode == Pooling::average ? op.kernel.height * op.kernel.width
                                          : rows_.size() * columns_.size()) {}

  [[nodiscard]] float weight() const { return 1 / static_cast<float>(area_); }
  [[nodiscard]] Index first() const { return ((rows_.begin * width_) + columns_.begin) * channels_; }

  /// Calls `visit` with each pixel's offset in its image, in row order.
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    for (Index h = rows_.begin; h < rows_.end; ++h) {
      for (Index w = columns_.begin; w < columns_.end; ++w) visit(((h * width_) + w) * channels_);
    }
  }

 private:
  static Span clip(Index start, Index length, Index limit) {
    return {std::max<Index>(start, 0), std::min(start + length, limit)};
  }

  Span rows_;
  Span columns_;
  Index width_;
  Index channels_;
  Index area_;
};

inline void window_maximum(const PoolWindow& window, const float* x, float* y, Index count) {
  std::copy_n(x + window.first(), count, y);
  window.for_each([=](Index pixel) {
    FLOPWATCH_SIMD
    for (Index c = 0; c < count; ++c) {
      const float value = x[pixel + c];
      y[c] = select(value > y[c], value, select(has_nan_bits(value), value, y[c]));
    }
  });
}

inline void window_average(const PoolWindow& window, const float* x, float* y, Index count) {
  std::fill_n(y, count, 0.0F);
  window.for_each([=](Index pixel) { add(y, x + pixel, y, count); });
  const float weight = window.weight();
  FLOPWATCH_SIMD
  for (Index c = 0; c < count; ++c) y[c] *= weight;
}

inline constexpr Index pool_channels = 64;

inline void window_maximum_backward(const PoolWindow& window, const float* x, const float* dy, float* dx,
                                    Index count) {
  std::array<float, 2 * pool_channels> storage;  // NOLINT(*-member-init): written before it is read
  float* const maximum = storage.data();
  float* const unspent = maximum + pool_channels;
  window_maximum(window, x, maximum, count);
  std::copy_n(dy, count, unspent);
  window.for_each([=](Index pixel) {
    FLOPWATCH_SIMD
    for (Index c = 0; c < count; ++c) {
      const bool hit = x[pixel + c] == maximum[c];
      dx[pixel + c] += select(hit, unspent[c], 0);
      unspent[c] = select(hit, 0, unspent[c]);
    }
  });
}

inline void window_average_backward(const PoolWindow& window, const float* dy, float* dx, Index count) {
  window.for_each([=, weight = window.weight()](Index pixel) {
    FLOPWATCH_SIMD
    for (Index c = 0; c < count; ++c) dx[pixel + c] += weight * dy[c];
  });
}

inline void pool_forward(const Pool& op, Size2 out, const float* x, float* y, int threads) {
  const Index image_elements = op.input.height * op.input.width * op.channels;
  for_rows(threads, op.batch * out.height, image_elements / out.height, [&](Span rows, Index) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      const float* const image = x + (row / out.height * image_elements);
      for (Index column = 0; column < out.width; ++column) {
        const PoolWindow window(op, row % out.height, column);
        float* const pixel = y + (((row * out.width) + column) * op.channels);
        if (op.mode == Pooling::max) {
          window_maximum(window, image, pixel, op.channels);
        } else {
          window_average(window, image, pixel, op.channels);
        }
      }
    }
  });
}

/// Some channels of one image. Rows of dx are cleared just before their first use, while they stay in cache.
inline void pool_image_backward(const Pool& op, Size2 out, const float* x, const float* dy, float* dx,
                                Index count) {
  Index cleared = 0;
  for (Index row = 0; row < out.height; ++row) {
    const Index reach = row + 1 == out.height ? op.input.height : (row * op.stride.height) + op.kernel.height;
    for (; cleared < std::min(reach, op.input.height) * op.input.width; ++cleared)
      std::fill_n(dx + (cleared * op.channels), count, 0.0F);
    for (Index column = 0; column < out.width; ++column) {
      const PoolWindow window(op, row, column);
      const float* const gradient = dy + (((row * out.width) + column) * op.channels);
      if (op.mode == Pooling::max) {
        window_maximum_backward(window, x, gradient, dx, count);
      } else {
        window_average_backward(window, gradient, dx, count);
      }
    }
  }
}

template <std::same_as<Pool> D>
Kernel make_kernel(const D& op, int threads) {
  return {.name = "flopwatch", .run = [=, out = op.output()](const Arguments& arguments) {
            const float* const x = arguments.get<float>("x");
            if (!op.backward) {
              pool_forward(op, out, x, arguments.get<float>("y"), threads);
              return;
            }
            const Index blocks = divide_up(op.channels, pool_channels);
            const Index pixels = op.input.height * op.input.width;
            for_rows(threads, op.batch * blocks, pixels * pool_channels, [&](Span units, Index) {
              for (Index unit = units.begin; unit < units.end; ++unit) {
                const Index channel = unit % blocks * pool_channels;
                const Index input = (unit / blocks * pixels * op.channels) + channel;
                const Index output = (unit / blocks * out.height * out.width * op.channels) + channel;
                pool_image_backward(op, out, x == nullptr ? x : x + input,
                                    arguments.get<float>("dy") + output, arguments.get<float>("dx") + input,
                                    std::min(pool_channels, op.channels - channel));
              }
            });
          }};
}

/// Part `index` of `parts` of an axis, rounded outwards. With the two sizes swapped, it gives the parts that
/// hold a place.
constexpr Span covered(Index index, Index parts, Index extent) {
  return {index * extent / parts, divide_up((index + 1) * extent, parts)};
}

/// One pixel of the output, or of the input's gradient.
inline void adaptive_pixel(const AdaptivePool& op, Size2 from, Size2 to, Index pixel, const float* source,
                           float* target) {
  const Index row = pixel / to.width % to.height;
  const Index column = pixel % to.width;
  const Span rows = covered(row, to.height, from.height);
  const Span columns = covered(column, to.width, from.width);
  std::fill_n(target, op.channels, 0.0F);
  for (Index h = rows.begin; h < rows.end; ++h) {
    for (Index w = columns.begin; w < columns.end; ++w) {
      const Index area =
          op.backward ? covered(h, from.height, to.height).size() * covered(w, from.width, to.width).size()
                      : rows.size() * columns.size();
      const float weight = 1 / static_cast<float>(area);
      const float* const values =
          source + (((((pixel / to.width / to.height * from.height) + h) * from.width) + w) * op.channels);
      FLOPWATCH_SIMD
      for (Index c = 0; c < op.channels; ++c) target[c] += weight * values[c];
    }
  }
}

template <std::same_as<AdaptivePool> D>
Kernel make_kernel(const D& op, int threads) {
  const Size2 from = op.backward ? op.output : op.input;
  const Size2 to = op.backward ? op.input : op.output;
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            for_rows(threads, op.batch * to.height * to.width, op.channels, [&](Span pixels, Index) {
              for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
                adaptive_pixel(op, from, to, pixel, static_cast<const float*>(arguments.pointers[0]),
                               static_cast<float*>(arguments.pointers[1]) + (pixel * op.channels));
              }
            });
          }};
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
