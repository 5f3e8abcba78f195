#pragma once

// Each optimizer is one launch over all of a model's parameters, and the loss scale is two.

#include <cstdint>

#include "flopwatch/kernels/gpu/row_team.hpp"

namespace flopwatch::detail::gpu {

/// Elements that a fixed number of blocks stride over.
struct Strided {
  KernelType dtype = KernelType::f32;
  Index count = 0;
  Index blocks = 0;

  template <class Isa, class Visitor>
  FLOPWATCH_DEVICE void for_each(Visitor visit) const {
    for (Index at = 4 * ((Index{Isa::block()} * block_threads) + Isa::thread()); at < count;
         at += 4 * blocks * block_threads)
      visit(at, extent_of(count - at, 4, true));
  }
};

struct Descent {
  Strided all{};
  float weight_decay = 0;
  float decoupled_decay = 0;
  const float* unscale = nullptr;
  const void* gradient = nullptr;
  const float* learning_rate = nullptr;
  void* parameters = nullptr;

  [[nodiscard]] FLOPWATCH_DEVICE bool is_skipped() const { return unscale != nullptr && *unscale == 0; }

  /// `step(gradients, at, extent)` turns four gradients into the steps that the learning rate multiplies.
  template <class Isa, class Step>
  FLOPWATCH_DEVICE void update(Step step) const {
    const float rate = *learning_rate;
    const float gain = unscale != nullptr ? *unscale : 1.0F;
    const KernelType dtype = all.dtype;
    all.for_each<Isa>([&](Index at, Extent extent) {
      Floats<4> slopes = load_four<Isa>(gradient, dtype, at, extent);
      Floats<4> weights = load_four<Isa>(parameters, dtype, at, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) slopes[i] = (gain * slopes[i]) + (weight_decay * weights[i]);
      step(slopes, at, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) weights[i] -= rate * (slopes[i] + (decoupled_decay * weights[i]));
      store_four<Isa>(parameters, dtype, at, extent, weights);
    });
  }
};

struct SgdStep {
  using Shared = NoShared;

  Descent descent{};
  float momentum = 0;
  void* velocity = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    if (descent.is_skipped()) return;
    descent.update<Isa>([&](Floats<4>& slopes, Index at, Extent extent) {
      if (velocity == nullptr) return;
      const Floats<4> before = load_four<Isa>(velocity, descent.all.dtype, at, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) slopes[i] += momentum * before[i];
      store_four<Isa>(velocity, descent.all.dtype, at, extent, slopes);
    });
  }
};

/// A moving average's decay, in the three forms that would each lose digits if taken from another in float.
struct Decay {
  float beta = 0;
  float complement = 1;
  float logarithm = 0;
};

struct AdamStep {
  using Shared = std::int64_t;

  Descent descent{};
  Decay first{};
  Decay second{};
  float epsilon = 0;
  void* first_moment = nullptr;
  void* second_moment = nullptr;
  std::int64_t* steps = nullptr;
  unsigned* tickets = nullptr;  ///< 0 before and after each launch.

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& step) const {
    if (descent.is_skipped()) return;
    // Every block needs the old count, so the last one to have read it writes the new one.
    if (Isa::thread() == 0) {
      step = *steps + 1;
      if (Isa::is_last_to_arrive(tickets, static_cast<unsigned>(descent.all.blocks))) *steps = step;
    }
    Isa::sync();
    const float first_gain = -1 / expm1f(static_cast<float>(step) * first.logarithm);
    const float second_gain = -1 / expm1f(static_cast<float>(step) * second.logarithm);
    descent.update<Isa>([&](Floats<4>& slopes, Index at, Extent extent) {
      Floats<4> mean = load_four<Isa>(first_moment, descent.all.dtype, at, extent);
      Floats<4> square = load_four<Isa>(second_moment, descent.all.dtype, at, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        mean[i] = (first.beta * mean[i]) + (first.complement * slopes[i]);
        square[i] = (second.beta * square[i]) + (second.complement * slopes[i] * slopes[i]);
        slopes[i] = mean[i] * first_gain / (sqrtf(square[i] * second_gain) + epsilon);
      }
      store_four<Isa>(first_moment, descent.all.dtype, at, extent, mean);
      store_four<Isa>(second_moment, descent.all.dtype, at, extent, square);
    });
  }
};

struct AddWeighted {
  using Shared = NoShared;

  Strided all{};
  float weight = 1;
  const void* x = nullptr;
  void* total = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    all.for_each<Isa>([&](Index at, Extent extent) {
      const Floats<4> values = load_four<Isa>(x, all.dtype, at, extent);
      Floats<4> sums = load_four<Isa>(total, all.dtype, at, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] += weight * values[i];
      store_four<Isa>(total, all.dtype, at, extent, sums);
    });
  }
};

/// Each block writes how many of its threads have met NaN or infinity.
struct FindOverflow {
  using Shared = WarpScratch;

  Strided all{};
  const void* gradient = nullptr;
  float* found = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    std::uint32_t carries = 0;  // Adding 1 to an exponent of all ones carries into the sign bit.
    all.for_each<Isa>([&](Index at, Extent extent) {
      const Floats<4> values = load_four<Isa>(gradient, all.dtype, at, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i)
        carries |= (same_bits<std::uint32_t>(values[i]) & 0x7f800000U) + 0x00800000U;
    });
    const float total = sum_all<Isa>(static_cast<float>(carries >> 31U), true, shared);
    if (Isa::thread() == 0) found[Isa::block()] = total;
  }
};

/// For one block.
struct Rescale {
  using Shared = WarpScratch;

  const float* found = nullptr;
  Index parts = 0;
  Index interval = 0;
  float least = 0;
  float most = 0;
  float* scale = nullptr;
  std::int64_t* clean = nullptr;
  std::int64_t* skipped = nullptr;
  float* unscale = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    float total = 0;
    for (Index i = Isa::thread(); i < parts; i += block_threads) total += found[i];
    const bool finite = sum_all<Isa>(total, true, shared) == 0;
    if (Isa::thread() != 0) return;
    *unscale = finite ? 1 / *scale : 0.0F;
    *skipped += finite ? 0 : 1;
    if (interval == 0) return;
    *clean = finite && *clean + 1 < interval ? *clean + 1 : 0;
    if (*clean == 0) *scale = lesser(greater(*scale * (finite ? 2 : 0.5F), least), most);
  }
};

}  // namespace flopwatch::detail::gpu
