#pragma once

// a b' for a few rows of a, where reading b is all of the cost. A block streams a panel of 16 columns as it
// is stored, and its threads share the sum.

#include "flopwatch/kernels/gpu/units.hpp"

namespace flopwatch::detail::gpu {

inline constexpr int panel_columns = 16;

/// What each warp has found of a tile.
template <int Height>
using PanelSums = Array<Array<Floats<panel_columns>, Height>, block_threads / 32>;

struct PanelProblem {
  const void* a = nullptr;
  KernelType dtype = KernelType::f32;
  Index a_pitch = 0;
  Index c_pitch = 0;
  int m = 0;
  int n = 0;
  int k = 0;
  Divisor row_tiles{};  ///< They count first, so that the blocks of one panel meet in L2.
  const void* residual = nullptr;
  void* c = nullptr;
  KernelType c_dtype = KernelType::f32;

  [[nodiscard]] FLOPWATCH_DEVICE Cell corner(int block, int height) const {
    const Divisor::Division tile = row_tiles.divide(block);
    return {tile.remainder * height, tile.quotient * panel_columns};
  }

  /// A row beyond the last repeats it, so that no load needs a branch.
  [[nodiscard]] FLOPWATCH_DEVICE Index row_at(int row) const { return lesser(row, m - 1) * a_pitch; }

  /// Adds up the warps' sums and the residual.
  template <class Isa, int Height>
  FLOPWATCH_DEVICE void finish(const PanelSums<Height>& parts, Cell first) const {
    Isa::sync();
    const Cell own{Isa::thread() / 4, Isa::thread() % 4 * 4};
    const int column = first.column + own.column;
    if (own.row >= lesser(Height, m - first.row) || column >= n) return;
    const Index at = ((first.row + own.row) * c_pitch) + column;
    const Extent extent = extent_of(n - column, 4, c_pitch % 4 == 0);
    const Chunk added = residual != nullptr ? fetch_four(residual, c_dtype, at, extent) : Chunk{};
    Floats<4> sums{};
    for (int warp = 0; warp < block_threads / Isa::warp_width(); ++warp) {
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] += parts[warp][own.row][own.column + i];
    }
    add_to(sums, widen_four<Isa>(added, c_dtype));
    store_four<Isa>(c, c_dtype, at, extent, sums);
  }
};

/// Weights of any float type, with a row of whole chunks for each column.
struct FloatWeights {
  static constexpr int octets = 1;

  const void* data = nullptr;
  KernelType dtype = KernelType::f32;
  Index pitch = 0;
  int columns = 0;

  struct Piece {
    Array<Array<Chunk, 2>, 4> fetched;
    KernelType dtype;

    template <class Isa>
    [[nodiscard]] FLOPWATCH_DEVICE Floats<8> values(int column) const {
      return widen_eight<Isa>(fetched[column], dtype);
    }
    FLOPWATCH_DEVICE void drop_octet() {}
  };

  [[nodiscard]] FLOPWATCH_DEVICE Piece fetch(int column, int term) const {
    Piece piece{{}, dtype};
    FLOPWATCH_UNROLL
    for (int j = 0; j < 4; ++j)
      piece.fetched[j] = fetch_eight(data, dtype, (lesser(column + j, columns - 1) * pitch) + term);
    return piece;
  }
};

/// On the vector lanes. A thread takes four columns, and `Weights::octets` times eight terms at a time.
template <class Weights, int Height>
struct FewRows {
  using Shared = PanelSums<Height>;
  static constexpr int resident = Height == 1 ? 3 : 2;

  PanelProblem problem{};
  Weights weights{};

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    constexpr int span = 8 * Weights::octets;
    constexpr int unrolled = Height == 1 ? Weights::octets : 1;  // More would spill.
    const Cell first = problem.corner(Isa::block(), Height);
    const int across = Isa::thread() % 4 * 4;
    Array<Floats<4>, Height> sums{};
    FLOPWATCH_NO_UNROLL
    for (int term = Isa::thread() / 4 * span; term < problem.k; term += block_threads / 4 * span) {
      typename Weights::Piece piece = weights.fetch(first.column + across, term);
      FLOPWATCH_NO_UNROLL
      for (int octet = 0; octet < Weights::octets; octet += unrolled) {
        FLOPWATCH_UNROLL
        for (int i = 0; i < unrolled; ++i) add_octet<Isa>(sums, piece, first.row, term + (8 * (octet + i)));
      }
    }
    const int warp = Isa::warp_width();
    FLOPWATCH_NO_UNROLL
    for (int mask = 4; mask < warp; mask *= 2)
      for_each_sum(sums, [=](float& sum, int, int) { sum += Isa::shuffle_xor(sum, mask); });
    if (Isa::thread() % warp < 4) {
      for_each_sum(sums,
                   [&](float sum, int row, int j) { shared[Isa::thread() / warp][row][across + j] = sum; });
    }
    problem.finish<Isa>(shared, first);
  }

 private:
  template <class Isa>
  FLOPWATCH_DEVICE void add_octet(Array<Floats<4>, Height>& sums, typename Weights::Piece& piece,
                                  int first_row, int term) const {
    Array<Floats<8>, Height> rows{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < Height; ++i)
      rows[i] = widen_eight<Isa>(fetch_eight(problem.a, problem.dtype, problem.row_at(first_row + i) + term),
                                 problem.dtype);
    FLOPWATCH_UNROLL
    for (int j = 0; j < 4; ++j) {
      const Floats<8> column = piece.template values<Isa>(j);
      FLOPWATCH_UNROLL
      for (int i = 0; i < Height; ++i) sums[i][j] = plus_dot(sums[i][j], rows[i], column);
    }
    piece.drop_octet();
  }
};

}  // namespace flopwatch::detail::gpu
