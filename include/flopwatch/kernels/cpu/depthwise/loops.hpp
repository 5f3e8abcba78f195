#pragma once

// The inner loops of a depthwise convolution. Eight channels at a time keep their weights, or their sums, in
// registers over some pixels. The processor cannot foresee that order, so the next row is fetched meanwhile.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "flopwatch/kernels/cpu/depthwise/walk.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

namespace flopwatch::detail::cpu::depthwise {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Fetches a stretch of memory in step with the work on a row. It may run past its array.
class Fetcher {
 public:
  Fetcher(const float* array, Span floats, Index row_floats)
      : next_(reinterpret_cast<std::uintptr_t>(array) + (to_size(floats.begin) * sizeof(float))),
        due_(next_),
        end_(next_ + (to_size(floats.size()) * sizeof(float))),
        step_(to_size(divide_up(floats.size() * lanes * size_of(DType::f32), row_floats))) {}

  /// For one vector of each of so many pixels.
  void advance(Index pixels) {
    due_ = std::min(due_ + (to_size(pixels) * step_), end_);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    for (; next_ < due_; next_ += 64) __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
  }

 private:
  std::uintptr_t next_;
  std::uintptr_t due_;
  std::uintptr_t end_;
  std::uintptr_t step_;
};

/// Of the input and the output.
using Fetchers = std::array<Fetcher, 2>;

/// Calls `body(zero, channel, pixels)` on all of a run. `zero` is a Lanes, or a float for the last channels.
template <class Body>
void for_each_piece(const Run& run, Fetchers& fetchers, const Body& body) {
  const Index pieces = divide_up(run.pixels, 14);  // Their lines stay in the first-level cache.
  for (Index piece = 0; piece < pieces; ++piece) {
    const Span pixels = share(run.pixels, pieces, piece);
    Index c = 0;
    for (; c + lanes <= run.channels; c += lanes) {
      for (Fetcher& fetcher : fetchers) fetcher.advance(pixels.size());
      body(Lanes{}, c, pixels);
    }
    for (; c < run.channels; ++c) body(0.0F, c, pixels);
  }
}

/// Of a channel's first tap, among the weights of a group of taps.
constexpr Index weight_offset(Index channel) {
  return (channel / lanes * lanes * most_taps) + (channel % lanes);
}

template <class V>
void load(V& value, const float* from) {
  __builtin_memcpy(&value, from, sizeof(V));
}

#define FLOPWATCH_EACH_TAP FLOPWATCH_UNROLL_BY(9) for (std::size_t tap = 0; tap < Taps; ++tap)

// NOLINTBEGIN(*-member-init,*-init-variables): each value is loaded before it is read
/// y = start + bias + the taps. Either of the two may be null.
template <std::size_t Taps>
void multiply(const Run& given, const float* weights, const float* start, const float* bias, float* y,
              Fetchers& fetchers) {
  const Run run = given;  // No store can change a copy.
  for_each_piece(run, fetchers, [&]<class V>(const V& zero, Index c, Span pixels) {
    std::array<V, Taps> w;
    FLOPWATCH_EACH_TAP load(w[tap], weights + weight_offset(c) + (tap * lanes));
    V shift = zero;
    if (bias != nullptr) load(shift, bias + c);
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const Index at = (pixel * run.output_step) + c;
      std::array<V, 2> sums{shift, zero};  // Two, so that one need not wait for the other.
      if (start != nullptr) load(sums[1], start + at);
      FLOPWATCH_EACH_TAP {
        V x;
        load(x, run.inputs[tap] + (pixel * run.input_step) + c);
        sums[tap % 2] += x * w[tap];
      }
      const V sum = sums[0] + sums[1];
      __builtin_memcpy(y + at, &sum, sizeof(V));
    }
  });
}

/// Adds each tap's products with dy to the sums, which are laid out as the weights are.
inline void correlate(const Run& given, const float* dy, float* totals, Fetchers& fetchers) {
  constexpr std::size_t Taps = most_taps;  // NOLINT(readability-identifier-naming): as above
  const Run run = given;
  for_each_piece(run, fetchers, [&]<class V>(const V& /*zero*/, Index c, Span pixels) {
    float* const own = totals + weight_offset(c);
    std::array<V, Taps> sums;
    FLOPWATCH_EACH_TAP load(sums[tap], own + (tap * lanes));
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      V gradient;
      load(gradient, dy + (pixel * run.output_step) + c);
      FLOPWATCH_EACH_TAP {
        V x;
        load(x, run.inputs[tap] + (pixel * run.input_step) + c);
        sums[tap] += x * gradient;
      }
    }
    FLOPWATCH_EACH_TAP __builtin_memcpy(own + (tap * lanes), &sums[tap], sizeof(V));
  });
}
// NOLINTEND(*-member-init,*-init-variables)

#undef FLOPWATCH_EACH_TAP

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu::depthwise
