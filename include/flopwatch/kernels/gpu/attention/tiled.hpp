#pragma once

// Attention for many queries, on the units of the tiled product. A block takes 64 queries through the cache,
// 64 keys at a time, with a running softmax. So no more than one tile of scores exists, in shared memory.

#include "flopwatch/kernels/gpu/activation.hpp"
#include "flopwatch/kernels/gpu/attention/kv_cache.hpp"
#include "flopwatch/kernels/gpu/gemm/loaders.hpp"
#include "flopwatch/kernels/gpu/row_team.hpp"

namespace flopwatch::detail::gpu {

inline constexpr int attention_tile = 64;
inline constexpr int attention_slice = 2 * attention_tile;  ///< The columns of y that one block computes.

/// The head size is a multiple of 8. A unit for f32 takes operands of any type, and the others only their
/// own. Outside the products, four neighbouring threads share a row.
template <class Unit>
struct TiledAttention {
  using T = typename Unit::Element;
  static constexpr int resident = Unit::kind == UnitKind::matrix && per_word<T> == 2 ? Unit::resident : 1;
  static constexpr int tile = attention_tile;
  static constexpr int slab_terms = 4 * per_chunk<T>;
  static constexpr int slab_chunks = 4 * tile;
  static constexpr int key_slabs = tile / slab_terms;
  static constexpr int pitch = tile + 4;

  struct Shared {
    /// In turn: two slabs of queries and keys, a tile of sums, and two slabs of values.
    Array<Chunk, tile * pitch / 4> stage;
    Array<Chunk, key_slabs * slab_chunks> weights;
    Floats<tile> fades;
  };

  AttentionProblem problem{};
  Divisor slices{};
  Divisor caches{};
  int tiles = 0;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const Divisor::Division slice = slices.divide(Isa::block());
    const Divisor::Division cache = caches.divide(slice.quotient);
    const int top = (tiles - 1 - cache.quotient) * tile;  // The longest start first.
    const int query = top + (Isa::thread() / 4);
    const int place = problem.position.read();
    const Part part{problem.row(cache.remainder, query) * problem.head_size,
                    problem.key_at(cache.remainder, 0), problem.seen(place, top + tile - 1),
                    slice.remainder * attention_slice};
    Array<Sums, 2> mixes{};
    Softmax softmax{problem.seen(place, query)};
    Pair factors = fetch_factors<Isa>(part, 0, 0);
    FLOPWATCH_NO_UNROLL
    for (int key = 0; key < part.live; key += tile) {
      Sums scores = scores_of<Isa>(shared, part, key, factors);
      const Pair values = fetch_values<Isa>(part, key);
      stage<Isa>(shared, scores);
      weigh<Isa>(shared, softmax, key);
      factors = fetch_factors<Isa>(part, key + tile, 0);
      add_values<Isa>(mixes, shared, part, key, values);
    }
    float total = softmax.total + Isa::shuffle_xor(softmax.total, 1);
    total += Isa::shuffle_xor(total, 2);
    FLOPWATCH_UNROLL
    for (int half = 0; half < 2; ++half) {
      stage<Isa>(shared, mixes[half]);
      if (query < problem.queries) write<Isa>(shared, part.query_at, part.column + (half * tile), 1 / total);
    }
  }

 private:
  using Sums = typename Unit::template Sums<tile>;
  using Pair = Array<Chunk, 2>;

  struct Part {
    Index query_at;  ///< Of this thread's row.
    Index cache_at;
    int live;  ///< Keys from here on may be NaN, and read as 0.
    int column;
  };

  struct Softmax {
    int seen = 0;
    float largest = lowest_float;
    float total = 0;  ///< Of this thread's quarter of the keys.
  };

  FLOPWATCH_DEVICE static Chunk fetch(const void* base, KernelType dtype, Index at, bool exists) {
    if (!exists) return {};
    return per_word<T> == 1 ? fetch_four(base, dtype, at, {4, true}) : load_words<T>(base, at, {8, true});
  }

  template <class Isa>
  FLOPWATCH_DEVICE static Chunk as_element(const Chunk& fetched, KernelType dtype) {
    return per_word<T> == 1 ? same_bits<Chunk>(widen_four<Isa>(fetched, dtype)) : fetched;
  }

  FLOPWATCH_DEVICE static float* staged(Shared& shared, int row) {
    return reinterpret_cast<float*>(&shared.stage[row * (pitch / 4)]);
  }

  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Pair fetch_factors(const Part& part, int first_key, int first_column) const {
    const int key = first_key + (Isa::thread() / 4);
    const int column = first_column + (Isa::thread() % 4 * per_chunk<T>);
    const bool inside = column < problem.head_size;
    return {{fetch(problem.q, problem.dtype, part.query_at + column, inside),
             fetch(problem.keys, problem.cache_dtype,
                   part.cache_at + (Index{key} * problem.head_size) + column, inside && key < part.live)}};
  }

  /// A chunk of two neighbouring keys' values.
  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Pair fetch_values(const Part& part, int first_key) const {
    const int key = first_key + (Isa::thread() % (slab_terms / 2) * 2);
    const int column = part.column + (Isa::thread() / (slab_terms / 2) * per_chunk<T>);
    Pair values{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < 2; ++i) {
      values[i] = fetch(problem.values, problem.cache_dtype,
                        part.cache_at + (Index{key + i} * problem.head_size) + column,
                        column < problem.head_size && key + i < part.live);
    }
    return values;
  }

  /// It starts in the half of the stage that the last slab of values has left free.
  template <class Isa>
  FLOPWATCH_DEVICE Sums scores_of(Shared& shared, const Part& part, int key, Pair factors) const {
    Sums scores{};
    const int own = slot(Isa::thread() / 4, Isa::thread() % 4);
    FLOPWATCH_NO_UNROLL
    for (int slab = 0; slab * slab_terms < problem.head_size; ++slab) {
      Chunk* const queries = &shared.stage[(slab & 1) * 2 * slab_chunks];
      queries[own] = as_element<Isa>(factors[0], problem.dtype);
      queries[slab_chunks + own] = as_element<Isa>(factors[1], problem.cache_dtype);
      Isa::sync();
      factors = fetch_factors<Isa>(part, key, (slab + 1) * slab_terms);
      Unit::template multiply<Isa, tile>(scores, queries, queries + slab_chunks);
    }
    return scores;
  }

  template <class Isa>
  FLOPWATCH_DEVICE static void stage(Shared& shared, Sums& sums) {
    Isa::sync();
    for_each_sum(sums, [&](float sum, int i, int j) {
      const Cell at = Unit::template cell<tile>(Isa::thread(), i, j);
      staged(shared, at.row)[at.column] = sum;
    });
    Isa::sync();
  }

  /// Turns the staged scores into weights, and says by how much the earlier ones fade.
  template <class Isa>
  FLOPWATCH_DEVICE void weigh(Shared& shared, Softmax& softmax, int key) const {
    const int row = Isa::thread() / 4;
    const int column = Isa::thread() % 4 * per_chunk<T>;
    Array<Floats<per_chunk<T>>, key_slabs> scores{};
    FLOPWATCH_UNROLL
    for (int slab = 0; slab < key_slabs; ++slab)
      scores[slab] =
          load_floats<per_chunk<T>>(staged(shared, row), (slab * slab_terms) + column, {per_chunk<T>, true});
    // Each query sees key 0, so `largest` is a real score, and beside it the lowest float has no weight.
    float largest = softmax.largest;
    for_each_sum(scores, [&](float& score, int slab, int i) {
      score = (slab * slab_terms) + i < softmax.seen - key - column ? score * problem.scale : lowest_float;
      largest = greater(largest, score);
    });
    largest = greater(largest, Isa::shuffle_xor(largest, 1));
    largest = greater(largest, Isa::shuffle_xor(largest, 2));
    const float fade = exp2f(softmax.largest - largest);
    softmax.largest = largest;
    softmax.total *= fade;
    for_each_sum(scores, [&](float& score, int, int) {
      score = exp2f(score - largest);
      softmax.total += score;
    });
    FLOPWATCH_UNROLL
    for (int slab = 0; slab < key_slabs; ++slab)
      shared.weights[(slab * slab_chunks) + slot(row, Isa::thread() % 4)] = narrow<Isa, T>(scores[slab]);
    if (column == 0) shared.fades[row] = fade;
    Isa::sync();
  }

  template <class Isa>
  FLOPWATCH_DEVICE void add_values(Array<Sums, 2>& mixes, Shared& shared, const Part& part, int key,
                                   Pair values) const {
    const int thread = Isa::thread();
    for_each_sum(mixes[0], [&](float& sum, int i, int j) {
      const float fade = shared.fades[Unit::template cell<tile>(thread, i, j).row];
      sum *= fade;
      mixes[1][i][j] *= fade;
    });
    FLOPWATCH_NO_UNROLL
    for (int slab = 0; slab < key_slabs; ++slab) {
      Chunk* const columns = &shared.stage[(slab & 1) * 2 * slab_chunks];
      store_transposed<T>(columns, thread / (slab_terms / 2) * per_chunk<T>, thread % (slab_terms / 2),
                          as_element<Isa>(values[0], problem.cache_dtype),
                          as_element<Isa>(values[1], problem.cache_dtype));
      Isa::sync();
      if (slab + 1 < key_slabs) values = fetch_values<Isa>(part, key + ((slab + 1) * slab_terms));
      const Chunk* const weights = &shared.weights[slab * slab_chunks];
      Unit::template multiply<Isa, tile>(mixes[0], weights, columns);
      if (part.column + tile < problem.head_size)
        Unit::template multiply<Isa, tile>(mixes[1], weights, columns + slab_chunks);
    }
  }

  template <class Isa>
  FLOPWATCH_DEVICE void write(Shared& shared, Index row_at, int first, float factor) const {
    FLOPWATCH_NO_UNROLL
    for (int column = Isa::thread() % 4 * 4; column < lesser(int{tile}, problem.head_size - first);
         column += 16) {
      Floats<4> values = load_floats<4>(staged(shared, Isa::thread() / 4), column, {4, true});
      transform(values, [=](float value) { return value * factor; });
      store_four<Isa>(problem.y, problem.dtype, row_at + first + column, {4, true}, values);
    }
  }
};

}  // namespace flopwatch::detail::gpu
