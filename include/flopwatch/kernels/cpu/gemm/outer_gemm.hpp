#pragma once

// c = a' b, where both operands have the summed index outermost: the shape of every weight gradient.
// b is packed a block at a time, as is a unless it is narrow. A long sum is shared among threads, each with a
// copy of c of its own.

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/gemm/blocking.hpp"
#include "flopwatch/kernels/cpu/gemm/tile.hpp"

namespace flopwatch::detail::cpu {

/// Packs b[terms, columns] of one group into panels that lie `panel_floats` apart.
using BlockPacker = std::function<void(const float* b, Index group, Span terms, Span columns, float* panels,
                                       Index panel_floats)>;

struct OuterProblem {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Index groups = 1;
  Index a_pitch = 0;
  Index a_group = 0;
  Index c_pitch = 0;
  Index c_group = 0;
  bool accumulate = false;
  BlockPacker pack_b{};
  Index b_pitch = 0;  ///< How far b advances per term, on average; 0 if it does not advance evenly.
};

class OuterGemm {
 public:
  OuterGemm(const Tiler& tiler, OuterProblem problem, int threads)
      : tiler_(tiler), problem_(std::move(problem)), threads_(threads) {
    cut_parts();
  }

  [[nodiscard]] Index workspace_bytes() const {
    return product(
        {sum({threads_ * thread_floats(), product({k_parts_ - 1, copy_floats()})}), size_of(DType::f32)});
  }

  void run(const float* a, const float* b, float* c, float* workspace) const {
    float* const copies = workspace + (threads_ * thread_floats());
    parallel_for(threads_, problem_.groups * k_parts_ * m_parts_ * n_parts_, [&](Index unit, Index thread) {
      const Index k_part = unit / n_parts_ / m_parts_ % k_parts_;
      const Index group = unit / n_parts_ / m_parts_ / k_parts_;
      Part part{.group = group,
                .rows = share_units(problem_.m, tile_rows, m_parts_, unit / n_parts_ % m_parts_),
                .columns = share_units(problem_.n, tiler_.columns, n_parts_, unit % n_parts_),
                .terms = share(problem_.k, k_parts_, k_part),
                .c = c + (group * problem_.c_group),
                .c_pitch = problem_.c_pitch,
                .accumulate = problem_.accumulate};
      if (k_part > 0) {
        part.c = copies + ((k_part - 1) * copy_floats()) + (group * problem_.m * problem_.n);
        part.c_pitch = problem_.n;
        part.accumulate = false;
      }
      multiply(part, a + (group * problem_.a_group), b, workspace + (thread * thread_floats()));
    });
    if (k_parts_ == 1) return;
    for_rows(threads_, problem_.groups * problem_.m, problem_.n, [&](Span rows, Index) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        float* const total =
            c + (row / problem_.m * problem_.c_group) + (row % problem_.m * problem_.c_pitch);
        for (Index i = 0; i + 1 < k_parts_; ++i)
          add(total, copies + (i * copy_floats()) + (row * problem_.n), total, problem_.n);
      }
    });
  }

 private:
  static constexpr Index block_rows = 1026;
  static constexpr Index block_depth = 256;
  static constexpr Index lookahead_floats = 300000;
  static constexpr Index block_columns = 256;
  static constexpr Index strip_floats = (block_depth * tile_rows) + 16;
  static constexpr Index b_floats = block_columns * (block_depth + 1);

  struct Part {
    Index group = 0;
    Span rows;
    Span columns;
    Span terms;
    float* c = nullptr;
    Index c_pitch = 0;
    bool accumulate = false;
  };

  void cut_parts() {
    // More parts than threads even out a thread that is slowed, while parts stay long enough to repay their
    // packing.
    const Index longest = std::max({problem_.m, problem_.n, problem_.k});
    const Index each = threads_ > 1 ? std::clamp<Index>(longest / threads_ / 2048, 1, 8) : 1;
    const auto [m_parts, n_parts, k_parts] =
        cut_sides<3>({problem_.m, problem_.n, problem_.k}, divide_up(each * threads_, problem_.groups));
    m_parts_ = round_up(divide_up(problem_.m, block_rows), m_parts);
    n_parts_ = n_parts;
    k_parts_ = std::min(k_parts, problem_.k);
  }

  /// One row more than is used, so that the panels do not all fall in the same cache sets.
  [[nodiscard]] Index panel_floats() const { return (block_depth + 1) * tiler_.columns; }
  [[nodiscard]] Index thread_floats() const {
    return b_floats + (divide_up(std::min(problem_.m, block_rows), tile_rows) * strip_floats);
  }
  [[nodiscard]] Index copy_floats() const {
    return round_up(product({problem_.groups, problem_.m, problem_.n}), 16);
  }

  /// An a of short rows that meets few columns does not repay its packing, and is read where it lies.
  [[nodiscard]] bool packs_a() const {
    return problem_.n > std::min<Index>(problem_.m, 64) || problem_.a_pitch > 256;
  }

  /// A strip holds the six values of a tile's rows for one term, then those for the next.
  void pack_a(const float* a, Span terms, Span rows, float* strips) const {
    const Index whole = rows.size() / tile_rows;
    const Index rest = rows.size() % tile_rows;
    const Index pitch = problem_.a_pitch;
    for (Index first = 0; first < terms.size(); first += 8) {  // Eight terms fill three whole cache lines.
      const Index last = std::min(first + 8, terms.size());
      const float* const source = a + (terms.begin * pitch) + rows.begin;
      for (Index t = 0; t < whole; ++t) {
        for (Index k = first; k < last; ++k) {
          __builtin_memcpy(strips + (t * strip_floats) + (k * tile_rows),
                           source + (k * pitch) + (t * tile_rows), sizeof(float) * tile_rows);
        }
      }
      for (Index k = first; rest > 0 && k < last; ++k) {
        std::copy_n(source + (k * pitch) + (whole * tile_rows), rest,
                    strips + (whole * strip_floats) + (k * tile_rows));
      }
    }
  }

  /// With few rows and columns, packing would wait for memory. The next terms are then fetched meanwhile.
  [[nodiscard]] std::array<Lookahead, 2> next_terms(const Part& part, Span terms, const float* a,
                                                    const float* b) const {
    if (block_depth * (problem_.a_pitch + problem_.b_pitch) > lookahead_floats || terms.end == problem_.k)
      return {{{a, 0, 0}, {a, 0, 0}}};
    const Index fetches = divide_up(part.rows.size(), tile_rows) *
                          divide_up(part.columns.size(), tiler_.columns) * terms.size() /
                          tiler_.terms_per_fetch;
    const float* const next_a = a + (terms.end * problem_.a_pitch);
    const Index floats = terms.size() * problem_.a_pitch;
    if (floats > 16 * fetches &&
        problem_.a_pitch >= 4 * problem_.b_pitch)  // One cannot cover a, and b is little.
      return {{{next_a, 2 * floats, fetches}, {next_a + (floats / 2), 2 * floats, fetches}}};
    return {{{next_a, 4 * floats, fetches},
             {b + (terms.end * problem_.b_pitch), 4 * terms.size() * problem_.b_pitch, fetches}}};
  }

  void multiply(const Part& part, const float* a, const float* b, float* panels) const {
    if (part.rows.size() == 0) return;
    float* const strips = panels + b_floats;
    const Index depth_blocks = divide_up(part.terms.size(), block_depth);
    const Index column_blocks = divide_up(part.columns.size(), block_columns);
    for (Index i = 0; i < depth_blocks; ++i) {
      const Span k = share(part.terms.size(), depth_blocks, i);
      const Span terms{part.terms.begin + k.begin, part.terms.begin + k.end};
      if (packs_a()) pack_a(a, terms, part.rows, strips);
      const float* const first_strip =
          packs_a() ? strips : a + (terms.begin * problem_.a_pitch) + part.rows.begin;
      std::array<Lookahead, 2> ahead = next_terms(part, terms, a, b);
      for (Index j = 0; j < column_blocks; ++j) {
        const Span n = share_units(part.columns.size(), tiler_.columns, column_blocks, j);
        const Span columns{part.columns.begin + n.begin, part.columns.begin + n.end};
        problem_.pack_b(b, part.group, terms, columns, panels, panel_floats());
        multiply_block(part, terms.size(), columns, first_strip, panels, part.accumulate || i > 0, ahead);
      }
    }
  }

  void multiply_block(const Part& part, Index depth, Span columns, const float* strips, const float* panels,
                      bool accumulate, std::array<Lookahead, 2>& ahead) const {
    Segment segment{.depth = depth};
    Tile tile{.segments = {&segment, 1}, .c = part.c, .accumulate = accumulate};
    tile.ahead = ahead;
    tile.a_step = packs_a() ? tile_rows : problem_.a_pitch;
    const bool fetch_strips = packs_a() && ahead[0].step == 0;
    for (Index row = part.rows.begin; row < part.rows.end; row += tile_rows) {
      const Index done = row - part.rows.begin;
      const float* const strip = strips + (packs_a() ? done / tile_rows * strip_floats : done);
      tile.rows = std::min(tile_rows, part.rows.end - row);
      for (Index r = 0; r < tile.rows; ++r) {
        segment.a[to_size(r)] = strip + r;
        tile.offsets[to_size(r)] = (row + r) * part.c_pitch;
      }
      if (fetch_strips)
        tile.ahead[1] = {strip + strip_floats, 4 * strip_floats,
                         divide_up(columns.size(), tiler_.columns) * depth / tiler_.terms_per_fetch};
      tile.b = panels;
      for (tile.column = columns.begin; tile.column < columns.end;
           tile.column += tiler_.columns, tile.b += panel_floats()) {
        tile.columns = std::min(tiler_.columns, columns.end - tile.column);
        tiler_.multiply_strided(tile);
      }
    }
    ahead = tile.ahead;
  }

  Tiler tiler_;
  OuterProblem problem_;
  int threads_;
  Index m_parts_ = 1;
  Index n_parts_ = 1;
  Index k_parts_ = 1;
};

}  // namespace flopwatch::detail::cpu
