#pragma once

// Eight rows times a panel of 4-bit weights, on the matrix units. Both factors go from memory straight to the
// registers that the instruction reads. A code less its zero is exact in 16 bits, and the scale is applied to
// sums in f32, so nothing is rounded.

#include <cstdint>
#include <type_traits>

#include "flopwatch/kernels/gpu/int4/fma.hpp"

namespace flopwatch::detail::gpu {

inline constexpr int int4_matrix_rows = 8;

/// How a warp shares a slab of 32 terms. A lane holds `octets` times eight terms of one row, and of `columns`
/// neighbouring columns. Its sums belong to those same columns, so it needs no other scales.
template <class Layout>
struct PanelLanes;

/// The weights are the instruction's longer side.
template <class T>
struct PanelLanes<OblongLayout<T>> {
  static constexpr int columns = 2;
  static constexpr int octets = 1;
  static constexpr int sums = 4;

  FLOPWATCH_DEVICE static Cell held(int lane) { return {lane / 4, lane / 4 * 2}; }
  FLOPWATCH_DEVICE static int first_octet(int lane) { return lane % 4; }
  FLOPWATCH_DEVICE static int row_of_sum(int lane, int i) { return (lane % 4 * 2) + (i % 2); }

  template <class Isa>
  FLOPWATCH_DEVICE static void multiply(Floats<sums>& all, const Array<Chunk, 1>& a,
                                        const Array<Chunk, 2>& w) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; i += 2) {
      Isa::template multiply_16x8<T>(all, Chunk{{{w[0][i], w[1][i], w[0][i + 1], w[1][i + 1]}}},
                                     Words<2>{{{a[0][i], a[0][i + 1]}}});
    }
  }
};

/// The instruction's rows from 8 on repeat the first.
template <class T, int Warp, int Held, int Taken>
struct PanelLanes<SquareLayout<T, Warp, Held, Taken>> {
  using Layout = SquareLayout<T, Warp, Held, Taken>;
  static constexpr int columns = 1;
  static constexpr int octets = Layout::steps * Held / 4;
  static constexpr int sums = 256 / Warp;

  FLOPWATCH_DEVICE static Cell held(int lane) { return {lane % 8, lane % 16}; }
  FLOPWATCH_DEVICE static int first_octet(int lane) { return Held == 8 ? 0 : lane / 16; }
  FLOPWATCH_DEVICE static int row_of_sum(int lane, int i) { return Layout::cell(lane, i).row; }

  template <class Isa>
  FLOPWATCH_DEVICE static void multiply(Floats<sums>& all, const Array<Chunk, octets>& a,
                                        const Array<Chunk, octets>& w) {
    using Fragments = Array<typename Layout::Fragment, Layout::steps>;
    const auto left = same_bits<Fragments>(a);
    const auto right = same_bits<Fragments>(w);
    FLOPWATCH_UNROLL
    for (int step = 0; step < Layout::steps; ++step)
      Layout::template multiply<Isa>(all, left[step], right[step]);
  }
};

/// One lane's part of a span: `Slabs` slabs that share their scales and zeros.
template <class Layout, int Slabs>
class Int4Span {
 public:
  using T = typename Layout::Element;
  using Lanes = PanelLanes<Layout>;
  using Row = Array<Array<Chunk, Lanes::octets>, Slabs>;

  /// Where a lane's parts of the first span lie. With these, an address is one multiply-add.
  struct Source {
    const Words<Lanes::columns>* codes;
    const std::uint32_t* scales;
    const std::uint32_t* zeros;
    const Chunk* a;
    int group_shift;

    FLOPWATCH_DEVICE Source(const PanelProblem& problem, const Int4Weights& weights, Cell held, int lane)
        : codes(reinterpret_cast<const Words<Lanes::columns>*>(
              weights.codes + weights.code_at(held.column, 8 * Lanes::first_octet(lane)))),
          scales(static_cast<const std::uint32_t*>(weights.scales) + (8 * weights.group_at(held.column, 0)) +
                 ((held.column & 15) >> 1)),
          zeros(reinterpret_cast<const std::uint32_t*>(weights.zeros) +
                (2 * weights.group_at(held.column, 0)) + ((held.column >> 2) & 1)),
          a(static_cast<const Chunk*>(problem.a) + (problem.row_at(held.row) >> 3) +
            Lanes::first_octet(lane)),
          group_shift(weights.group_shift) {}
  };

  FLOPWATCH_DEVICE void fetch(const Source& source, int term) {
    constexpr Index pitch = panel_columns / Lanes::columns;
    const Words<Lanes::columns>* const first = source.codes + ((term >> 3) * pitch);
    for_each_octet([&](int slab, int i, int octet) { codes_[slab][i] = first[octet * pitch]; });
    const Index group = term >> source.group_shift;
    scales_ = source.scales[8 * group];
    zeros_ = source.zeros[2 * group];
  }

  FLOPWATCH_DEVICE static Row fetch_row(const Source& source, int term) {
    const Chunk* const first = source.a + (term >> 3);
    Row row{};
    for_each_octet([&](int slab, int i, int octet) { row[slab][i] = first[octet]; });
    // A copy: for AMD, clang 21 gives a lambda a wrong address for the variable that is itself returned.
    return Row{row};
  }

  template <class Isa>
  FLOPWATCH_DEVICE void add_to(Floats<Lanes::sums>& sums, const Row& row, int column) const {
    Floats<Lanes::sums> unscaled{};
    FLOPWATCH_UNROLL
    for (int slab = 0; slab < Slabs; ++slab) {
      Array<Chunk, Lanes::octets> a{};
      Array<Chunk, Lanes::columns * Lanes::octets> w{};
      FLOPWATCH_UNROLL
      for (int i = 0; i < Lanes::octets; ++i) {
        a[i] = in_order_of_codes<Isa>(row[slab][i]);
        FLOPWATCH_UNROLL
        for (int j = 0; j < Lanes::columns; ++j)
          w[(j * Lanes::octets) + i] = differences<Isa>(codes_[slab][i][j], column + j);
      }
      Lanes::template multiply<Isa>(unscaled, a, w);
    }
    const Floats<2> scales = Isa::from_f16(Lanes::columns == 2 ? scales_ : scales_ >> (16 * (column & 1)));
    FLOPWATCH_UNROLL
    for (int i = 0; i < Lanes::sums; ++i) sums[i] += unscaled[i] * scales[i * Lanes::columns / Lanes::sums];
  }

 private:
  template <class Visitor>
  FLOPWATCH_DEVICE static void for_each_octet(Visitor visit) {
    FLOPWATCH_UNROLL
    for (int slab = 0; slab < Slabs; ++slab) {
      FLOPWATCH_UNROLL
      for (int i = 0; i < Lanes::octets; ++i) visit(slab, i, (4 * slab) + (4 / Lanes::octets * i));
    }
  }

  /// Terms 0 and 2, 1 and 3, 4 and 6, 5 and 7: one mask takes each such pair out of a word of codes.
  template <class Isa>
  FLOPWATCH_DEVICE static Chunk in_order_of_codes(const Chunk& terms) {
    return same_bits<Chunk>(
        Array<Words<2>, 2>{{Isa::zip_halves(terms[0], terms[1]), Isa::zip_halves(terms[2], terms[3])}});
  }

  /// Codes and zeros are put into the power of two whose last bit counts 1.
  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Chunk differences(std::uint32_t word, int column) const {
    constexpr std::uint32_t power = std::is_same_v<T, Half> ? 0x64006400U : 0x43004300U;
    const std::uint32_t zero =
        (((zeros_ >> ((8 * (column & 3)) + ((column & 8) >> 1))) & 15U) * 0x10001U) + power;
    Chunk pairs{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; ++i) {
      const std::uint32_t moved = word >> ((8 * (i % 2)) + (4 * (i / 2)));
      pairs[i] = Isa::template subtract_pairs<T>(Isa::and_or(moved, 0x000f000fU, power), zero);
    }
    return pairs;
  }

  Array<Array<Words<Lanes::columns>, Lanes::octets>, Slabs> codes_{};
  std::uint32_t scales_ = 0;
  std::uint32_t zeros_ = 0;
};

/// The warps take rounds of a few spans in turn. The next round's weights are in flight during this one's.
template <class Unit, int Slabs>
struct Int4Matrix {
  using Shared = PanelSums<int4_matrix_rows>;
  static constexpr int resident = 2;

  PanelProblem problem{};
  Int4Weights weights{};
  int ahead = 0;  ///< The columns of the blocks that the device holds at once.

  /// A block asks for the panel of the one that will take its place, so memory is busy while it computes.
  template <class Isa>
  FLOPWATCH_DEVICE void prefetch() const {
    const Cell first = problem.corner(Isa::block(), int4_matrix_rows);
    if (first.row != 0) return;
    if (first.column < ahead) prefetch_panel<Isa>(first.column);
    if (first.column < problem.n - ahead) prefetch_panel<Isa>(first.column + ahead);
  }

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    if constexpr (Unit::kind == UnitKind::matrix) {
      using Lanes = PanelLanes<typename Unit::Registers>;
      const int lane = Isa::thread() % Unit::warp;
      const Cell first = problem.corner(Isa::block(), int4_matrix_rows);
      const Cell held = Lanes::held(lane);
      const Floats<Lanes::sums> sums =
          warp_sums<Isa, typename Unit::Registers>({first.row + held.row, first.column + held.column});
      FLOPWATCH_UNROLL
      for (int i = 0; i < Lanes::sums; ++i) {
        const int row = Lanes::row_of_sum(lane, i);
        if (row < int4_matrix_rows)
          shared[Isa::thread() / Unit::warp][row][held.column + (i * Lanes::columns / Lanes::sums)] = sums[i];
      }
      problem.finish<Isa>(shared, first);
    }
  }

 private:
  template <class Isa>
  FLOPWATCH_DEVICE void prefetch_panel(int column) const {
    const Index group = weights.group_at(column, 0);
    const int groups = problem.k >> weights.group_shift;
    prefetch_bytes<Isa>(weights.codes + weights.code_at(column, 0), 8 * lesser(problem.k, 1 << 14));
    prefetch_bytes<Isa>(static_cast<const std::uint32_t*>(weights.scales) + (8 * group), 32 * groups);
    prefetch_bytes<Isa>(weights.zeros + (8 * group), 8 * groups);
  }

  template <class Isa, class Layout>
  [[nodiscard]] FLOPWATCH_DEVICE Floats<PanelLanes<Layout>::sums> warp_sums(Cell held) const {
    using Span = Int4Span<Layout, Slabs>;
    constexpr int terms = 32 * Slabs;
    constexpr int spans = ((Slabs == 1 ? 4 : 2) + Span::Lanes::octets - 1) / Span::Lanes::octets;
    constexpr int step = block_threads / Layout::warp * spans * terms;
    const typename Span::Source source(problem, weights, held, Isa::thread() % Layout::warp);
    // A span beyond the end repeats the last, and is left out of the sums.
    const auto start = [&](int term, int i) { return lesser(term + (i * terms), problem.k - terms); };
    const auto fetch = [&](int term) {
      Array<Span, spans> round{};
      if (term >= problem.k) return round;
      FLOPWATCH_UNROLL
      for (int i = 0; i < spans; ++i) round[i].fetch(source, start(term, i));
      return round;
    };
    Floats<Span::Lanes::sums> sums{};
    const int begin = Isa::thread() / Layout::warp * spans * terms;
    Array<Span, spans> now = fetch(begin);
    FLOPWATCH_NO_UNROLL
    for (int term = begin; term < problem.k; term += step) {
      Array<typename Span::Row, spans> rows{};
      FLOPWATCH_UNROLL
      for (int i = 0; i < spans; ++i) rows[i] = Span::fetch_row(source, start(term, i));
      const Array<Span, spans> next = fetch(term + step);
      FLOPWATCH_UNROLL
      for (int i = 0; i < spans; ++i) {
        if (i == 0 || term + (i * terms) < problem.k) now[i].template add_to<Isa>(sums, rows[i], held.column);
      }
      now = next;
    }
    return sums;
  }
};

}  // namespace flopwatch::detail::gpu
