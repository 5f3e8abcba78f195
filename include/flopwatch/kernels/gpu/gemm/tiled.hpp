#pragma once

// The one tiled product behind matmul and the three passes of a convolution.

#include <cstdint>
#include <type_traits>

#include "flopwatch/kernels/gpu/elementwise/device.hpp"
#include "flopwatch/kernels/gpu/gemm/loaders.hpp"
#include "flopwatch/kernels/gpu/units.hpp"

namespace flopwatch::detail::gpu {

/// Along which axis of each factor the sum runs.
enum class GemmForm : std::uint8_t {
  rows_rows,        ///< a b', where a has a window.
  rows_columns,     ///< a b
  columns_columns,  ///< a' b, where b has a window.
};

struct GemmProblem {
  Factor a{};
  Factor b{};
  int m = 0;
  int n = 0;
  int slabs = 0;
  Output output{};
  RowMap rows{};
  Index batch_stride = 0;
  Index batch_columns = 0;  ///< How far the bias moves on with each of the batch.
  bool aligned = false;     ///< Each row of the output starts on a multiple of 4.

  // Blocks count through the tiles of a band, then bands, parts of the sum and the batch. A band is a few
  // rows of tiles taken column by column, so that the blocks that run together share both factors in L2.
  Divisor band_height{};
  Divisor tiles_across{};
  Divisor bands{};
  Divisor parts{};
  int part_slabs = 0;
  Index part_stride = 0;
};

template <class Unit, int Tile, GemmForm Form>
struct Gemm {
  using T = typename Unit::Element;
  static constexpr int resident = Tile == 128 ? Unit::resident : 2;
  static constexpr int tile_chunks = 4 * Tile;
  static constexpr int stage_rows = 4096 / Tile;
  static constexpr int stage_pitch = Tile + 4;
  static constexpr int stage_chunks = stage_rows * stage_pitch / 4;

  /// Two slabs of both factors, and at the end some rows of the output. With 32 KB, two blocks fit on any
  /// GPU.
  using Shared = Array<Chunk, (4 * tile_chunks > stage_chunks ? 4 * tile_chunks : stage_chunks)>;

  GemmProblem problem;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    if constexpr (Unit::kind != UnitKind::none) {
      const Divisor::Division in_band = problem.band_height.divide(Isa::block());
      const Divisor::Division across = problem.tiles_across.divide(in_band.quotient);
      const Divisor::Division band = problem.bands.divide(across.quotient);
      const Divisor::Division part = problem.parts.divide(band.quotient);
      const Cell first{((band.remainder * problem.band_height.value()) + in_band.remainder) * Tile,
                       across.remainder * Tile};
      if (first.row >= problem.m) return;
      prefetch_epilogue<Isa>(first, part.quotient);
      typename Unit::template Sums<Tile> sums{};
      add_products<Isa>(sums, shared, first, part.quotient, part.remainder);
      write<Isa>(sums, reinterpret_cast<float*>(&shared[0]), first, part.quotient, part.remainder);
    }
  }

 private:
  using Left = std::conditional_t<Form == GemmForm::columns_columns, ColumnLoader<T, Tile, false>,
                                  RowLoader<T, Tile, Form == GemmForm::rows_rows>>;
  using Right = std::conditional_t<Form == GemmForm::rows_rows, RowLoader<T, Tile, false>,
                                   ColumnLoader<T, Tile, Form == GemmForm::columns_columns>>;

  /// The epilogue has few loads in flight, so their time is spent under the product instead.
  template <class Isa>
  FLOPWATCH_DEVICE void prefetch_epilogue(Cell first, int batch) const {
    const int row = first.row + (Isa::thread() % Tile);
    if (row >= problem.m || (problem.output.residual == nullptr && problem.output.saved == nullptr)) return;
    const Index start = (batch * problem.batch_stride) + problem.rows.offset(row);
    const int end = lesser(first.column + Tile, problem.n);
    FLOPWATCH_NO_UNROLL
    for (int column = first.column + (Isa::thread() / Tile * 32); column < end;
         column += block_threads / Tile * 32)
      problem.output.prefetch<Isa>(start + column);
  }

  /// One barrier for each slab is enough, since the next slab goes to the other half of shared memory.
  template <class Isa, class Sums>
  FLOPWATCH_DEVICE void add_products(Sums& sums, Shared& shared, Cell first, int batch, int part) const {
    const int begin = part * problem.part_slabs;
    const int end = lesser(begin + problem.part_slabs, problem.slabs);
    if (begin >= end) return;
    Left left(problem.a, batch, first.row, Isa::thread());
    Right right(problem.b, batch, first.column, Isa::thread());
    left.fetch(problem.a, begin);
    right.fetch(problem.b, begin);
    FLOPWATCH_NO_UNROLL
    for (int slab = begin; slab < end; ++slab) {
      Chunk* const a = &shared[(slab & 1) * 2 * tile_chunks];
      Chunk* const b = a + tile_chunks;
      left.template store<Isa>(a);
      right.template store<Isa>(b);
      Isa::sync();
      if (slab + 1 < end) {
        left.fetch(problem.a, slab + 1);
        right.fetch(problem.b, slab + 1);
      }
      Unit::template multiply<Isa, Tile>(sums, a, b);
    }
  }

  /// The sums pass through shared memory, so that stores are whole rows, and the epilogue is compiled once.
  template <class Isa, class Sums>
  FLOPWATCH_DEVICE void write(Sums& sums, float* stage, Cell first, int batch, int part) const {
    const int thread = Isa::thread();
    const int across = thread % (Tile / 4) * 4;
    const int column = first.column + across;
    const Extent extent = extent_of(problem.n - column, 4, problem.aligned);
    const Index start = (part * problem.part_stride) + (batch * problem.batch_stride) + column;
    FLOPWATCH_NO_UNROLL
    for (int top = 0; top < Tile && first.row + top < problem.m; top += stage_rows) {
      Isa::sync();
      for_each_sum(sums, [=](float sum, int i, int j) {
        const Cell at = Unit::template cell<Tile>(thread, i, j);
        if (at.row / stage_rows == top / stage_rows)
          stage[(at.row % stage_rows * stage_pitch) + at.column] = sum;
      });
      Isa::sync();
      const int rows = extent.count > 0 ? lesser(int{stage_rows}, problem.m - first.row - top) : 0;
      FLOPWATCH_NO_UNROLL
      for (int row = thread / (Tile / 4); row < rows; row += block_threads / (Tile / 4)) {
        problem.output.finish<Isa>(load_floats<4>(stage, (row * stage_pitch) + across, {4, true}),
                                   start + problem.rows.offset(first.row + top + row),
                                   (batch * problem.batch_columns) + column, extent);
      }
    }
  }
};

}  // namespace flopwatch::detail::gpu
