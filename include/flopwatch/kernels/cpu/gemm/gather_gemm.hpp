#pragma once

// Solves a GatherProblem. b is packed into blocks that fit the second-level cache. a is read where it lies:
// six rows stay in the first-level cache while they meet every panel of a block, and the next block is
// fetched meanwhile.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/gemm/blocking.hpp"
#include "flopwatch/kernels/cpu/gemm/gather_rows.hpp"
#include "flopwatch/kernels/cpu/gemm/panels.hpp"

namespace flopwatch::detail::cpu {

struct GatherOperands {
  const float* a = nullptr;
  const float* packed = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  const float* saved = nullptr;
  float* c = nullptr;
};

class GatherGemm {
 public:
  GatherGemm(const Tiler& tiler, GatherProblem problem, const Epilogue& epilogue, bool accumulate,
             int threads)
      : tiler_(tiler),
        problem_(std::move(problem)),
        rows_(problem_),
        epilogue_(epilogue),
        accumulate_(accumulate),
        threads_(threads) {
    cut_depth();
    cut_output();
  }

  [[nodiscard]] Index packed_floats() const { return product({packed_groups(), group_floats()}); }

  void pack(const float* b, float* packed) const {
    const Index blocks = std::ssize(blocks_);
    parallel_for(threads_, packed_groups() * column_blocks_ * blocks, [&](Index unit, Index) {
      const Index group = unit / blocks / column_blocks_;
      const Span columns = columns_of(unit / blocks % column_blocks_);
      const Block& block = blocks_[to_size(unit % blocks)];
      float* panel = packed + packed_span({group, {}, columns}, block).begin;
      for (Index j = columns.begin; j < columns.end;
           j += tiler_.columns, panel += block.depth * tiler_.columns) {
        for (const Piece& piece : block.pieces) {
          pack_panel(b + (group * problem_.group.b) + piece.b + (j * problem_.b_column_stride),
                     problem_.b_row_stride, problem_.b_column_stride, piece.depth,
                     std::min(tiler_.columns, columns.end - j), panel + (piece.row * tiler_.columns),
                     tiler_.columns);
        }
      }
    });
  }

  void run(const GatherOperands& operands) const {
    parallel_for(threads_, problem_.groups * row_blocks_ * column_blocks_, [&](Index number, Index) {
      const Unit unit = unit_of(number);
      std::array<GatherRow, block_rows> storage;  // NOLINT(*-member-init): described next
      const std::span<GatherRow> rows(storage.data(), to_size(unit.rows.size()));
      rows_.describe(problem_, unit.rows.begin, rows);
      const Unit next = unit_of(number + 1);
      for (std::size_t i = 0; i < blocks_.size(); ++i) {
        const Span ahead =
            i + 1 < blocks_.size() ? packed_span(unit, blocks_[i + 1]) : packed_span(next, blocks_[0]);
        multiply(operands, unit, rows, blocks_[i], ahead);
      }
    });
  }

 private:
  static constexpr Index block_rows = 384;
  static constexpr Index least_rows = 96;
  static constexpr Index least_columns = 32;
  static constexpr Index units_per_thread = 16;
  static constexpr Index block_depth = 512;
  static constexpr Index block_pieces = 16;
  static constexpr std::array<float, block_depth> zeros{};

  /// Some of one tap's terms.
  struct Piece {
    std::int32_t y;
    std::int32_t x;
    Index a;
    Index b;
    Index row;  ///< Within its block's panels.
    Index depth;
  };

  /// The terms that are summed in registers, between two stores of c.
  struct Block {
    std::vector<Piece> pieces{};
    Index first = 0;
    Index depth = 0;
  };

  /// A part of c that one thread computes from start to end.
  struct Unit {
    Index group = 0;
    Span rows;
    Span columns;
  };

  /// A thread takes neighbouring units, so the longer side is outermost and the threads share only the
  /// smaller operand.
  [[nodiscard]] Unit unit_of(Index number) const {
    const Index row_block = (rows_outermost_ ? number / column_blocks_ : number) % row_blocks_;
    const Index column_block = (rows_outermost_ ? number : number / row_blocks_) % column_blocks_;
    return {number / row_blocks_ / column_blocks_,
            share_units(problem_.rows(), tile_rows, row_blocks_, row_block), columns_of(column_block)};
  }

  void cut_output() {
    const Index panels = divide_up(problem_.columns, tiler_.columns);
    const Index widest =
        std::max<Index>(tiler_.block_floats / std::max<Index>(blocks_.front().depth, 1) / tiler_.columns, 1);
    column_blocks_ = divide_up(panels, widest);
    // Many units for each thread, so that a thread that is slowed holds the others up for only a short time.
    const Index units = divide_up(threads_ > 1 ? units_per_thread * threads_ : 1, problem_.groups);
    const Index most_row_blocks = divide_up(problem_.rows(), least_rows);
    row_blocks_ = std::max(divide_up(problem_.rows(), block_rows),
                           std::min(divide_up(units, column_blocks_), most_row_blocks));
    column_blocks_ = std::max(column_blocks_,
                              std::min(divide_up(units, row_blocks_),
                                       divide_up(problem_.columns, std::max(least_columns, tiler_.columns))));
    rows_outermost_ = problem_.rows() >= problem_.columns;
  }

  void cut_depth() {
    const Index width = std::ssize(problem_.x.taps);
    const Index cuts = divide_up(problem_.depth, block_depth);
    const Index pieces = std::ssize(problem_.y.taps) * width * cuts;
    const Index most = std::clamp<Index>(block_depth / problem_.depth, 1, block_pieces);
    blocks_.resize(to_size(std::max<Index>(divide_up(pieces, most), 1)));
    for (Index i = 0; i < std::ssize(blocks_); ++i) {
      Block& block = blocks_[to_size(i)];
      block.first = total_depth_;
      const Span own = share(pieces, std::ssize(blocks_), i);
      for (Index piece = own.begin; piece < own.end; ++piece) {
        const auto y = static_cast<std::int32_t>(piece / cuts / width);
        const auto x = static_cast<std::int32_t>(piece / cuts % width);
        const Tap& row = problem_.y.taps[to_size(y)];
        const Tap& column = problem_.x.taps[to_size(x)];
        const Span terms = share_units(problem_.depth, 16, cuts, piece % cuts);
        block.pieces.push_back(
            {y, x, (row.input * problem_.y.a_stride) + (column.input * problem_.x.a_stride) + terms.begin,
             row.weight + column.weight + (terms.begin * problem_.b_row_stride), block.depth, terms.size()});
        block.depth += terms.size();
      }
      total_depth_ += block.depth;
    }
  }

  [[nodiscard]] Index packed_groups() const { return problem_.group.b == 0 ? 1 : problem_.groups; }
  [[nodiscard]] Index group_floats() const {
    return product({total_depth_, round_up(problem_.columns, tiler_.columns)});
  }
  [[nodiscard]] Span columns_of(Index block) const {
    return share_units(problem_.columns, tiler_.columns, column_blocks_, block);
  }

  /// Where a block lies among the packed floats.
  [[nodiscard]] Span packed_span(const Unit& unit, const Block& block) const {
    const Index width = round_up(unit.columns.size(), tiler_.columns);
    const Index begin = (unit.group % packed_groups() * group_floats()) +
                        (unit.columns.begin * total_depth_) + (block.first * width);
    return {begin, begin + (block.depth * width)};
  }

  /// The segments of one tile. A tap on padding reads zeros, or is left out if it is padding for every row.
  static Index list_segments(const float* a, std::span<const GatherRow> rows, const Block& block,
                             Segment* segments) {
    Index count = 0;
    for (const Piece& piece : block.pieces) {
      Segment& segment = segments[count];
      segment.b_row = piece.row;
      segment.depth = piece.depth;
      bool needed = false;
      for (std::size_t r = 0; r < rows.size(); ++r) {
        const bool inside = rows[r].y.holds(piece.y) && rows[r].x.holds(piece.x);
        segment.a[r] = inside ? a + (rows[r].a + piece.a) : zeros.data();
        needed = needed || inside;
      }
      if (needed) ++count;
    }
    return count;
  }

  /// Covers `count` rows' worth of a, from `row` on, for a block of one piece.
  static Lookahead fetch_row(const float* a, const GatherRow& row, const Block& block, Index count,
                             Index fetches) {
    const Piece& piece = block.pieces.front();
    if (!row.y.holds(piece.y) || !row.x.holds(piece.x)) return {a, 0, 0};
    return {a + (row.a + piece.a), 4 * count * block.depth, fetches};
  }

  [[nodiscard]] bool ends_in_registers() const {
    return std::max(epilogue_.activation, epilogue_.derivative) <= Activation::relu;
  }

  /// The bias and the residual go in with the first block, and the activation with the last.
  [[nodiscard]] Tile start_tile(const GatherOperands& operands, Index group, const Block& block) const {
    const bool first = &block == &blocks_.front();
    const bool last = &block == &blocks_.back() && ends_in_registers();
    const Index c = group * problem_.group.c;
    return {.c = operands.c + c,
            .accumulate = accumulate_ || !first,
            .bias = first && epilogue_.bias ? operands.bias + (group * problem_.group.bias) : nullptr,
            .residual = first && epilogue_.residual ? operands.residual + c : nullptr,
            .relu = last && epilogue_.activation == Activation::relu,
            .gate = last && epilogue_.derivative == Activation::relu ? operands.saved + c : nullptr};
  }

  void multiply(const GatherOperands& operands, const Unit& unit, std::span<const GatherRow> rows,
                const Block& block, Span ahead) const {
    const Index group = unit.group;
    const Span columns = unit.columns;
    const Index tiles = divide_up(std::ssize(rows), tile_rows);
    const Index panels = divide_up(columns.size(), tiler_.columns);
    const Index panel_floats = block.depth * tiler_.columns;
    const float* const a = operands.a + (group * problem_.group.a);
    const float* const b = operands.packed + packed_span(unit, block).begin;
    std::array<Segment, block_pieces> segments{};
    Tile tile = start_tile(operands, group, block);
    const float* const next_b = operands.packed + ahead.begin;
    const Index fetches = panels * block.depth / tiler_.terms_per_fetch;
    tile.ahead = {{{next_b, next_b == b ? 0 : 4 * ahead.size(), tiles * fetches}, {b, 0, 0}}};
    for (Index t = 0; t < tiles; ++t) {
      // Even shares: two tiles of 4 and 5 rows keep the units busier than one of 6 and one of 3.
      const Span own = share(std::ssize(rows), tiles, t);
      const std::span<const GatherRow> tile_span = rows.subspan(to_size(own.begin), to_size(own.size()));
      tile.rows = own.size();
      tile.segments = {segments.data(), to_size(list_segments(a, tile_span, block, segments.data()))};
      for (std::size_t r = 0; r < tile_span.size(); ++r) tile.offsets[r] = tile_span[r].c;
      const Index next_rows = block.pieces.size() == 1 ? std::min(tile_rows, std::ssize(rows) - own.end) : 0;
      const std::span<const GatherRow> next = rows.subspan(to_size(own.end), to_size(next_rows));
      // Rows that follow one another are fetched as one run, and others one during each panel.
      const bool one_run = next_rows > 0 && next.back().a - next.front().a == (next_rows - 1) * block.depth;
      if (one_run) tile.ahead[1] = fetch_row(a, next.front(), block, next_rows, fetches);
      for (Index panel = 0; panel < panels; ++panel) {
        if (!one_run) {
          tile.ahead[1] = panel < next_rows ? fetch_row(a, next[to_size(panel)], block, 1, fetches / panels)
                                            : Lookahead(b, 0, 0);
        }
        tile.b = b + (panel * panel_floats);
        tile.column = columns.begin + (panel * tiler_.columns);
        tile.columns = std::min(tiler_.columns, columns.end - tile.column);
        tiler_.multiply(tile);
      }
      if (&block == &blocks_.back() && !ends_in_registers()) finish(operands, group, tile_span, columns);
    }
  }

  void finish(const GatherOperands& operands, Index group, std::span<const GatherRow> rows,
              Span columns) const {
    for (const GatherRow& row : rows) {
      const Index i = (group * problem_.group.c) + row.c + columns.begin;
      float* const c = operands.c + i;
      activate(epilogue_.activation, c, c, columns.size());
      if (operands.saved != nullptr)
        activate_backward(epilogue_.derivative, c, operands.saved + i, c, columns.size());
    }
  }

  Tiler tiler_;
  GatherProblem problem_;
  GatherRows rows_;
  Epilogue epilogue_;
  bool accumulate_;
  int threads_;
  std::vector<Block> blocks_;
  Index total_depth_ = 0;
  Index row_blocks_ = 1;
  Index column_blocks_ = 1;
  bool rows_outermost_ = true;
};

}  // namespace flopwatch::detail::cpu
