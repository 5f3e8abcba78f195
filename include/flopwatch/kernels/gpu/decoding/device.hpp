#pragma once

// The small kernels of a decoder. At batch 1 their time is the latency of their loads, so a thread starts all
// that it can before it uses one.

#include <cstdint>

#include "flopwatch/kernels/gpu/activation.hpp"
#include "flopwatch/kernels/gpu/attention/kv_cache.hpp"
#include "flopwatch/kernels/gpu/row_team.hpp"

namespace flopwatch::detail::gpu {

/// A thread for each four elements of some rows.
struct QuadGrid {
  int width = 0;
  Divisor row_quads{};
  int quads = 0;

  static QuadGrid over(Index rows, Index width) {
    return {countable(width), Divisor(divide_up(width, 4)), countable(rows * divide_up(width, 4))};
  }

  [[nodiscard]] Index blocks() const { return divide_up(quads, block_threads); }

  /// Calls `visit(row, column, extent)`, unless this thread is idle.
  template <class Isa, class Visitor>
  FLOPWATCH_DEVICE void with_own(Visitor visit) const {
    const int quad = (Isa::block() * block_threads) + Isa::thread();
    if (quad >= quads) return;
    const Divisor::Division place = row_quads.divide(quad);
    const int column = 4 * place.remainder;
    visit(place.quotient, column, extent_of(width - column, 4, width % 4 == 0));
  }
};

struct RotateHeads {
  using Shared = NoShared;

  QuadGrid grid{};  ///< Over the first half of each head of qkv.
  Divisor heads{};  ///< For one KV head: its queries, its key and its value.
  Divisor kv_heads{};
  Divisor tokens{};
  int capacity = 0;
  KernelType dtype = KernelType::f32;
  KernelType cache_dtype = KernelType::f32;
  const void* qkv = nullptr;
  const float* rotations = nullptr;
  Position position{};
  void* keys = nullptr;
  void* values = nullptr;
  void* q = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    grid.with_own<Isa>([&](int row, int column, Extent extent) {
      const Index half = grid.width;
      const Divisor::Division head = heads.divide(row);
      const Divisor::Division kv_head = kv_heads.divide(head.quotient);
      const Divisor::Division token = tokens.divide(kv_head.quotient);
      const int place = position.read() + token.remainder;
      const Chunk first = fetch_four(qkv, dtype, (2 * half * row) + column, extent);
      const Chunk second = fetch_four(qkv, dtype, (2 * half * row) + half + column, extent);
      const Floats<4> cosines = load_floats<4>(rotations, (2 * half * place) + column, extent);
      const Floats<4> sines = load_floats<4>(rotations, (2 * half * place) + half + column, extent);
      Floats<4> low = widen_four<Isa>(first, dtype);
      Floats<4> high = widen_four<Isa>(second, dtype);
      const int share = heads.value() - 2;
      if (head.remainder <= share) turn(low, high, cosines, sines);

      const bool cached = head.remainder >= share;
      const Index cache = (Index{token.quotient} * kv_heads.value()) + kv_head.remainder;
      const Index target_row =
          cached ? (cache * capacity) + place : (Index{head.quotient} * share) + head.remainder;
      void* target = q;
      if (head.remainder == share) target = keys;
      if (head.remainder > share) target = values;
      const KernelType stored = cached ? KernelType{cache_dtype} : KernelType{dtype};
      store_four<Isa>(target, stored, (2 * half * target_row) + column, extent, low);
      store_four<Isa>(target, stored, (2 * half * target_row) + half + column, extent, high);
    });
  }

 private:
  FLOPWATCH_DEVICE static void turn(Floats<4>& low, Floats<4>& high, const Floats<4>& cosines,
                                    const Floats<4>& sines) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; ++i) {
      const float turned = (low[i] * cosines[i]) - (high[i] * sines[i]);
      high[i] = (high[i] * cosines[i]) + (low[i] * sines[i]);
      low[i] = turned;
    }
  }
};

struct GateBySilu {
  using Shared = NoShared;

  QuadGrid grid{};
  KernelType dtype = KernelType::f32;
  const void* x = nullptr;
  void* y = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    grid.with_own<Isa>([&](int row, int column, Extent extent) {
      const Index start = Index{row} * grid.width;
      const Chunk first = fetch_four(x, dtype, (2 * start) + column, extent);
      const Chunk second = fetch_four(x, dtype, (2 * start) + grid.width + column, extent);
      const Floats<4> gates = widen_four<Isa>(first, dtype);
      Floats<4> values = widen_four<Isa>(second, dtype);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) values[i] *= gates[i] * sigmoid(gates[i]);
      store_four<Isa>(y, dtype, start + column, extent, values);
    });
  }
};

struct LookUpTokens {
  using Shared = NoShared;

  QuadGrid grid{};
  Divisor tokens{};
  int capacity = 0;
  int vocabulary = 0;
  int first = 0;
  bool is_part = false;
  KernelType dtype = KernelType::f32;
  KernelType table_dtype = KernelType::f32;
  const std::int32_t* ids = nullptr;
  Position position{};
  const void* table = nullptr;
  void* y = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    grid.with_own<Isa>([&](int row, int column, Extent extent) {
      const Divisor::Division token = tokens.divide(row);
      const Index id =
          Index{ids[(Index{token.quotient} * capacity) + position.read() + token.remainder]} - first;
      const float unknown = is_part ? 0 : quiet_nan();
      Floats<4> values{{unknown, unknown, unknown, unknown}};
      if (id >= 0 && id < vocabulary)
        values = load_four<Isa>(table, table_dtype, (id * grid.width) + column, extent);
      store_four<Isa>(y, dtype, (Index{row} * grid.width) + column, extent, values);
    });
  }
};

/// A block goes along a row in sweeps, in which each thread has four loads in flight.
struct Sweep {
  static constexpr int columns = 16 * block_threads;

  int first;
  int end;
  bool aligned;

  /// Calls `visit(i, column, extent)` on each four elements of this thread.
  template <class Isa, class Visitor>
  FLOPWATCH_DEVICE void for_each(Visitor visit) const {
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int column = first + (4 * (Isa::thread() + (i * block_threads)));
      if (column < end) visit(i, column, extent_of(end - column, 4, aligned));
    }
  }

  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Array<Chunk, 4> fetch(const void* base, KernelType dtype,
                                                       Index row_at) const {
    Array<Chunk, 4> fetched{};
    for_each<Isa>([&](int i, int column, Extent extent) {
      fetched[i] = fetch_four(base, dtype, row_at + column, extent);
    });
    return fetched;
  }
};

/// A block for each row.
struct NormalizeByRms {
  using Shared = WarpScratch;

  KernelType dtype = KernelType::f32;
  int width = 0;
  Index last_of = 1;
  float epsilon = 0;
  const void* x = nullptr;
  const float* gamma = nullptr;
  void* y = nullptr;

  /// The weights that passed since the last step have pushed gamma out of L2.
  template <class Isa>
  FLOPWATCH_DEVICE void prefetch() const {
    FLOPWATCH_NO_UNROLL
    for (int column = 8 * Isa::thread(); column < width; column += 8 * block_threads)
      Isa::prefetch(gamma + column);
  }

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const Index source = (((Index{Isa::block()} + 1) * last_of) - 1) * width;
    float squares = 0;
    FLOPWATCH_NO_UNROLL
    for (Sweep sweep{0, width, width % 4 == 0}; sweep.first < width; sweep.first += Sweep::columns) {
      const Array<Chunk, 4> fetched = sweep.fetch<Isa>(x, dtype, source);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        const Floats<4> values = widen_four<Isa>(fetched[i], dtype);
        squares = plus_dot(squares, values, values);
      }
    }
    const float inverse =
        1 / sqrtf((sum_all<Isa>(squares, true, shared) / static_cast<float>(width)) + epsilon);
    FLOPWATCH_NO_UNROLL
    for (Sweep sweep{0, width, width % 4 == 0}; sweep.first < width; sweep.first += Sweep::columns) {
      const Array<Chunk, 4> gains = sweep.fetch<Isa>(gamma, KernelType::f32, 0);
      const Array<Chunk, 4> fetched = sweep.fetch<Isa>(x, dtype, source);
      sweep.for_each<Isa>([&](int i, int column, Extent extent) {
        Floats<4> values = widen_four<Isa>(fetched[i], dtype);
        FLOPWATCH_UNROLL
        for (int j = 0; j < 4; ++j) values[j] *= inverse * same_bits<float>(gains[i][j]);
        store_four<Isa>(y, dtype, (Index{Isa::block()} * width) + column, extent, values);
      });
    }
  }
};

/// A block finds the first of the largest values in one slice of a row. Whatever is not finite counts as
/// infinity, so it wins. A long row takes two passes, of which the second looks at the winners of the first.
struct FindLargest {
  using Shared = WarpScratch;

  const float* values = nullptr;
  const std::int32_t* names = nullptr;  ///< Of the values. Null for their places in the row.
  int width = 0;
  int slice_width = 0;  ///< A float must hold each place within a slice.
  Divisor slices{};
  float* largest = nullptr;  ///< Null in the last pass, which writes each row's id at `position`.
  std::int32_t* winners = nullptr;
  int capacity = 0;
  Position position{};

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const auto infinity = same_bits<float>(0x7f800000U);
    const Divisor::Division slice = slices.divide(Isa::block());
    const Index row_at = Index{slice.quotient} * width;
    const int begin = slice.remainder * slice_width;
    float own = -infinity;
    int place = 0;
    FLOPWATCH_NO_UNROLL
    for (Sweep sweep{begin, begin + lesser(slice_width, width - begin), width % 4 == 0};
         sweep.first < sweep.end; sweep.first += Sweep::columns) {
      const Array<Chunk, 4> fetched = sweep.fetch<Isa>(values, KernelType::f32, row_at);
      sweep.for_each<Isa>([&](int i, int column, Extent extent) {
        FLOPWATCH_UNROLL
        for (int j = 0; j < 4; ++j) {
          const float value = is_finite_word(fetched[i][j]) ? same_bits<float>(fetched[i][j]) : infinity;
          if (j >= extent.count || value <= own) continue;
          own = value;
          place = column + j - begin;
        }
      });
    }
    const float best = combine_all<Isa>(own, true, shared, [](float a, float b) { return greater(a, b); });
    const float first = combine_all<Isa>(own == best ? static_cast<float>(place) : infinity, true, shared,
                                         [](float a, float b) { return lesser(a, b); });
    if (Isa::thread() == 0) report(best, row_at, begin + static_cast<int>(first), Isa::block());
  }

 private:
  FLOPWATCH_DEVICE static bool is_finite_word(std::uint32_t bits) {
    return (bits & 0x7f800000U) != 0x7f800000U;
  }

  FLOPWATCH_DEVICE void report(float best, Index row_at, int column, Index block) const {
    const int name = names != nullptr ? names[row_at + column] : column;
    if (largest != nullptr) {
      largest[block] = best;
      winners[block] = name;
    } else {
      winners[(block * capacity) + position.read()] =
          is_finite_word(same_bits<std::uint32_t>(best)) ? name : -1;
    }
  }
};

struct AdvancePosition {
  using Shared = NoShared;

  std::uint32_t* position = nullptr;
  std::uint32_t tokens = 0;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    if (Isa::thread() == 0) *position += tokens;
  }
};

}  // namespace flopwatch::detail::gpu
