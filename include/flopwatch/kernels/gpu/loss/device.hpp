#pragma once

// A loss kernel writes the gradient and some partial sums. Total adds those up, in a fixed order.

#include <cstdint>

#include "flopwatch/kernels/gpu/row_team.hpp"

namespace flopwatch::detail::gpu {

struct CrossEntropy {
  using Shared = WarpScratch;
  static constexpr int resident = 4;

  Rows rows{};
  const void* x = nullptr;
  const std::int32_t* labels = nullptr;
  const float* scale = nullptr;
  float* losses = nullptr;
  void* dx = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const RowTeam<Isa> team(rows, shared);
    if (team.is_idle()) return;
    const float largest = team.largest([&](Index c, Extent extent) { return team.load(x, c, extent); });
    const auto weights = [&](Index c, Extent extent) {
      Floats<4> values = team.load(x, c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) values[i] = i < extent.count ? expf(values[i] - largest) : 0.0F;
      return values;
    };
    const float total = team.sum(weights);
    const Index label = labels[team.row()];
    const float factor = *scale / static_cast<float>(rows.count);
    team.for_each([&](Index c, Extent extent) {
      Floats<4> values = weights(c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) values[i] = factor * ((values[i] / total) - (c + i == label ? 1.0F : 0.0F));
      team.store(dx, c, extent, values);
    });
    if (!team.leads()) return;
    losses[team.row()] = label >= 0 && label < rows.width
                             ? logf(total) - (team.load(x, label, {1})[0] - largest)
                             : quiet_nan();
  }
};

struct AbsoluteError {
  using Shared = WarpScratch;

  KernelType dtype = KernelType::f32;
  Index count = 0;
  Index blocks = 0;
  const void* x = nullptr;
  const void* labels = nullptr;
  const float* scale = nullptr;
  float* losses = nullptr;  ///< One for each block.
  void* dx = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    const float factor = *scale / static_cast<float>(count);
    float total = 0;
    for (Index at = 4 * ((Index{Isa::block()} * block_threads) + Isa::thread()); at < count;
         at += 4 * blocks * block_threads) {
      const Extent extent = extent_of(count - at, 4, true);
      Floats<4> values = load_four<Isa>(x, dtype, at, extent);
      const Floats<4> wanted = load_four<Isa>(labels, dtype, at, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        const float difference = values[i] - wanted[i];
        total += fabsf(difference);
        values[i] = difference == 0 ? 0.0F : copysignf(1, difference) * factor;
      }
      store_four<Isa>(dx, dtype, at, extent, values);
    }
    total = sum_all<Isa>(total, true, shared);
    if (Isa::thread() == 0) losses[Isa::block()] = total;
  }
};

/// For one block.
struct Total {
  using Shared = WarpScratch;

  const float* parts = nullptr;
  Index count = 0;
  float divisor = 1;
  float* result = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    float total = 0;
    for (Index i = Isa::thread(); i < count; i += block_threads) total += parts[i];
    total = sum_all<Isa>(total, true, shared);
    if (Isa::thread() == 0) *result = total / divisor;
  }
};

}  // namespace flopwatch::detail::gpu
