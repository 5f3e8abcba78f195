#pragma once

// How threads cover [rows, channels]: each keeps one chunk of channels, and steps down the rows.

#include <algorithm>

#include "flopwatch/kernels/gpu/vectors.hpp"

namespace flopwatch::detail::gpu {

template <int N>
using ColumnScratch = Floats<block_threads * N>;

/// Threads form rows of `across`. Thread t gets the sum of value t % N down column t / N.
template <class Isa, int N>
FLOPWATCH_DEVICE float sum_down(const Floats<N>& values, int across, ColumnScratch<N>& scratch) {
  const int thread = Isa::thread();
  FLOPWATCH_UNROLL
  for (int i = 0; i < N; ++i) scratch[(thread * N) + i] = values[i];
  Isa::sync();
  float sum = 0;
  if (thread < across * N) {
    for (int row = 0; row < block_threads / across; ++row) sum += scratch[(row * across * N) + thread];
  }
  Isa::sync();
  return sum;
}

struct ChannelGrid {
  struct Place {
    int channel = 0;
    Extent extent{};
    Index row = 0;  ///< The first. Past the end for a thread that has no work.
    int slice = 0;
    int summed_channel = 0;  ///< Whose sum this thread gets from sum_down; negative for none.
  };

  Index rows = 0;
  int channels = 0;
  int across = 1;  ///< Threads in a row of a block.
  int tiles = 1;   ///< Blocks that cover a row.
  int slices = 1;  ///< Blocks that share a channel.
  Index step = 1;  ///< From one of a thread's rows to its next.

  /// At most about `blocks`, and no more than give each thread `least_rows`.
  static ChannelGrid over(Index rows, Index channels, DType dtype, Index blocks, Index least_rows) {
    const Index chunks = divide_up(channels * size_of(dtype), 16);
    const Index tiles = divide_up(chunks, 32);
    const Index across = divide_up(chunks, tiles);
    const Index down = block_threads / across;
    const Index slices = std::clamp<Index>(blocks / tiles, 1, divide_up(rows, down * least_rows));
    return {rows, countable(channels), countable(across), countable(tiles), countable(slices), slices * down};
  }

  [[nodiscard]] Index blocks() const { return Index{tiles} * slices; }

  template <class T>
  [[nodiscard]] FLOPWATCH_DEVICE Place place(int block, int thread) const {
    constexpr int width = per_chunk<T>;
    const int first = block % tiles * across * width;
    const int channel = first + (thread % across * width);
    const int down = block_threads / across;
    const int slice = block / tiles;
    const bool works = thread / across < down && channel < channels;
    return {works ? channel : 0, extent_of(works ? channels - channel : 0, width, channels % width == 0),
            works ? (Index{slice} * down) + (thread / across) : rows, slice,
            thread < across * width && first + thread < channels ? first + thread : -1};
  }
};

}  // namespace flopwatch::detail::gpu
