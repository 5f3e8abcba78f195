#pragma once

// The sums down the columns of [rows, channels].

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>

#include "flopwatch/kernels/cpu/pieces.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Two sums per channel, in double and in a fixed order, kept in a kernel's workspace.
class ChannelSums {
 public:
  /// Without `by_rows`, a term must not use its row.
  ChannelSums(Kernel& kernel, int threads, const PieceGrid& grid, bool by_rows = false)
      : threads_(threads),
        by_rows_(by_rows),
        grid_(grid),
        groups_(divide_up(grid.bands(), ways)),
        parts_(part_count(threads, groups_, ways * grid.band_elements())),
        strips_(std::clamp<Index>(part_count(threads, grid.pieces(), grid.piece_elements()) / parts_, 1,
                                  grid.slices())),
        stride_(round_up(grid.band_elements(), 8)),
        offset_(reserve_workspace(kernel, product({parts_, 2, stride_, size_of(DType::f64)}))) {}

  struct Sums {
    const double* first;
    const double* second;
  };

  /// Sums `first` and `second`, which take `(a, b, place, row)` of each element, with its place in its band.
  /// They must give 0 where a and b are 0.
  template <class First, class Second>
  Sums operator()(void* workspace, Stored a, Stored b, const First& first, const Second& second) const {
    auto* const sums = offset_by<double>(workspace, offset_);
    // Each thread goes backward through its share: the end is what the kernel before left in the cache, and
    // the start is what the pass after needs first.
    const Index units = parts_ * strips_;
    const auto sum_units = [&]<LoopElement T>(T, Span turns, Index) {
      for (Index turn = turns.begin; turn < turns.end; ++turn) {
        const Index unit = mirrored_part(threads_, units, turn);
        sum_block<T>(a, b, share(groups_, parts_, unit / strips_),
                     share(grid_.slices(), strips_, unit % strips_), first, second,
                     sums + (2 * (unit / strips_) * stride_));
      }
    };
    for_typed_rows(threads_, units, divide_up(grid_.rows() * grid_.channels(), units),
                   a.dtype() == DType::bf16, sum_units);
    for (Index part = 1; part < parts_; ++part) {
      for (const Index kind : {0, 1})
        add_sums(sums + (kind * stride_), sums + (((2 * part) + kind) * stride_), grid_.channels());
    }
    return {sums, sums + stride_};
  }

 private:
  /// A band of each quarter of a part at once: the sums are loaded less often, and four streams keep more
  /// reads in flight than one.
  static constexpr Index ways = 4;

  /// The extra elements keep the buffers out of each other's cache sets.
  template <LoopElement T>
  using Buffer = std::array<T, chunk_elements + 32>;

  template <LoopElement T>
  struct Way {
    const T* a;
    const T* b;
    Index row;
  };

  template <LoopElement T, class First, class Second>
  void sum_block(const Stored& a, const Stored& b, Span groups, Span slices, const First& first,
                 const Second& second, double* sums) const {
    const Piece last = grid_.piece(0, slices.end - 1);
    for (double* const own : {sums, sums + stride_})
      std::fill(own + grid_.piece(0, slices.begin).channel, own + last.channel + last.count, 0.0);
    alignas(64) std::array<Buffer<T>, 2 * ways> buffers;  // NOLINT(*-member-init): written first
    for (Index band = ways * groups.begin; band < (ways * groups.begin) + groups.size(); ++band) {
      for (Index slice = slices.begin; slice < slices.end; ++slice) {
        const Piece whole = grid_.piece(0, slice);
        std::array<Way<T>, ways> all;  // NOLINT(*-member-init): filled next
        for (std::size_t way = 0; way < ways; ++way) {
          const Index number = band + (static_cast<Index>(way) * groups.size());
          const Piece piece = number < grid_.bands() ? grid_.piece(number, slice) : Piece{};
          const T* const as = padded(a, piece, whole.count, buffers[way].data());
          const T* const bs =
              b.data() == nullptr ? as : padded(b, piece, whole.count, buffers[ways + way].data());
          all[way] = {as, bs, piece.row};
        }
        add_pieces(whole, all, first, second, sums);
      }
    }
    fold(sums);
    fold(sums + stride_);
  }

  /// The last band may be short, or missing. Zeros then make up the `wanted` elements.
  template <LoopElement T>
  static const T* padded(const Stored& stored, const Piece& piece, Index wanted, T* buffer) {
    float* room = nullptr;
    if constexpr (std::same_as<T, float>) room = buffer;
    const T* const values = stored.read<T>(piece.first, piece.count, room);
    if (piece.count == wanted) return values;
    if (values != buffer) std::copy_n(values, piece.count, buffer);
    std::fill(buffer + piece.count, buffer + wanted, T{});
    return buffer;
  }

  template <LoopElement T, class First, class Second>
  void add_pieces(Piece piece, std::array<Way<T>, ways> all, First first, Second second, double* sums) const {
    double* const firsts = sums + piece.channel;
    double* const seconds = firsts + stride_;
    const Index width = by_rows_ ? std::min(piece.count, grid_.channels()) : piece.count;
    for (Index begin = 0; begin < piece.count; begin += width) {
      const auto sum = [=](const auto& term, Index i) -> double {
        const auto of = [&](const Way<T>& way) {
          return term(value_of(way.a[i]), value_of(way.b[i]), piece.channel + i, way.row);
        };
        return (of(all[0]) + of(all[1])) + (of(all[2]) + of(all[3]));
      };
      FLOPWATCH_SIMD
      for (Index i = begin; i < begin + width; ++i) {
        const double ones = sum(first, i);
        const double others = sum(second, i);
        firsts[i] += ones;
        seconds[i] += others;
      }
      for (Way<T>& way : all) way.row = std::min(way.row + 1, grid_.rows() - 1);
    }
  }

  static void add_sums(double* to, const double* from, Index count) {
    FLOPWATCH_SIMD
    for (Index i = 0; i < count; ++i) to[i] += from[i];
  }

  /// From a sum for each place in a band to one for each channel.
  void fold(double* sums) const {
    for (Index first = grid_.channels(); first < grid_.band_elements(); first += grid_.channels())
      add_sums(sums, sums + first, grid_.channels());
  }

  int threads_;
  bool by_rows_;
  PieceGrid grid_;
  Index groups_;
  Index parts_;   ///< Of the rows, each with sums of its own.
  Index strips_;  ///< Of the columns, where the rows are too few for the threads.
  Index stride_;
  Index offset_;
};

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
