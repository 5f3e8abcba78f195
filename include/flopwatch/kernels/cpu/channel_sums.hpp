#pragma once

// Passes over [rows, channels] in dense pieces, and the sums down its columns.

#include <algorithm>

#include "flopwatch/kernels/cpu/stored.hpp"

namespace flopwatch::detail::cpu {

/// Some whole rows, or a part of one.
struct Piece {
  Index first = 0;  ///< Its first element.
  Index count = 0;
  Index row = 0;
  Index channel = 0;
  Index width = 0;
};

/// Calls `body` on pieces of at most `most` elements. A row is cut only if it is longer than `longest`.
template <class Body>
void for_pieces(Span rows, Index channels, Index most, Index longest, const Body& body) {
  const Index height = std::max<Index>(most / channels, 1);
  for (Index row = rows.begin; row < rows.end; row += height) {
    for (Index channel = 0; channel < channels; channel += longest) {
      const Index width = std::min(longest, channels - channel);
      body(Piece{(row * channels) + channel, std::min(height, rows.end - row) * width, row, channel, width});
    }
  }
}

/// Two sums per channel, in double and in a fixed order, kept in a kernel's workspace.
class ChannelSums {
 public:
  ChannelSums(Kernel& kernel, int threads, Index rows, Index channels)
      : threads_(threads),
        rows_(rows),
        channels_(channels),
        part_stride_(round_up(2 * channels, 16)),
        offset_(reserve_workspace(
            kernel, product({part_count(threads, rows, channels), part_stride_, size_of(DType::f64)}))) {}

  /// Sums `first` and `second`, which take `(a, b, row, channel)` of each element. The second sums follow the
  /// first.
  template <class First, class Second>
  const double* operator()(void* workspace, Stored a, Stored b, const First& first,
                           const Second& second) const {
    auto* const sums = offset_by<double>(workspace, offset_);
    const Index parts = part_count(threads_, rows_, channels_);
    // Each thread goes backward through its share: the end is what the kernel before left in the cache, and
    // the start is what the pass after needs first.
    for_rows(threads_, rows_, channels_, [&](Span, Index turn) {
      const Index part = mirrored_part(threads_, parts, turn);
      const Span rows = share(rows_, parts, part);
      double* const own = sums + (part * part_stride_);
      std::fill_n(own, 2 * channels_, 0.0);
      Buffers<buffered> buffers;
      const Index most = a.is_wide() ? rows.size() * channels_ : buffered;
      for_pieces(rows, channels_, most, most, [&](const Piece& piece) {
        const float* const as = a.read(piece.first, piece.count, buffers.first());
        const float* const bs = b.data() == nullptr ? as : b.read(piece.first, piece.count, buffers.second());
        add_rows(piece, as, bs, first, second, own + piece.channel, own + channels_ + piece.channel);
      });
    });
    for (Index part = 1; part < parts; ++part) {
      for (Index c = 0; c < 2 * channels_; ++c) sums[c] += sums[(part * part_stride_) + c];
    }
    return sums;
  }

 private:
  static constexpr Index buffered = 4096;

  template <class First, class Second>
  static void add_rows(Piece piece, const float* a, const float* b, First first, Second second,
                       double* firsts, double* seconds) {
    const Index n = piece.width;
    const Index end = piece.row + (piece.count / n);
    Index row = piece.row;
    // A row of each quarter at once: the sums are loaded less often, and four streams keep more reads in
    // flight than one.
    const Index quarter = (end - row) / 4;
    const Index apart = quarter * n;
    for (; row < piece.row + quarter; ++row, a += n, b += n) {
      const auto one = [=](Index r, Index c) {
        return first(a[(r * apart) + c], b[(r * apart) + c], row + (r * quarter), piece.channel + c);
      };
      const auto other = [=](Index r, Index c) {
        return second(a[(r * apart) + c], b[(r * apart) + c], row + (r * quarter), piece.channel + c);
      };
      FLOPWATCH_SIMD
      for (Index c = 0; c < n; ++c) {
        const double ones = (one(0, c) + one(1, c)) + (one(2, c) + one(3, c));
        const double others = (other(0, c) + other(1, c)) + (other(2, c) + other(3, c));
        firsts[c] += ones;
        seconds[c] += others;
      }
    }
    a += 3 * apart;
    b += 3 * apart;
    for (row += 3 * quarter; row < end; ++row, a += n, b += n) {
      FLOPWATCH_SIMD
      for (Index c = 0; c < n; ++c) {
        firsts[c] += first(a[c], b[c], row, piece.channel + c);
        seconds[c] += second(a[c], b[c], row, piece.channel + c);
      }
    }
  }

  int threads_;
  Index rows_;
  Index channels_;
  Index part_stride_;
  Index offset_;
};

}  // namespace flopwatch::detail::cpu
