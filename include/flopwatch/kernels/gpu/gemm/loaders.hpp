#pragma once

// Bring a slab of a factor, which is four chunks of the sum for each row of a tile, into shared memory. They
// fetch into registers first, so that the next slab is in flight while this one is multiplied.

#include <cstdint>
#include <type_traits>

#include "flopwatch/kernels/gpu/units.hpp"
#include "flopwatch/kernels/gpu/window.hpp"

namespace flopwatch::detail::gpu {

/// A matrix that is made of whole, aligned chunks. Seen through its window, a row is a position, and the
/// columns count through taps and channels: that is the implicit GEMM. The strides that a slab needs have 32
/// bits, which makes each product one instruction.
struct Factor {
  const void* data = nullptr;
  Index batch_stride = 0;
  int rows = 0;
  int columns = 0;
  Index image_stride = 0;  ///< Without a window, from one row to the next.
  int line_stride = 0;
  int pixel_stride = 0;
  Window window{};
  Divisor channels{};
  Divisor taps_across{};
};

/// One index of an element. The row's and the column's add up to its place.
struct FactorPart {
  Index offset;
  int y;
  int x;
};

template <class T, bool Windowed>
struct FactorReader {
  static constexpr int outside = -(1 << 30);  // No tap reaches back into the image from here.

  FLOPWATCH_DEVICE static FactorPart row(const Factor& factor, int number) {
    if constexpr (Windowed) {
      const Pixel at = factor.window.corner(lesser(number, factor.rows - 1));
      return {(at.image * factor.image_stride) + offset(factor, at.y, at.x),
              number < factor.rows ? at.y : outside, at.x};
    } else {
      return {number * factor.image_stride, number < factor.rows ? 0 : outside, 0};
    }
  }

  FLOPWATCH_DEVICE static FactorPart column(const Factor& factor, int number) {
    if constexpr (Windowed) {
      const Divisor::Division channel = factor.channels.divide(lesser(number, factor.columns - 1));
      const Divisor::Division tap = factor.taps_across.divide(channel.quotient);
      const int y = tap.quotient * factor.window.down.dilation;
      const int x = tap.remainder * factor.window.across.dilation;
      return {offset(factor, y, x) + channel.remainder, y, number < factor.columns ? x : outside};
    } else {
      return {number, 0, number < factor.columns ? 0 : outside};
    }
  }

  FLOPWATCH_DEVICE static Chunk read(const Factor& factor, const FactorPart& one, const FactorPart& other) {
    const int y = one.y + other.y;
    const int x = one.x + other.x;
    if (Windowed ? !factor.window.holds(y, x) : (y | x) != 0) return {};
    return load_words<T>(factor.data, one.offset + other.offset, {per_chunk<T>, true});
  }

 private:
  FLOPWATCH_DEVICE static Index offset(const Factor& factor, int y, int x) {
    return (Index{y} * factor.line_stride) + (Index{x} * factor.pixel_stride);
  }
};

/// A matrix unit would cut the low bits off, where rounding halves the error.
template <class Isa, class T>
FLOPWATCH_DEVICE Chunk as_multiplied(Chunk chunk) {
  if constexpr (std::is_same_v<T, Tf32>) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; ++i) chunk[i] = Isa::to_tf32(chunk[i]);
  }
  return chunk;
}

/// For a factor that is summed along its rows.
template <class T, int Tile, bool Windowed>
class RowLoader {
 public:
  FLOPWATCH_DEVICE RowLoader(const Factor& factor, int batch, int first, int thread) : thread_(thread) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < Tile / 64; ++i) {
      rows_[i] = Reader::row(factor, first + (thread / 4) + (64 * i));
      rows_[i].offset += batch * factor.batch_stride;
    }
  }

  FLOPWATCH_DEVICE void fetch(const Factor& factor, int slab) {
    const FactorPart column = Reader::column(factor, ((4 * slab) + (thread_ % 4)) * per_chunk<T>);
    FLOPWATCH_UNROLL
    for (int i = 0; i < Tile / 64; ++i) chunks_[i] = Reader::read(factor, rows_[i], column);
  }

  template <class Isa>
  FLOPWATCH_DEVICE void store(Chunk* tile) const {
    FLOPWATCH_UNROLL
    for (int i = 0; i < Tile / 64; ++i)
      tile[slot(thread_ / 4, thread_ % 4) + (i * block_threads)] = as_multiplied<Isa, T>(chunks_[i]);
  }

 private:
  using Reader = FactorReader<T, Windowed>;

  int thread_;
  Array<FactorPart, Tile / 64> rows_{};
  Array<Chunk, Tile / 64> chunks_{};
};

/// Stores terms 2 x `pair` and the next of the tile's rows from `place` on.
template <class T>
FLOPWATCH_DEVICE void store_transposed(Chunk* tile, int place, int pair, const Chunk& even,
                                       const Chunk& odd) {
  constexpr int in_chunk = per_chunk<T> / 2;
  const int first = (slot(place, pair / in_chunk) * in_chunk) + (pair % in_chunk);
  FLOPWATCH_UNROLL
  for (int i = 0; i < per_chunk<T>; ++i) {
    const int at = first ^ (slot(i, 0) * in_chunk);
    if constexpr (per_word<T> == 2) {
      reinterpret_cast<std::uint32_t*>(tile)[at] =
          element_of<T>(even, i) | (std::uint32_t{element_of<T>(odd, i)} << 16U);
    } else {
      reinterpret_cast<Words<2>*>(tile)[at] = {{{even[i], odd[i]}}};
    }
  }
}

/// For a factor that is summed down its columns. A thread reads a chunk of two rows, and stores them
/// transposed, as pairs.
template <class T, int Tile, bool Windowed>
class ColumnLoader {
 public:
  FLOPWATCH_DEVICE ColumnLoader(const Factor& factor, int batch, int first, int thread)
      : pair_(thread % pairs),
        place_(thread / pairs * per_chunk<T>),
        column_(Reader::column(factor, first + place_)) {
    column_.offset += batch * factor.batch_stride;
  }

  FLOPWATCH_DEVICE void fetch(const Factor& factor, int slab) {
    if (is_idle()) return;
    FLOPWATCH_UNROLL
    for (int i = 0; i < 2; ++i)
      chunks_[i] = Reader::read(factor, Reader::row(factor, (2 * ((slab * pairs) + pair_)) + i), column_);
  }

  template <class Isa>
  FLOPWATCH_DEVICE void store(Chunk* tile) const {
    if (is_idle()) return;
    store_transposed<T>(tile, place_, pair_, as_multiplied<Isa, T>(chunks_[0]),
                        as_multiplied<Isa, T>(chunks_[1]));
  }

 private:
  using Reader = FactorReader<T, Windowed>;
  static constexpr int pairs = 2 * per_chunk<T>;

  [[nodiscard]] FLOPWATCH_DEVICE bool is_idle() const { return Tile < 128 && place_ >= Tile; }

  int pair_;
  int place_;
  FactorPart column_;
  Array<Chunk, 2> chunks_{};
};

}  // namespace flopwatch::detail::gpu
