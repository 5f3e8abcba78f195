#pragma once

// Attention for a few queries, where reading the cache is all of the cost. Teams of lanes take keys in turn,
// each with a running softmax of its own, and those are merged at the end.

#include "flopwatch/kernels/gpu/activation.hpp"
#include "flopwatch/kernels/gpu/attention/kv_cache.hpp"
#include "flopwatch/kernels/gpu/row_team.hpp"
#include "flopwatch/kernels/gpu/units.hpp"

namespace flopwatch::detail::gpu {

/// In memory, a mix has its `largest` and `total` in this many floats, and then all of its columns.
inline constexpr int mix_header = 4;

/// N columns of a sum of values, each with the weight 2^(score - largest). `total` is that of the weights.
template <int N>
struct Mix {
  float largest = lowest_float;
  float total = 0;
  Floats<N> values{};

  FLOPWATCH_DEVICE void raise(float score) {
    const float fade = exp2f(largest - greater(largest, score));
    largest = greater(largest, score);
    total *= fade;
    transform(values, [=](float value) { return value * fade; });
  }

  FLOPWATCH_DEVICE void add(float weight, float more_total, const Floats<N>& more) {
    total += weight * more_total;
    FLOPWATCH_UNROLL
    for (int i = 0; i < N; ++i) values[i] += weight * more[i];
  }

  FLOPWATCH_DEVICE void save(float* record, int column) const {
    if (column == 0)
      store_words<float>(record, 0, {2, true}, same_bits<Words<2>>(Floats<2>{{largest, total}}));
    store_words<float>(record, mix_header + column, {N, true}, same_bits<Words<N>>(values));
  }
};

/// Of `count` records that follow one another. Four are in flight at a time.
FLOPWATCH_DEVICE Mix<4> merged(const float* records, int count, int pitch, int column) {
  Mix<4> mix;
  FLOPWATCH_NO_UNROLL
  for (int first = 0; first < count; first += 4) {
    Array<Floats<2>, 4> headers{};
    Array<Floats<4>, 4> values{};
    float largest = lowest_float;
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int at = lesser(first + i, count - 1) * pitch;
      headers[i] = load_floats<2>(records, at, {2, true});
      values[i] = load_floats<4>(records, at + mix_header + column, {4, true});
      largest = greater(largest, headers[i][0]);
    }
    mix.raise(largest);
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; ++i)
      mix.add(first + i < count ? exp2f(headers[i][0] - mix.largest) : 0.0F, headers[i][1], values[i]);
  }
  return mix;
}

/// How the keys of a cache are shared out. Blocks take rounds of keys in turn, so all have as much to do at
/// any length.
struct KeySplit {
  static constexpr int least_team_shift = 3;
  static constexpr int keys_in_flight = 2;  ///< Of a team.

  int team_shift = least_team_shift;  ///< A team has a lane for each eight columns.
  Divisor parts{};
  Divisor quads{};           ///< Of a head.
  float* records = nullptr;  ///< For each row and part, unless there is only one part.

  [[nodiscard]] FLOPWATCH_DEVICE int pitch() const { return mix_header + (4 * quads.value()); }
};

template <class Isa>
FLOPWATCH_DEVICE void store_mix(const AttentionProblem& problem, Index row, int column, Mix<4> mix) {
  transform(mix.values, [inverse = 1 / mix.total](float value) { return value * inverse; });
  store_four<Isa>(problem.y, problem.dtype, (row * problem.head_size) + column,
                  extent_of(problem.head_size - column, 4, problem.head_size % 4 == 0), mix.values);
}

/// Writes four columns of a row: to y if there is one part, and else to the part's record.
template <class Isa>
FLOPWATCH_DEVICE void finish_part(const AttentionProblem& problem, const KeySplit& split, Index row, int part,
                                  int column, const Mix<4>& mix) {
  if (split.parts.value() == 1) {
    store_mix<Isa>(problem, row, column, mix);
  } else {
    mix.save(split.records + (((row * split.parts.value()) + part) * split.pitch()), column);
  }
}

/// A block takes `Queries` queries of one cache, and one part of its keys.
template <int Queries>
struct StreamedAttention {
  static constexpr int depth = KeySplit::keys_in_flight;
  static constexpr int query_floats =
      (8 * block_threads) + (mix_header * (block_threads >> KeySplit::least_team_shift));
  static constexpr int resident = Queries == 1 ? 3 : 0;
  /// Queries whose teams merge at a time. With all four, two blocks would not fit on every GPU.
  static constexpr int together = Queries == 1 ? 1 : 2;

  struct alignas(16) Shared {
    Array<Floats<query_floats>, together> mixes;
    Array<Floats<8 * 32>, Queries> queries;  ///< Here they leave registers for a second block.
  };

  AttentionProblem problem{};
  KeySplit split{};
  Divisor tiles{};

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const Divisor::Division tile = tiles.divide(Isa::block());
    const Divisor::Division part = split.parts.divide(tile.quotient);
    const int cache = part.quotient;
    const int first = tile.remainder * Queries;
    const int team = Isa::thread() >> split.team_shift;
    const int column = 8 * (Isa::thread() - (team << split.team_shift));
    const Array<Mix<8>, Queries> mixes = attend<Isa>(shared, cache, first, part.remainder, {team, column});
    FLOPWATCH_UNROLL
    for (int done = 0; done < Queries; done += together) {
      if (done > 0) Isa::sync();
      FLOPWATCH_UNROLL
      for (int i = 0; i < together; ++i) mixes[done + i].save(&shared.mixes[i][team * team_pitch()], column);
      Isa::sync();
      merge_teams<Isa>(shared, cache, first + done, part.remainder);
    }
  }

 private:
  using Fetched = Array<Array<Chunk, 2>, depth>;
  using Scores = Array<Floats<depth>, Queries>;

  [[nodiscard]] FLOPWATCH_DEVICE int team_pitch() const { return mix_header + (8 << split.team_shift); }

  template <class Isa>
  FLOPWATCH_DEVICE void merge_teams(const Shared& shared, int cache, int first, int part) const {
    const Divisor::Division quad = split.quads.divide(Isa::thread());
    if (quad.quotient >= lesser(int{together}, problem.queries - first)) return;
    const int column = 4 * quad.remainder;
    const Mix<4> mix =
        merged(&shared.mixes[quad.quotient][0], block_threads >> split.team_shift, team_pitch(), column);
    finish_part<Isa>(problem, split, problem.row(cache, first + quad.quotient), part, column, mix);
  }

  /// `own` has this thread's team as its row.
  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Array<Mix<8>, Queries> attend(Shared& shared, int cache, int first, int part,
                                                               Cell own) const {
    const Extent extent = extent_of(problem.head_size - own.column, 8, problem.head_size % 8 == 0);
    const int column = extent.count > 0 ? own.column : 0;
    const int place = problem.position.read();
    if (own.row < Queries) {
      const Index at = (problem.row(cache, first + own.row) * problem.head_size) + column;
      const Floats<8> query =
          widen_eight<Isa>(fetch_eight(problem.q, problem.dtype, at, extent), problem.dtype);
      store_words<float>(&shared.queries[own.row][0], own.column, {8, true}, same_bits<Words<8>>(query));
    }
    Isa::sync();
    Array<int, Queries> seen{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < Queries; ++i) seen[i] = problem.seen(place, first + i);
    const int live = seen[Queries - 1];
    const int round = depth * (block_threads >> split.team_shift);
    Array<Mix<8>, Queries> mixes{};
    FLOPWATCH_NO_UNROLL
    for (int start = part * round; start < live; start += split.parts.value() * round) {
      const int key = start + (depth * own.row);
      Fetched keys{};
      Fetched values{};
      FLOPWATCH_UNROLL
      for (int j = 0; j < depth; ++j) {
        // What lies beyond the live length may be NaN, which a weight of 0 would not hide.
        const Index at = problem.key_at(cache, lesser(key + j, live - 1)) + column;
        keys[j] = fetch_eight(problem.keys, problem.cache_dtype, at, extent);
        values[j] = fetch_eight(problem.values, problem.cache_dtype, at, extent);
      }
      add_values<Isa>(mixes, scores_of<Isa>(shared, own.column, keys), values, key, seen);
    }
    return mixes;
  }

  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Scores scores_of(const Shared& shared, int column,
                                                  const Fetched& keys) const {
    Scores scores{};
    FLOPWATCH_UNROLL
    for (int j = 0; j < depth; ++j) {
      const Floats<8> key = widen_eight<Isa>(keys[j], problem.cache_dtype);
      FLOPWATCH_UNROLL
      for (int i = 0; i < Queries; ++i)
        scores[i][j] =
            plus_dot(0.0F, load_floats<8>(&shared.queries[i][0], column, {8, true}), key) * problem.scale;
    }
    FLOPWATCH_NO_UNROLL
    for (int mask = 1; mask < 1 << split.team_shift; mask *= 2)
      for_each_sum(scores, [=](float& score, int, int) { score += Isa::shuffle_xor(score, mask); });
    return scores;
  }

  template <class Isa>
  FLOPWATCH_DEVICE void add_values(Array<Mix<8>, Queries>& mixes, const Scores& scores, const Fetched& values,
                                   int key, const Array<int, Queries>& seen) const {
    FLOPWATCH_UNROLL
    for (int i = 0; i < Queries; ++i) {
      float largest = lowest_float;
      FLOPWATCH_UNROLL
      for (int j = 0; j < depth; ++j) largest = key + j < seen[i] ? greater(largest, scores[i][j]) : largest;
      mixes[i].raise(largest);
    }
    FLOPWATCH_UNROLL
    for (int j = 0; j < depth; ++j) {
      const Floats<8> value = widen_eight<Isa>(values[j], problem.cache_dtype);
      FLOPWATCH_UNROLL
      for (int i = 0; i < Queries; ++i)
        mixes[i].add(key + j < seen[i] ? exp2f(scores[i][j] - mixes[i].largest) : 0.0F, 1, value);
    }
  }
};

/// Neighbouring threads share the parts of four columns.
struct MergeAttention {
  using Shared = NoShared;

  AttentionProblem problem{};
  KeySplit split{};
  int quads = 0;
  int way_shift = 0;  ///< 2 to this power threads share them, and no more than a warp has.

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int number = (Isa::block() * (block_threads >> way_shift)) + (Isa::thread() >> way_shift);
    const int way = Isa::thread() & ((1 << way_shift) - 1);
    const Divisor::Division quad = split.quads.divide(lesser(number, quads - 1));
    const int first = (way * split.parts.value()) >> way_shift;
    const int end = ((way + 1) * split.parts.value()) >> way_shift;
    Mix<4> mix =
        merged(split.records + (((Index{quad.quotient} * split.parts.value()) + first) * split.pitch()),
               end - first, split.pitch(), 4 * quad.remainder);
    FLOPWATCH_NO_UNROLL
    for (int mask = 1; mask < 1 << way_shift; mask *= 2) {
      mix.raise(Isa::shuffle_xor(mix.largest, mask));
      mix.total += Isa::shuffle_xor(mix.total, mask);
      transform(mix.values, [=](float value) { return value + Isa::shuffle_xor(value, mask); });
    }
    if (number < quads && way == 0) store_mix<Isa>(problem, quad.quotient, 4 * quad.remainder, mix);
  }
};

}  // namespace flopwatch::detail::gpu
