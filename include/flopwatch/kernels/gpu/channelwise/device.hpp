#pragma once

// Batch norm and the bias gradient: sums for each slice of the rows, their totals, and a pass that uses them.

#include "flopwatch/kernels/gpu/activation.hpp"
#include "flopwatch/kernels/gpu/channel_grid.hpp"

namespace flopwatch::detail::gpu {

/// The activation behind a batch norm, for its backward pass.
struct Gate {
  Activation activation = Activation::none;
  const float* gamma = nullptr;
  const float* beta = nullptr;
  const float* mean = nullptr;
  const float* inverse_deviation = nullptr;
};

/// sloped_range, for a thread's channels.
template <int N>
class SlopedRange {
 public:
  FLOPWATCH_DEVICE SlopedRange(const Gate& gate, const ChannelGrid::Place& place) {
    constexpr float most = 3.4028235e38F;
    const bool capped = gate.activation == Activation::relu6;
    FLOPWATCH_UNROLL
    for (int i = 0; i < N; ++i) {
      low_[i] = -most;
      high_[i] = most;
      if (gate.activation == Activation::none) continue;
      const int channel = place.channel + (i < place.extent.count ? i : 0);
      const float scale = gate.gamma[channel] * gate.inverse_deviation[channel];
      const float beta = gate.beta[channel];
      // A scale of 0 makes a bend infinite, on the side that tells where beta lies, or NaN, which passes
      // nothing.
      const float zero = gate.mean[channel] - (beta / scale);
      const float six = capped ? gate.mean[channel] + ((6 - beta) / scale) : copysignf(most, scale);
      const bool falls = copysignf(1, scale) < 0;
      low_[i] = falls ? six : zero;
      high_[i] = falls ? zero : six;
    }
  }

  [[nodiscard]] FLOPWATCH_DEVICE float passed(int i, float x, float dy) const {
    return x > low_[i] && x < high_[i] ? dy : 0.0F;
  }

 private:
  Floats<N> low_{};
  Floats<N> high_{};
};

/// Two sums for each channel and slice, with d = x - centre: of d and d x d, or with dy, of dy and dy x d.
template <class T>
struct ChannelSums {
  static constexpr int width = per_chunk<T>;
  using Shared = ColumnScratch<width>;
  static constexpr int resident = 2;

  ChannelGrid grid{};
  const void* x = nullptr;  ///< Null for the sum of dy alone.
  const void* dy = nullptr;
  float* centre = nullptr;  ///< With dy, the mean. Without, a value near it is chosen and written here.
  float* sums = nullptr;    ///< [slices, 2, channels]
  Gate gate{};

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const ChannelGrid::Place place = grid.place<T>(Isa::block(), Isa::thread());
    Floats<width> middle{};
    if (x != nullptr)
      middle = dy != nullptr ? load_floats<width>(centre, place.channel, place.extent) : guess<Isa>(place);
    Floats<width> first{};
    Floats<width> second{};
    const SlopedRange<width> range(gate, place);
    for (Index row = place.row; row < grid.rows; row += batch * grid.step)
      add_rows<Isa>(place, row, middle, range, first, second);
    const float one = sum_down<Isa>(first, grid.across, shared);
    const float other = sum_down<Isa>(second, grid.across, shared);
    if (place.summed_channel < 0) return;
    float* const own = sums + (Index{place.slice} * 2 * grid.channels) + place.summed_channel;
    own[0] = one;
    own[grid.channels] = other;
  }

 private:
  static constexpr int batch = 4;  ///< Rows that are in flight together.

  /// Sums of squares about a value near the mean lose no digits to cancellation.
  template <class Isa>
  [[nodiscard]] FLOPWATCH_DEVICE Floats<width> guess(const ChannelGrid::Place& place) const {
    Floats<width> mean{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Index row = grid.rows * ((2 * i) + 1) / 8;
      add_to(mean, widen<Isa, T>(load_words<T>(x, (row * grid.channels) + place.channel, place.extent)));
    }
    transform(mean, [](float sum) { return sum / 4; });
    if (place.row == 0) store_words<float>(centre, place.channel, place.extent, narrow<Isa, float>(mean));
    return mean;
  }

  template <class Isa>
  FLOPWATCH_DEVICE void add_rows(const ChannelGrid::Place& place, Index top, const Floats<width>& middle,
                                 const SlopedRange<width>& range, Floats<width>& first,
                                 Floats<width>& second) const {
    Array<Chunk, batch> xs{};
    Array<Chunk, batch> dys{};
    FLOPWATCH_UNROLL
    for (int r = 0; r < batch; ++r) {
      const Index at = (lesser(top + (r * grid.step), grid.rows - 1) * grid.channels) + place.channel;
      if (x != nullptr) xs[r] = load_words<T>(x, at, place.extent);
      if (dy != nullptr) dys[r] = load_words<T>(dy, at, place.extent);
    }
    FLOPWATCH_UNROLL
    for (int r = 0; r < batch; ++r) {
      if (top + (r * grid.step) >= grid.rows) continue;
      const Floats<width> values = widen<Isa, T>(xs[r]);
      const Floats<width> slopes = widen<Isa, T>(dys[r]);
      FLOPWATCH_UNROLL
      for (int i = 0; i < width; ++i) {
        const float distance = values[i] - middle[i];
        const float term = dy != nullptr ? range.passed(i, values[i], slopes[i]) : distance;
        first[i] += term;
        second[i] += term * distance;
      }
    }
  }
};

/// Adds up the slices, and gives either statistics or gradients.
struct ChannelTotals {
  static constexpr int across = 8;
  using Shared = ColumnScratch<1>;

  const float* sums = nullptr;
  int slices = 0;
  int channels = 0;
  float* inverse_deviation = nullptr;

  float* mean = nullptr;  ///< Holds the centre of the sums at first. Null for gradients.
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  float rows = 0;
  float epsilon = 0;
  float momentum = 0;

  float* dbeta = nullptr;
  float* dgamma = nullptr;  ///< May be null.

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const int channel = (Isa::block() * across) + (Isa::thread() % across);
    Floats<1> first{};
    Floats<1> second{};
    for (int slice = Isa::thread() / across; slice < slices && channel < channels;
         slice += block_threads / across) {
      const float* const own = sums + (Index{slice} * 2 * channels) + channel;
      first[0] += own[0];
      second[0] += own[channels];
    }
    const float one = sum_down<Isa>(first, across, shared);
    const float other = sum_down<Isa>(second, across, shared);
    if (Isa::thread() >= across || channel >= channels) return;
    if (mean == nullptr) {
      dbeta[channel] = one;
      if (dgamma != nullptr)
        dgamma[channel] = inverse_deviation != nullptr ? other * inverse_deviation[channel] : other;
      return;
    }
    const float shift = one / rows;
    const float variance = greater((other / rows) - (shift * shift), 0.0F);
    mean[channel] += shift;
    inverse_deviation[channel] = 1 / sqrtf(variance + epsilon);
    running_mean[channel] += momentum * (mean[channel] - running_mean[channel]);
    running_variance[channel] += momentum * ((variance * (rows / (rows - 1))) - running_variance[channel]);
  }
};

/// Calls `body(x, other)` on each of a thread's chunks, and stores what it gives. It goes from the last row
/// to the first, since the sums before it have left the last ones in L2, and it loads a row ahead.
template <class Isa, class T, class Body>
FLOPWATCH_DEVICE void map_rows(const ChannelGrid& grid, const ChannelGrid::Place& place, const void* x,
                               const void* other, void* y, Body body) {
  const auto load = [&](const void* from, Index at) {
    return from != nullptr && at >= 0 ? load_words<T>(from, at, place.extent) : Chunk{};
  };
  const Index back = grid.step * grid.channels;
  Index at = ((grid.rows - 1 - place.row) * grid.channels) + place.channel;
  Chunk next = load(x, at);
  Chunk other_next = load(other, at);
  FLOPWATCH_NO_UNROLL
  for (; at >= 0; at -= back) {
    const Chunk now = next;
    const Chunk other_now = other_next;
    next = load(x, at - back);
    other_next = load(other, at - back);
    store_words<T>(y, at, place.extent, narrow<Isa, T>(body(widen<Isa, T>(now), widen<Isa, T>(other_now))));
  }
}

/// Batch norm, residual and activation in one pass.
template <class T>
struct Normalize {
  using Shared = NoShared;

  ChannelGrid grid{};
  const void* x = nullptr;
  const float* gamma = nullptr;
  const float* beta = nullptr;
  const float* mean = nullptr;
  const float* inverse_deviation = nullptr;  ///< If null, it comes from `variance`.
  const float* variance = nullptr;
  float epsilon = 0;
  const void* residual = nullptr;
  Activation activation = Activation::none;
  void* y = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    constexpr int width = per_chunk<T>;
    const ChannelGrid::Place place = grid.place<T>(Isa::block(), Isa::thread());
    const auto own = [&](const float* all) { return load_floats<width>(all, place.channel, place.extent); };
    Floats<width> scale = own(inverse_deviation != nullptr ? inverse_deviation : variance);
    if (inverse_deviation == nullptr)
      transform(scale, [&](float spread) { return 1 / sqrtf(spread + epsilon); });
    const Floats<width> gain = own(gamma);
    const Floats<width> shift = own(beta);
    const Floats<width> middle = own(mean);
    FLOPWATCH_UNROLL
    for (int i = 0; i < width; ++i) scale[i] *= gain[i];
    map_rows<Isa, T>(grid, place, x, residual, y, [&](Floats<width> values, const Floats<width>& added) {
      FLOPWATCH_UNROLL
      for (int i = 0; i < width; ++i) values[i] = ((values[i] - middle[i]) * scale[i]) + shift[i] + added[i];
      activate(activation, values);
      return values;
    });
  }
};

template <class T>
struct NormalizeBackward {
  using Shared = NoShared;

  ChannelGrid grid{};
  const void* x = nullptr;
  const void* dy = nullptr;
  Gate gate{};
  const float* dgamma = nullptr;
  const float* dbeta = nullptr;
  void* dx = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    constexpr int width = per_chunk<T>;
    const ChannelGrid::Place place = grid.place<T>(Isa::block(), Isa::thread());
    const auto own = [&](const float* all) { return load_floats<width>(all, place.channel, place.extent); };
    const float share = 1 / static_cast<float>(grid.rows);
    const SlopedRange<width> range(gate, place);
    const Floats<width> middle = own(gate.mean);
    const Floats<width> inverse = own(gate.inverse_deviation);
    Floats<width> scale = own(gate.gamma);
    Floats<width> level = own(dbeta);
    Floats<width> tilt = own(dgamma);
    FLOPWATCH_UNROLL
    for (int i = 0; i < width; ++i) {
      scale[i] *= inverse[i];
      level[i] *= share;
      tilt[i] *= share * inverse[i];
    }
    map_rows<Isa, T>(grid, place, x, dy, dx, [&](const Floats<width>& values, Floats<width> slopes) {
      FLOPWATCH_UNROLL
      for (int i = 0; i < width; ++i)
        slopes[i] = (range.passed(i, values[i], slopes[i]) - level[i] - ((values[i] - middle[i]) * tilt[i])) *
                    scale[i];
      return slopes;
    });
  }
};

/// A block for each channel.
struct Fold {
  using Shared = NoShared;

  KernelType dtype = KernelType::f32;
  Index width = 0;
  float epsilon = 0;
  const void* w = nullptr;
  const float* bias = nullptr;
  const float* gamma = nullptr;
  const float* beta = nullptr;
  const float* mean = nullptr;
  const float* variance = nullptr;
  void* folded_w = nullptr;
  float* folded_bias = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int channel = Isa::block();
    const float scale = gamma[channel] / sqrtf(variance[channel] + epsilon);
    if (Isa::thread() == 0)
      folded_bias[channel] =
          (((bias != nullptr ? bias[channel] : 0) - mean[channel]) * scale) + beta[channel];
    for (Index i = 4 * Index{Isa::thread()}; i < width; i += 4 * Index{block_threads}) {
      const Extent extent = extent_of(width - i, 4, width % 4 == 0);
      Floats<4> values = load_four<Isa>(w, dtype, (channel * width) + i, extent);
      transform(values, [=](float weight) { return weight * scale; });
      store_four<Isa>(folded_w, dtype, (channel * width) + i, extent, values);
    }
  }
};

}  // namespace flopwatch::detail::gpu
