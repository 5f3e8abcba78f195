#pragma once

// Attention on NVIDIA's matrix instruction, whose sums lie in the registers where its next left factor
// belongs. So scores become weights without leaving their lane. Lane 4g + t holds query g, and keys 2t and
// 2t + 1 of each eight. The op and its cache have one 16-bit type, and the head size is a multiple of 8.

#include <cstdint>

#include "flopwatch/kernels/gpu/attention/streamed.hpp"

namespace flopwatch::detail::gpu {

/// Adds 32 terms to the scores of 16 queries and 8 keys. Both sides take the terms in the order of a chunk.
template <class Isa, class T>
FLOPWATCH_DEVICE void add_scores(Floats<4>& scores, const Chunk& upper, const Chunk& lower,
                                 const Chunk& key) {
  FLOPWATCH_UNROLL
  for (int i = 0; i < 4; i += 2) {
    Isa::template multiply_16x8<T>(scores, Chunk{{{upper[i], lower[i], upper[i + 1], lower[i + 1]}}},
                                   Words<2>{{{key[i], key[i + 1]}}});
  }
}

/// The running softmax of one query, which four lanes share. `half` is 1 for the queries from 8 on.
struct LaneSoftmax {
  float largest = lowest_float;
  float total = 0;  ///< Of this lane's keys.

  /// Hides the keys from `seen` on, which counts from this lane's first.
  template <int N>
  FLOPWATCH_DEVICE static void mask(Array<Floats<4>, N>& scores, int half, int seen) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < 2 * N; ++i) {
      if ((8 * (i / 2)) + (i % 2) >= seen)
        scores[i / 2][(2 * half) + (i % 2)] = same_bits<float>(0xff800000U);
    }
  }

  /// Turns scores into weights, and returns by how much the earlier weights fade.
  template <class Isa, int N>
  FLOPWATCH_DEVICE float weigh(Array<Floats<4>, N>& scores, int half, float scale) {
    float most = scores[0][2 * half];
    FLOPWATCH_UNROLL
    for (int i = 1; i < 2 * N; ++i) most = fmaxf(most, scores[i / 2][(2 * half) + (i % 2)]);
    most = fmaxf(most, Isa::shuffle_xor(most, 1));
    most = fmaxf(fmaxf(most, Isa::shuffle_xor(most, 2)) * scale, largest);
    const float fade = Isa::exp2(largest - most);
    largest = most;
    total *= fade;
    FLOPWATCH_UNROLL
    for (int i = 0; i < 2 * N; ++i) {
      float& score = scores[i / 2][(2 * half) + (i % 2)];
      score = Isa::exp2((score * scale) - most);
      total += score;
    }
    return fade;
  }

  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE float whole_total() const {
    const float pair = total + Isa::shuffle_xor(total, 1);
    return pair + Isa::shuffle_xor(pair, 2);
  }
};

/// Returns this lane's chunks of a row of q or of the keys, which are zeros beyond the head.
template <int Width>
FLOPWATCH_DEVICE Array<Chunk, Width / 32> fetch_head(const void* base, Index row_at, int lane,
                                                     int head_size) {
  Array<Chunk, Width / 32> chunks{};
  FLOPWATCH_UNROLL
  for (int i = 0; i < Width / 32; ++i) {
    const int column = (32 * i) + (8 * (lane % 4));
    if (column < head_size) chunks[i] = load_words<Half>(base, row_at + column, {8, true});
  }
  return chunks;
}

inline constexpr int tensor_core_queries = 16 * (block_threads / 32);

/// For many queries: each warp takes 16, and the block shares tiles of 64 keys. One of the keys' and the
/// values' tiles is on its way to shared memory while the other is used. Heads are at most `Width` wide.
template <class Unit, int Width>
struct TensorCoreAttention {
  using T = typename Unit::Element;
  static constexpr int resident = 1;
  static constexpr int tile = 64;
  static constexpr int row_chunks = Width / 8;
  using Tile = Array<Chunk, tile * row_chunks>;

  struct Shared {
    Tile keys;
    Tile values;
  };

  AttentionProblem problem{};
  Divisor caches{};
  int tiles = 0;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    if constexpr (is_tensor_core<Unit>) attend<Isa>(shared);
  }

 private:
  using Head = Array<Chunk, Width / 32>;
  using Scores = Array<Floats<4>, tile / 8>;
  using Mixes = Array<Floats<4>, row_chunks>;

  // Each of the two orders of a row's chunks spreads its reader over all banks.
  FLOPWATCH_DEVICE static int key_slot(int row, int chunk) {
    return (row * row_chunks) + (chunk ^ ((row & 1) << 2));
  }
  FLOPWATCH_DEVICE static int value_slot(int row, int chunk) {
    return (row * row_chunks) + (chunk ^ (row & 7));
  }

  template <class Isa>
  FLOPWATCH_DEVICE void attend(Shared& shared) const {
    const Divisor::Division cache = caches.divide(Isa::block());
    const int lane = Isa::thread() % 32;
    const int top = (tiles - 1 - cache.quotient) * tensor_core_queries;  // The longest start first.
    const int query = top + (Isa::thread() / 32 * 16);                   // This warp's first.
    const int place = problem.position.read();
    const int live = problem.seen(place, top + tensor_core_queries - 1);
    start_copy<Isa, true>(shared.keys, cache.remainder, 0, live);
    Array<Head, 2> queries{};
    FLOPWATCH_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Index row = problem.row(cache.remainder, query + (8 * half) + (lane / 4));
      queries[half] = fetch_head<Width>(problem.q, row * problem.head_size, lane, problem.head_size);
    }
    const int all_see = problem.seen(place, query);
    const int some_see = query < problem.queries ? problem.seen(place, query + 15) : 0;
    Mixes mixes{};
    Array<LaneSoftmax, 2> softmax{};
    FLOPWATCH_NO_UNROLL
    for (int key = 0; key < live; key += tile) {
      Isa::wait_for_copies();
      Isa::sync();
      start_copy<Isa, false>(shared.values, cache.remainder, key, live);
      Scores scores{};
      if (key < some_see) scores = scores_of<Isa>(shared.keys, queries);
      Isa::wait_for_copies();
      Isa::sync();
      if (key + tile < live) start_copy<Isa, true>(shared.keys, cache.remainder, key + tile, live);
      if (key >= some_see) continue;
      if (key + tile > all_see) {
        FLOPWATCH_UNROLL
        for (int half = 0; half < 2; ++half)
          LaneSoftmax::mask(scores, half,
                            problem.seen(place, query + (8 * half) + (lane / 4)) - key - (lane % 4 * 2));
      }
      const Floats<2> fades{{softmax[0].template weigh<Isa>(scores, 0, problem.scale),
                             softmax[1].template weigh<Isa>(scores, 1, problem.scale)}};
      for_each_sum(mixes, [&](float& sum, int, int i) { sum *= fades[i / 2]; });
      add_values<Isa>(mixes, scores, shared.values);
    }
    FLOPWATCH_UNROLL
    for (int half = 0; half < 2; ++half)
      write<Isa>(mixes, half, cache.remainder, query + (8 * half) + (lane / 4),
                 softmax[half].template whole_total<Isa>());
  }

  /// What lies beyond the live keys may be NaN, and is copied as zeros.
  template <class Isa, bool Keys>
  FLOPWATCH_DEVICE void start_copy(Tile& target, int cache, int key, int live) const {
    constexpr int step = block_threads / row_chunks;
    const int row = Isa::thread() / row_chunks;
    const int chunk = Isa::thread() % row_chunks;
    const auto* const all = static_cast<const Chunk*>(Keys ? problem.keys : problem.values);
    const Index at = (problem.key_at(cache, key + row) >> 3) + chunk;
    Chunk* const own = &target[Keys ? key_slot(row, chunk) : value_slot(row, chunk)];
    FLOPWATCH_UNROLL
    for (int down = 0; down < tile; down += step) {
      const bool exists = key + row + down < live && 8 * chunk < problem.head_size;
      Isa::start_copy(own + (Index{down} * row_chunks),
                      all + (exists ? at + (Index{down} * (problem.head_size >> 3)) : 0), exists);
    }
  }

  template <class Isa>
  FLOPWATCH_DEVICE static Scores scores_of(const Tile& keys, const Array<Head, 2>& queries) {
    const int lane = Isa::thread() % 32;
    Scores scores{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < Width / 32; ++i) {
      const Chunk* const own = &keys[key_slot(lane / 4, (4 * i) + (lane % 4))];
      FLOPWATCH_UNROLL
      for (int j = 0; j < tile / 8; ++j)
        add_scores<Isa, T>(scores[j], queries[0][i], queries[1][i], Chunk(own[Index{8} * j * row_chunks]));
    }
    return scores;
  }

  template <class Isa>
  FLOPWATCH_DEVICE static void add_values(Mixes& mixes, const Scores& weights, const Tile& values) {
    const int lane = Isa::thread() % 32;
    FLOPWATCH_UNROLL
    for (int i = 0; i < tile / 16; ++i) {
      const Chunk left =
          narrow<Isa, T>(same_bits<Floats<8>>(Array<Floats<4>, 2>{{weights[2 * i], weights[(2 * i) + 1]}}));
      FLOPWATCH_UNROLL
      for (int j = 0; j < row_chunks; j += 2) {
        const Chunk right = Isa::load_blocks_transposed(
            &values[(16 * i * row_chunks) + value_slot(lane % 16, j + (lane / 16))]);
        Isa::template multiply_16x8<T>(mixes[j], left, Words<2>{{{right[0], right[1]}}});
        Isa::template multiply_16x8<T>(mixes[j + 1], left, Words<2>{{{right[2], right[3]}}});
      }
    }
  }

  template <class Isa>
  FLOPWATCH_DEVICE void write(const Mixes& mixes, int half, int cache, int query, float total) const {
    if (query >= problem.queries) return;
    const Index at = (problem.row(cache, query) * problem.head_size) + (Isa::thread() % 4 * 2);
    const float inverse = 1 / total;
    FLOPWATCH_UNROLL
    for (int j = 0; j < row_chunks; ++j) {
      const Floats<2> pair{{mixes[j][2 * half] * inverse, mixes[j][(2 * half) + 1] * inverse}};
      if (8 * j < problem.head_size)
        store_words<T>(problem.y, at + (Index{8} * j), {2, true}, narrow<Isa, T>(pair));
    }
  }
};

inline constexpr int streamed_tensor_core_queries = 8;
inline constexpr int streamed_tensor_core_keys = 16 * (block_threads / 32);

/// For a few queries: a block takes 8 of one cache, and one part of its keys. Each warp reads 16 keys at a
/// time from memory straight into registers, with a running softmax of its own.
template <class Unit, int Width>
struct StreamedTensorCoreAttention {
  using T = typename Unit::Element;
  static constexpr int resident = Width == 64 ? Unit::resident : 1;
  static constexpr int warps = block_threads / 32;
  static constexpr int pitch = mix_header + Width;

  struct alignas(16) Shared {
    Array<Floats<warps * pitch>, streamed_tensor_core_queries> mixes;
  };

  AttentionProblem problem{};
  KeySplit split{};
  Divisor tiles{};

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    if constexpr (is_tensor_core<Unit>) {
      const Divisor::Division tile = tiles.divide(Isa::block());
      const Divisor::Division part = split.parts.divide(tile.quotient);
      const int first = tile.remainder * streamed_tensor_core_queries;
      attend<Isa>(shared, part.quotient, first, part.remainder);
      Isa::sync();
      const Divisor::Division quad = split.quads.divide(Isa::thread());
      if (quad.quotient >= lesser(int{streamed_tensor_core_queries}, problem.queries - first)) return;
      finish_part<Isa>(problem, split, problem.row(part.quotient, first + quad.quotient), part.remainder,
                       4 * quad.remainder,
                       merged(&shared.mixes[quad.quotient][0], warps, pitch, 4 * quad.remainder));
    }
  }

 private:
  /// Of each 64 columns, lane 4g + t holds the eight from 8g on, for queries 2t and 2t + 1.
  using Mixes = Array<Floats<4>, Width / 16>;
  using Values = Array<Array<Chunk, 4>, Width / 64>;

  /// Returns the value of the lanes that hold the softmax of query 2t + i.
  template <class Isa>
  FLOPWATCH_DEVICE static float of_own_query(float value, int i) {
    const int lane = Isa::thread() % 32;
    return Isa::shuffle_xor(value, lane ^ (4 * ((lane % 4 * 2) + i)));
  }

  template <class Isa>
  FLOPWATCH_DEVICE void attend(Shared& shared, int cache, int first, int part) const {
    const int lane = Isa::thread() % 32;
    const int warp = Isa::thread() / 32;
    const int place = problem.position.read();
    const int live = problem.seen(place, first + streamed_tensor_core_queries - 1);
    const int seen = problem.seen(place, first + (lane / 4));
    const auto query = fetch_head<Width>(
        problem.q, problem.row(cache, first + (lane / 4)) * problem.head_size, lane, problem.head_size);
    // What lies beyond the live keys may be NaN, so the last live one is read in its place.
    const auto key_at = [&](int key) { return problem.key_at(cache, lesser(key, live - 1)); };
    Mixes mixes{};
    LaneSoftmax softmax;
    FLOPWATCH_NO_UNROLL
    for (int key = (part * streamed_tensor_core_keys) + (16 * warp); key < live;
         key += split.parts.value() * streamed_tensor_core_keys) {
      Array<Array<Chunk, Width / 32>, 2> keys{};
      Values values{};
      FLOPWATCH_UNROLL
      for (int j = 0; j < 2; ++j)
        keys[j] =
            fetch_head<Width>(problem.keys, key_at(key + (8 * j) + (lane / 4)), lane, problem.head_size);
      FLOPWATCH_UNROLL
      for (int i = 0; i < Width / 16; ++i) {
        const int column = (64 * (i / 4)) + (lane / 4 * 8);
        const Index at = key_at(key + (8 * (i / 2 % 2)) + (lane % 4 * 2) + (i % 2)) + column;
        if (column < problem.head_size) values[i / 4][i % 4] = load_words<T>(problem.values, at, {8, true});
      }
      Array<Floats<4>, 2> scores{};
      FLOPWATCH_UNROLL
      for (int i = 0; i < Width / 16; ++i)
        add_scores<Isa, T>(scores[i % 2], query[i / 2], Chunk{}, keys[i % 2][i / 2]);
      LaneSoftmax::mask(scores, 0, seen - key - (lane % 4 * 2));
      const float fade = softmax.weigh<Isa>(scores, 0, problem.scale);
      const Floats<2> fades{{of_own_query<Isa>(fade, 0), of_own_query<Isa>(fade, 1)}};
      for_each_sum(mixes, [&](float& sum, int, int i) { sum *= fades[i % 2]; });
      add_values<Isa>(
          mixes, narrow<Isa, T>(Floats<4>{{scores[0][0], scores[0][1], scores[1][0], scores[1][1]}}), values);
    }
    save<Isa>(shared, mixes, softmax);
  }

  /// The values are the left factor here, so that all 16 rows of the instruction do work.
  template <class Isa>
  FLOPWATCH_DEVICE static void add_values(Mixes& mixes, const Words<2>& weights, const Values& values) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < Width / 16; ++i) {
      const Array<Chunk, 4>& rows = values[i / 4];
      const Array<Words<2>, 2> left{
          {Isa::zip_halves(rows[0][i % 4], rows[1][i % 4]), Isa::zip_halves(rows[2][i % 4], rows[3][i % 4])}};
      Isa::template multiply_16x8<T>(mixes[i], same_bits<Chunk>(left), weights);
    }
  }

  template <class Isa>
  FLOPWATCH_DEVICE static void save(Shared& shared, const Mixes& mixes, const LaneSoftmax& softmax) {
    const int lane = Isa::thread() % 32;
    const float total = softmax.whole_total<Isa>();
    FLOPWATCH_UNROLL
    for (int i = 0; i < 2; ++i) {
      Mix<8> mix{of_own_query<Isa>(softmax.largest, i), of_own_query<Isa>(total, i)};
      FLOPWATCH_UNROLL
      for (int band = 0; band < Width / 64; ++band) {
        FLOPWATCH_UNROLL
        for (int j = 0; j < 8; ++j) mix.values[j] = mixes[(4 * band) + (j / 2)][(2 * (j % 2)) + i];
        mix.save(&shared.mixes[(lane % 4 * 2) + i][Isa::thread() / 32 * pitch], (64 * band) + (lane / 4 * 8));
      }
    }
  }
};

}  // namespace flopwatch::detail::gpu
