#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "flopwatch/kernels/cpu/gemm/panels.hpp"
#include "flopwatch/ops/conv.hpp"

namespace flopwatch::detail::cpu {

/// Packs a block of a convolution's matrix of patches, [output pixel, (tap, channel)], straight from its
/// input.
class PatchPacker {
 public:
  PatchPacker(const Conv& op, Index panel_columns)
      : op_(op),
        width_(panel_columns),
        out_(op.output()),
        channels_(op.in_channels / op.groups),
        adjacent_(op.groups == 1 && op.dilation.width == 1) {}

  [[gnu::target("avx2,fma")]] void operator()(const float* input, Index group, Span pixels, Span columns,
                                              float* panels, Index panel_floats) const {
    const Index line = op_.kernel.width * channels_;
    const Span kernel_rows{columns.begin / line, divide_up(columns.end, line)};
    const Index padded = divide_up(columns.size(), line_floats) * line_floats;
    Index x = pixels.begin % out_.width;
    Index y = pixels.begin / out_.width % out_.height;
    Index image = pixels.begin / out_.width / out_.height;
    for (Index k = 0; k < pixels.size(); ++k) {
      const Row row{panels + (k * width_), panel_floats, width_, columns};
      for (Index r = kernel_rows.begin; r < kernel_rows.end; ++r) {
        const Index h = (y * op_.stride.height) - op_.padding.top + (r * op_.dilation.height);
        if (h < 0 || h >= op_.input.height) {
          row.put(nullptr, r * line, line);
        } else {
          const float* const source =
              input + (((image * op_.input.height) + h) * op_.input.width * op_.in_channels);
          put_line(row, source + (group * channels_), (x * op_.stride.width) - op_.padding.left, r * line);
        }
      }
      row.copy(nullptr, columns.size(), padded - columns.size());
      if (++x < out_.width) continue;
      x = 0;
      if (++y < out_.height) continue;
      y = 0;
      ++image;
    }
  }

 private:
  /// One pixel's row, which runs through all the panels.
  struct Row {
    float* start = nullptr;
    Index panel_floats = 0;
    Index width = 0;  ///< Of a panel.
    Span columns;

    /// Writes those of `count` columns from `first` on that lie in the block. A null source stands for zeros.
    [[gnu::always_inline]] void put(const float* source, Index first, Index count) const {
      const Index begin = std::max(first, columns.begin);
      const Index end = std::min(first + count, columns.end);
      if (begin < end)
        copy(source == nullptr ? source : source + (begin - first), begin - columns.begin, end - begin);
    }

    [[gnu::always_inline]] void copy(const float* source, Index at, Index count) const {
      static constexpr std::array<float, line_floats> zeros{};
      const Index step = source == nullptr ? 0 : 1;
      if (source == nullptr) source = zeros.data();
      const int shift = std::countr_zero(to_size(width));
      while (count > 0) {
        const Index length = std::min(count, line_floats - (at & (line_floats - 1)));
        copy_short(source, length, start + ((at >> shift) * panel_floats) + (at & (width - 1)));
        source += length * step;
        at += length;
        count -= length;
      }
    }

    /// At most 16 floats, as two moves of a fixed size that may overlap.
    [[gnu::always_inline]] static void copy_short(const float* from, Index count, float* to) {
      if (count >= 8) {
        __builtin_memcpy(to, from, 32);
        __builtin_memcpy(to + count - 8, from + count - 8, 32);
      } else if (count >= 4) {
        __builtin_memcpy(to, from, 16);
        __builtin_memcpy(to + count - 4, from + count - 4, 16);
      } else {
        to[0] = from[0];
        to[count / 2] = from[count / 2];
        to[count - 1] = from[count - 1];
      }
    }
  };

  /// The taps of one row of the kernel, whose first lies at input column `left`.
  [[gnu::always_inline]] void put_line(const Row& row, const float* source, Index left, Index first) const {
    if (adjacent_ && left >= 0 && left + op_.kernel.width <= op_.input.width) {
      row.put(source + (left * op_.in_channels), first, op_.kernel.width * channels_);
      return;
    }
    for (Index s = 0; s < op_.kernel.width; ++s) {
      const Index w = left + (s * op_.dilation.width);
      row.put(w < 0 || w >= op_.input.width ? nullptr : source + (w * op_.in_channels),
              first + (s * channels_), channels_);
    }
  }

  Conv op_;
  Index width_;
  Size2 out_;
  Index channels_;
  bool adjacent_;  ///< The taps of a kernel row are one run in memory.
};

}  // namespace flopwatch::detail::cpu
