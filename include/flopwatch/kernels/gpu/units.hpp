#pragma once

// The arithmetic of a block: sums[Tile x Tile] += a b', where each of the two is Tile rows of four chunks in
// shared memory. A sum may take its terms in any order, so a lane may hand on whole vectors as it
// loads them: both factors are then permuted alike.

#include <cstdint>
#include <type_traits>

#include "flopwatch/kernels/gpu/vectors.hpp"

namespace flopwatch::detail::gpu {

/// `dot` is the vector lanes with two f16 products in an instruction.
enum class UnitKind : std::uint8_t { none, fma, dot, matrix };

/// What a unit turned out to be in the code that the device runs.
struct CompiledUnit {
  UnitKind kind = UnitKind::none;
  bool tensor_core = false;
};

struct Cell {
  int row;
  int column;
};

/// Where a chunk of a slab lies. The shuffle spreads every access of the loaders and the units over all
/// banks, with no padding. It is linear under xor, and repeats every 16 rows.
FLOPWATCH_DEVICE int slot(int row, int chunk) {
  return ((row << 2) | chunk) ^ ((row >> 1) & 3) ^ ((row ^ (row >> 1)) & 4);
}

inline constexpr int square_chunks = 16 * 4;

/// For a type that the target cannot multiply.
template <class T>
struct NoUnit {
  using Element = T;
  static constexpr UnitKind kind = UnitKind::none;
  static constexpr int resident = 0;
};

/// The vector lanes. Threads form 16 x 16, and each takes every 16th row and column. It holds `Held`
/// words of a row at a time: more need fewer loads, and more registers.
template <class T, int Held = 4 / per_word<T>, int Resident = 0>
struct FmaUnit {
  using Element = T;
  static constexpr UnitKind kind = UnitKind::fma;
  static constexpr int resident = Resident;  ///< Of a large tile.

  template <int Tile>
  using Sums = Array<Floats<Tile / 16>, Tile / 16>;

  template <int Tile>
  FLOPWATCH_DEVICE static Cell cell(int thread, int i, int j) {
    return {(thread / 16) + (16 * i), (thread % 16) + (16 * j)};
  }

  template <class Isa, int Tile>
  FLOPWATCH_DEVICE static void multiply(Sums<Tile>& sums, const Chunk* a, const Chunk* b) {
    using Piece = Words<Held>;
    const Cell own = cell<Tile>(Isa::thread(), 0, 0);
    FLOPWATCH_NO_UNROLL
    for (int step = 0; step < 16 / Held; ++step) {
      const Chunk* const rows = a + (slot(own.row, 0) ^ (step / (4 / Held)));
      const Chunk* const columns = b + (slot(own.column, 0) ^ (step / (4 / Held)));
      const int within = step % (4 / Held);
      Array<Piece, Tile / 16> left{};
      FLOPWATCH_UNROLL
      for (int i = 0; i < Tile / 16; ++i)
        left[i] = reinterpret_cast<const Piece*>(&rows[Index{i} * square_chunks])[within];
      FLOPWATCH_UNROLL
      for (int j = 0; j < Tile / 16; ++j) {
        const Piece right = reinterpret_cast<const Piece*>(&columns[Index{j} * square_chunks])[within];
        FLOPWATCH_UNROLL
        for (int word = 0; word < Held; ++word) {
          FLOPWATCH_UNROLL
          for (int i = 0; i < Tile / 16; ++i) sums[i][j] = dot<Isa>(left[i][word], right[word], sums[i][j]);
        }
      }
    }
  }

  /// As many multiply-adds as `multiply` has, with no loads.
  template <class Isa>
  FLOPWATCH_DEVICE static void spin(Sums<128>& sums, std::uint32_t word) {
    FLOPWATCH_UNROLL
    for (int turn = 0; turn < 16; ++turn) {
      FLOPWATCH_UNROLL
      for (int i = 0; i < 64; ++i) {
        float& sum = sums[i / 8][i % 8];
        sum = dot<Isa>(same_bits<std::uint32_t>(sum), word, sum);
      }
    }
  }

 private:
  template <class Isa>
  FLOPWATCH_DEVICE static float dot(std::uint32_t a, std::uint32_t b, float sum) {
    if constexpr (std::is_same_v<T, Half> && Isa::has_f16_dot) {
      return Isa::dot_f16(a, b, sum);
    } else {
      const Floats<per_word<T>> left = widen_word<Isa, T>(a);
      const Floats<per_word<T>> right = widen_word<Isa, T>(b);
      FLOPWATCH_UNROLL
      for (int i = 0; i < per_word<T>; ++i) sum += left[i] * right[i];
      return sum;
    }
  }
};

/// NVIDIA's 16 x 8 instruction, used twice for a square of 16. Lane 4g + t holds rows g and g + 8.
template <class T>
struct OblongLayout {
  using Element = T;
  using Fragment = Chunk;
  static constexpr int warp = 32;
  static constexpr int steps = 2;

  /// Piece blocks of 8 rows, in the order of the registers that the instruction takes from each side.
  template <class Isa>
  FLOPWATCH_DEVICE static Fragment load(const Chunk* rows, int lane, int step, bool left) {
    const int first = left ? slot(lane % 16, lane / 16) : slot((lane % 8) + (lane / 16 * 8), lane / 8 % 2);
    return Isa::load_blocks(&rows[first ^ (2 * step)]);
  }

  FLOPWATCH_DEVICE static Cell cell(int lane, int i) {
    return {(lane / 4) + (8 * (i / 2 % 2)), (8 * (i / 4)) + (2 * (lane % 4)) + (i % 2)};
  }

  template <class Isa>
  FLOPWATCH_DEVICE static void multiply(Floats<8>& sums, const Fragment& a, const Fragment& b) {
    FLOPWATCH_UNROLL
    for (int half = 0; half < 2; ++half) {
      Floats<4> four{{sums[4 * half], sums[(4 * half) + 1], sums[(4 * half) + 2], sums[(4 * half) + 3]}};
      Isa::template multiply_16x8<T>(four, a, Words<2>{{{b[2 * half], b[(2 * half) + 1]}}});
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) sums[(4 * half) + i] = four[i];
    }
  }
};

/// AMD's 16 x 16 instructions. In each step a lane holds `Held` words of row lane % 16, and an instruction
/// takes `Taken` of them.
template <class T, int Warp, int Held, int Taken>
struct SquareLayout {
  using Element = T;
  using Fragment = Words<Held>;
  static constexpr int warp = Warp;
  static constexpr int steps = 64 / Warp;

  template <class Isa>
  FLOPWATCH_DEVICE static Fragment load(const Chunk* rows, int lane, int step, bool /*left*/) {
    const int first = slot(lane % 16, Held == 8 ? 0 : lane / 16) ^ (2 * step);
    Array<Chunk, Held / 4> chunks{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < Held / 4; ++i) chunks[i] = rows[first ^ i];
    return same_bits<Fragment>(chunks);
  }

  FLOPWATCH_DEVICE static Cell cell(int lane, int i) {
    return {Held == 8 ? (2 * i) + (lane / 16) : (256 / Warp * (lane / 16)) + i, lane % 16};
  }

  template <class Isa>
  FLOPWATCH_DEVICE static void multiply(Floats<256 / Warp>& sums, const Fragment& a, const Fragment& b) {
    const auto left = same_bits<Array<Words<Taken>, Held / Taken>>(a);
    const auto right = same_bits<Array<Words<Taken>, Held / Taken>>(b);
    FLOPWATCH_UNROLL
    for (int i = 0; i < Held / Taken; ++i) Isa::template multiply_16x16<T>(sums, left[i], right[i]);
  }
};

/// The matrix units. Warps form two rows, and each cuts its share into squares of 16.
template <class Layout>
struct MatrixUnit {
  using Element = typename Layout::Element;
  using Registers = Layout;
  static constexpr UnitKind kind = UnitKind::matrix;
  static constexpr int resident = 2;
  static constexpr int warp = Layout::warp;
  static constexpr int warps_across = block_threads / warp / 2;
  static constexpr int span = 16 * warps_across;  ///< The columns of a tile for each square across a warp.

  template <int Tile>
  using Sums = Array<Floats<256 / warp>, Tile / 32 * (Tile / span)>;

  template <int Tile>
  FLOPWATCH_DEVICE static Cell cell(int thread, int square, int i) {
    const Cell first = corner<Tile>(thread);
    const Cell within = Layout::cell(thread % warp, i);
    return {first.row + (16 * (square / (Tile / span))) + within.row,
            first.column + (16 * (square % (Tile / span))) + within.column};
  }

  template <class Isa, int Tile>
  FLOPWATCH_DEVICE static void multiply(Sums<Tile>& sums, const Chunk* a, const Chunk* b) {
    constexpr int across = Tile / span;
    const int lane = Isa::thread() % warp;
    const Cell first = corner<Tile>(Isa::thread());
    const auto load = [=](const Chunk* slab, int row, int square, int step, bool left) {
      return Layout::template load<Isa>(&slab[(4 * row) + (square * square_chunks)], lane, step, left);
    };
    FLOPWATCH_UNROLL
    for (int step = 0; step < Layout::steps; ++step) {
      Array<typename Layout::Fragment, across> right{};
      FLOPWATCH_UNROLL
      for (int j = 0; j < across; ++j) right[j] = load(b, first.column, j, step, false);
      FLOPWATCH_UNROLL
      for (int i = 0; i < Tile / 32; ++i) {
        const typename Layout::Fragment left = load(a, first.row, i, step, true);
        FLOPWATCH_UNROLL
        for (int j = 0; j < across; ++j)
          Layout::template multiply<Isa>(sums[(i * across) + j], left, right[j]);
      }
    }
  }

  /// As many multiply-adds as `multiply` has, with no loads.
  template <class Isa>
  FLOPWATCH_DEVICE static void spin(Sums<128>& sums, std::uint32_t word) {
    constexpr int squares = 4 * 128 / span;
    typename Layout::Fragment factor{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < static_cast<int>(sizeof factor / 4); ++i) factor[i] = word;
    FLOPWATCH_UNROLL
    for (int i = 0; i < Layout::steps * squares; ++i)
      Layout::template multiply<Isa>(sums[i % squares], factor, factor);
  }

 private:
  template <int Tile>
  FLOPWATCH_DEVICE static Cell corner(int thread) {
    return {thread / warp / warps_across * (Tile / 2), thread / warp % warps_across * (Tile / warps_across)};
  }
};

template <class T>
using TensorCoreUnit = MatrixUnit<OblongLayout<T>>;
template <class T>
using CdnaUnit = MatrixUnit<SquareLayout<T, 64, 4, per_word<T>>>;
/// The instructions that take twice the terms: gfx942's for TF32, and gfx950's for 16 bits.
template <class T>
using WideCdnaUnit = MatrixUnit<SquareLayout<T, 64, 4, 2 * per_word<T>>>;
template <class T>
using Rdna3Unit = MatrixUnit<SquareLayout<T, 32, 8, 8>>;
template <class T>
using Rdna4Unit = MatrixUnit<SquareLayout<T, 32, 4, 4>>;

/// Whether the unit has NVIDIA's matrix instruction.
template <class Unit>
inline constexpr bool is_tensor_core = std::is_base_of_v<TensorCoreUnit<typename Unit::Element>, Unit>;

/// Calls `visit(sum, i, j)` on each of a thread's sums.
template <int Outer, int Inner, class Visitor>
FLOPWATCH_DEVICE void for_each_sum(Array<Floats<Inner>, Outer>& sums, Visitor visit) {
  FLOPWATCH_UNROLL
  for (int i = 0; i < Outer; ++i) {
    FLOPWATCH_UNROLL
    for (int j = 0; j < Inner; ++j) visit(sums[i][j], i, j);
  }
}

}  // namespace flopwatch::detail::gpu
