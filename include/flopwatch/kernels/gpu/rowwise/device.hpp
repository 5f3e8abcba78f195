#pragma once

// Layer norm and softmax. The passes after a row's first find it in the first-level cache.

#include <cstdint>

#include "flopwatch/kernels/gpu/activation.hpp"
#include "flopwatch/kernels/gpu/channel_grid.hpp"
#include "flopwatch/kernels/gpu/row_team.hpp"

namespace flopwatch::detail::gpu {

struct NormalizeRows {
  using Shared = WarpScratch;
  static constexpr int resident = 4;

  Rows rows{};
  const void* x = nullptr;
  const float* gamma = nullptr;
  const float* beta = nullptr;
  float epsilon = 0;
  void* y = nullptr;
  float* means = nullptr;
  float* inverse_deviations = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const RowTeam<Isa> team(rows, shared);
    if (team.is_idle()) return;
    const auto count = static_cast<float>(rows.width);
    const float mean = team.sum([&](Index c, Extent extent) { return team.load(x, c, extent); }) / count;
    const float squares = team.sum([&](Index c, Extent extent) {
      Floats<4> values = team.load(x, c, extent);
      transform(values, [=](float value) { return (value - mean) * (value - mean); });
      return values;
    });
    const float inverse = 1 / sqrtf((squares / count) + epsilon);
    team.for_each([&](Index c, Extent extent) {
      Floats<4> values = team.load(x, c, extent);
      const Floats<4> gain = load_floats<4>(gamma, c, extent);
      const Floats<4> shift = load_floats<4>(beta, c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) values[i] = ((values[i] - mean) * inverse * gain[i]) + shift[i];
      team.store(y, c, extent, values);
    });
    if (!team.leads()) return;
    means[team.row()] = mean;
    inverse_deviations[team.row()] = inverse;
  }
};

/// What both gradients of a layer norm read.
struct NormalizedRows {
  const void* x = nullptr;
  const void* dy = nullptr;
  const float* means = nullptr;
  const float* inverse_deviations = nullptr;
};

struct NormalizeRowsBackward {
  using Shared = WarpScratch;
  static constexpr int resident = 4;

  Rows rows{};
  NormalizedRows saved{};
  const float* gamma = nullptr;
  void* dx = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const RowTeam<Isa> team(rows, shared);
    if (team.is_idle()) return;
    const float mean = saved.means[team.row()];
    const float inverse = saved.inverse_deviations[team.row()];
    float level = 0;
    float tilt = 0;
    team.for_each([&](Index c, Extent extent) {  // Where the row has ended, the slopes are 0.
      const Floats<4> values = team.load(saved.x, c, extent);
      const Floats<4> slopes = team.load(saved.dy, c, extent);
      const Floats<4> gain = load_floats<4>(gamma, c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        level += slopes[i] * gain[i];
        tilt += slopes[i] * gain[i] * (values[i] - mean);
      }
    });
    level = team.total(level) / static_cast<float>(rows.width);
    tilt = team.total(tilt) * inverse * inverse / static_cast<float>(rows.width);
    team.for_each([&](Index c, Extent extent) {
      const Floats<4> values = team.load(saved.x, c, extent);
      Floats<4> slopes = team.load(saved.dy, c, extent);
      const Floats<4> gain = load_floats<4>(gamma, c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i)
        slopes[i] = ((slopes[i] * gain[i]) - level - ((values[i] - mean) * tilt)) * inverse;
      team.store(dx, c, extent, slopes);
    });
  }
};

/// The gradients of beta and gamma for each slice of the rows, as ChannelSums writes its own.
struct NormalizedSums {
  using Shared = ColumnScratch<4>;
  static constexpr int resident = 4;

  ChannelGrid grid{};  ///< Over f32, so that a thread has four channels in every type.
  KernelType dtype = KernelType::f32;
  NormalizedRows saved{};
  float* sums = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const ChannelGrid::Place place = grid.place<float>(Isa::block(), Isa::thread());
    Floats<4> first{};
    Floats<4> second{};
    for (Index row = place.row; row < grid.rows; row += grid.step) {
      const Index at = (row * grid.channels) + place.channel;
      const Floats<4> values = load_four<Isa>(saved.x, dtype, at, place.extent);
      const Floats<4> slopes = load_four<Isa>(saved.dy, dtype, at, place.extent);
      add_to(first, slopes);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i)
        second[i] += slopes[i] * (values[i] - saved.means[row]) * saved.inverse_deviations[row];
    }
    const float one = sum_down<Isa>(first, grid.across, shared);
    const float other = sum_down<Isa>(second, grid.across, shared);
    if (place.summed_channel < 0) return;
    float* const own = sums + (Index{place.slice} * 2 * grid.channels) + place.summed_channel;
    own[0] = one;
    own[grid.channels] = other;
  }
};

struct SoftmaxRows {
  using Shared = WarpScratch;
  static constexpr int resident = 4;

  Rows rows{};
  float scale = 1;
  const void* x = nullptr;
  const std::int32_t* masks = nullptr;
  Divisor rows_per_mask{};
  void* y = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const RowTeam<Isa> team(rows, shared);
    if (team.is_idle()) return;
    const Index mask = rows_per_mask.divide(static_cast<int>(team.row())).quotient * rows.width;
    // Gives `function` of each element that counts, and `other` for the rest.
    const auto counted = [&](Index c, Extent extent, float other, auto function) {
      Floats<4> values = team.load(x, c, extent);
      const Chunk counts =
          masks != nullptr ? load_words<float>(masks, mask + c, extent) : Chunk{{{1, 1, 1, 1}}};
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i)
        values[i] = counts[i] != 0 && i < extent.count ? function(values[i]) : other;
      return values;
    };
    const float largest = team.largest([&](Index c, Extent extent) {
      return counted(c, extent, lowest_float, [](float value) { return value; });
    });
    const auto weight = [&](float value) { return expf(scale * (value - largest)); };
    const float factor = 1 / team.sum([&](Index c, Extent extent) { return counted(c, extent, 0, weight); });
    team.for_each([&](Index c, Extent extent) {
      team.store(y, c, extent, counted(c, extent, 0, [&](float value) { return weight(value) * factor; }));
    });
  }
};

struct SoftmaxRowsBackward {
  using Shared = WarpScratch;
  static constexpr int resident = 4;

  Rows rows{};
  float scale = 1;
  const void* y = nullptr;
  const void* dy = nullptr;
  void* dx = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const RowTeam<Isa> team(rows, shared);
    if (team.is_idle()) return;
    const auto weighted = [&](Index c, Extent extent, float level, float factor) {
      Floats<4> values = team.load(y, c, extent);
      const Floats<4> slopes = team.load(dy, c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) values[i] *= factor * (slopes[i] - level);
      return values;
    };
    const float level = team.sum([&](Index c, Extent extent) { return weighted(c, extent, 0, 1); });
    team.for_each(
        [&](Index c, Extent extent) { team.store(dx, c, extent, weighted(c, extent, level, scale)); });
  }
};

}  // namespace flopwatch::detail::gpu
