#pragma once

// Kernels that move or look up elements.

#include <cstdint>

#include "flopwatch/kernels/gpu/channel_grid.hpp"
#include "flopwatch/kernels/gpu/row_team.hpp"

namespace flopwatch::detail::gpu {

/// Copies rows that are numbered along three axes, a chunk to each thread. It moves bits, so Half serves bf16
/// too.
template <class T>
struct Move {
  using Shared = NoShared;

  const void* source = nullptr;
  void* target = nullptr;
  Array<Index, 4> from{};  ///< The stride of each axis, and last the offset of the first row.
  Array<Index, 4> to{};
  Array<Divisor, 3> extents{};  ///< Of the second and the third axis, and of a row in chunks.
  Index width = 0;
  Index filled = 0;  ///< How much of a row comes from the source. The rest is 0.
  bool aligned = false;
  int chunks = 0;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int chunk = (Isa::block() * block_threads) + Isa::thread();
    if (chunk >= chunks) return;
    const Divisor::Division row = extents[2].divide(chunk);
    const Divisor::Division inner = extents[1].divide(row.quotient);
    const Divisor::Division outer = extents[0].divide(inner.quotient);
    const Index column = Index{row.remainder} * per_chunk<T>;
    const auto at = [&](const Array<Index, 4>& strides) {
      return (outer.quotient * strides[0]) + (outer.remainder * strides[1]) + (inner.remainder * strides[2]) +
             strides[3] + column;
    };
    const Chunk words =
        column < filled ? load_words<T>(source, at(from), extent_of(filled - column, per_chunk<T>, aligned))
                        : Chunk{};
    store_words<T>(target, at(to), extent_of(width - column, per_chunk<T>, aligned), words);
  }
};

struct LookUp {
  using Shared = WarpScratch;

  Rows rows{};
  Index vocabulary = 0;
  const std::int32_t* ids = nullptr;
  const float* table = nullptr;
  void* y = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const RowTeam<Isa> team(rows, shared);
    if (team.is_idle()) return;
    const Index id = ids[team.row()];
    team.for_each([&](Index c, Extent extent) {
      Floats<4> values{{quiet_nan(), quiet_nan(), quiet_nan(), quiet_nan()}};
      if (id >= 0 && id < vocabulary) values = load_floats<4>(table, (id * rows.width) + c, extent);
      team.store(y, c, extent, values);
    });
  }
};

/// Sorts the tokens by id: each counts those that come before it. A table's gradient then needs no atomics,
/// and is the same in every run.
struct RankTokens {
  using Shared = WarpScratch;

  Rows tokens{};  ///< As wide as they are many.
  const std::int32_t* ids = nullptr;
  std::int32_t* order = nullptr;
  std::int32_t* counts = nullptr;  ///< At the first rank of each id, how many tokens have it. Elsewhere 0.

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const RowTeam<Isa> team(tokens, shared);
    if (team.is_idle()) return;
    const std::int32_t own = ids[team.row()];
    int lower = 0;
    int same = 0;
    int earlier = 0;
    team.for_each([&](Index first, Extent extent) {
      const Chunk others = load_words<float>(ids, first, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (i >= extent.count) continue;
        const auto other = static_cast<std::int32_t>(others[i]);
        lower += static_cast<int>(other < own);
        same += static_cast<int>(other == own);
        earlier += static_cast<int>(other == own && first + i < team.row());
      }
    });
    const auto total = [&](int count) { return static_cast<int>(team.total(static_cast<float>(count))); };
    lower = total(lower);
    same = total(same);
    earlier = total(earlier);
    if (!team.leads()) return;
    order[lower + earlier] = static_cast<std::int32_t>(team.row());
    counts[lower + earlier] = earlier == 0 ? same : 0;
  }
};

/// A block for each rank and tile of columns. That at an id's first rank sums the gradients of all its
/// tokens.
struct SumTokens {
  using Shared = ColumnScratch<4>;

  KernelType dtype = KernelType::f32;
  Index vocabulary = 0;
  Index width = 0;
  Index frozen = -1;
  int across = 1;  ///< Threads in a row of a block: a power of two, up to a quarter of them.
  Divisor tiles{};
  const std::int32_t* ids = nullptr;
  const std::int32_t* order = nullptr;
  const std::int32_t* counts = nullptr;
  const void* dy = nullptr;
  float* table = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const Divisor::Division place = tiles.divide(Isa::block());
    const int count = counts[place.quotient];
    const Index id = ids[order[place.quotient]];
    if (count == 0 || id < 0 || id >= vocabulary || id == frozen) return;
    const Index first = Index{place.remainder} * 4 * across;
    const Index column = first + (4 * Index{Isa::thread() % across});
    Floats<4> sums{};
    for (int i = Isa::thread() / across; i < count && column < width; i += block_threads / across)
      add_to(sums, load_four<Isa>(dy, dtype, (order[place.quotient + i] * width) + column,
                                  extent_of(width - column, 4, width % 4 == 0)));
    const float sum = sum_down<Isa>(sums, across, shared);
    if (Isa::thread() < 4 * across && first + Isa::thread() < width)
      table[(id * width) + first + Isa::thread()] = sum;
  }
};

}  // namespace flopwatch::detail::gpu
