#pragma once

// The least time that a program's kernels can take, one after another, under a device's roofs.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "flopwatch/core/roofline.hpp"
#include "flopwatch/models/llama/counts.hpp"
#include "flopwatch/ops/conv/winograd.hpp"

namespace flopwatch::detail {

/// What one kernel cannot do without. Its bytes count each operand once.
struct KernelNeeds {
  double flops = 0;           ///< Without taps on padding.
  double winograd_flops = 0;  ///< Fewer, where that algorithm suits the op.
  bool int8 = false;
  double lasting_bytes = 0;  ///< Weights and KV cache that no earlier kernel of the step has read.
  double read_bytes = 0;     ///< All other reads.
  double written_bytes = 0;
};

/// Steps that are alike. Where attention's work grows from step to step, it is that of the mean step.
struct StepNeeds {
  std::vector<KernelNeeds> kernels{};
  double steps = 1;
};

inline KernelNeeds arithmetic_of(const Op& op, double share) {
  KernelNeeds needs;
  needs.flops = needs.winograd_flops = share * needed_flops(op).value_or(0);
  if (const auto* const conv = op.as<Conv>(); conv != nullptr && suits_winograd(*conv)) {
    const double each_tile = 2 * 36 * static_cast<double>(conv->in_channels * conv->out_channels);
    needs.winograd_flops = std::min(needs.flops, each_tile * static_cast<double>(winograd_tiles(*conv)));
  }
  needs.int8 = op.as<Int4Matmul>() != nullptr && op.as<Int4Matmul>()->int8;
  return needs;
}

/// `position` is that of a decoder in the first of the steps.
inline StepNeeds needs_of(const Program& program, Index steps, Index position = 0) {
  StepNeeds step{.steps = static_cast<double>(steps)};
  std::set<std::pair<Region, Index>> read;
  // Outside the arena, several slots can name one place.
  const auto is_first_read = [&](std::size_t number) {
    const Slot& slot = program.slots[number];
    if (slot.region != Region::arena) return read.emplace(slot.region, slot.offset).second;
    return slot.constant && read.emplace(slot.region, static_cast<Index>(number)).second;
  };
  for (const Call& call : program.calls) {
    if (program.is_setup(call)) continue;
    const Filling filling = filling_of(call.op, position, step.steps);
    KernelNeeds& needs = step.kernels.emplace_back(arithmetic_of(call.op, filling.flops));
    for (std::size_t i = 0; i < call.slots.size(); ++i) {
      const Operand& operand = call.op.operands()[i];
      const auto bytes = static_cast<double>(touched_bytes(operand));
      if (operand.access != Access::read) needs.written_bytes += bytes;
      if (operand.access == Access::write) continue;
      if (operand.weights && is_first_read(call.slots[i])) {
        needs.lasting_bytes += bytes * filling.cache;
      } else {
        needs.read_bytes += bytes;
      }
    }
  }
  return step;
}

struct DeviceLimits {
  double flops_per_second = 0;
  std::optional<double> int8_ops_per_second{};  ///< Unset: 8-bit products take only the time of their bytes.
  double bytes_per_second = 0;
  double cache_bytes = 0;
  bool winograd = false;
  std::optional<double> read_bytes_per_second{};  ///< Unset: reads can use all of `bytes_per_second`.

  /// The least time that main memory takes for these bytes.
  [[nodiscard]] double transfer_seconds(double read, double written) const {
    return std::max((read + written) / bytes_per_second,
                    read / read_bytes_per_second.value_or(bytes_per_second));
  }
};

/// In seconds, by the roof that binds each kernel.
struct LeastTime {
  double compute = 0;
  double memory = 0;
  double bytes = 0;             ///< That pass the caches, whichever roof binds.
  double transfer_seconds = 0;  ///< Of those bytes.

  [[nodiscard]] double total() const { return compute + memory; }
  [[nodiscard]] LeastTime operator+(const LeastTime& other) const {
    return {compute + other.compute, memory + other.memory, bytes + other.bytes,
            transfer_seconds + other.transfer_seconds};
  }
};

/// The caches are taken to be perfect and to cost no time. They hold a kernel's inputs when it starts, and
/// its outputs when it ends, as far as their size goes. Of what lasts from step to step, they spare that size
/// once in a step.
inline LeastTime least_time(const StepNeeds& step, const DeviceLimits& limits) {
  LeastTime time;
  double lasting = 0;  // The part of time.memory that would go if all that lasts were in a cache.
  double hidden = 0;   // The part that would then be time for arithmetic.
  const auto beyond_cache = [&](double bytes) { return std::max(bytes - limits.cache_bytes, 0.0); };
  for (const KernelNeeds& kernel : step.kernels) {
    double compute = (limits.winograd ? kernel.winograd_flops : kernel.flops) / limits.flops_per_second;
    if (kernel.int8) compute = limits.int8_ops_per_second ? kernel.flops / *limits.int8_ops_per_second : 0;
    const double read = beyond_cache(kernel.read_bytes);
    const double written = beyond_cache(kernel.written_bytes);
    const double passing = limits.transfer_seconds(read, written);
    const double memory = limits.transfer_seconds(read + kernel.lasting_bytes, written);
    time.bytes += read + kernel.lasting_bytes + written;
    time.transfer_seconds += memory;
    if (compute >= memory) {
      time.compute += compute;
    } else {
      time.memory += memory;
      lasting += memory - std::max(compute, passing);
      if (compute >= passing) hidden += compute;
    }
  }
  const double spared = std::min(lasting, limits.transfer_seconds(limits.cache_bytes, 0));
  const double shown = spared > 0 ? hidden * (spared / lasting) : 0;
  return {step.steps * (time.compute + shown), step.steps * (time.memory - spared - shown),
          step.steps * time.bytes, step.steps * time.transfer_seconds};
}

inline LeastTime least_time(const std::vector<StepNeeds>& steps, const DeviceLimits& limits) {
  LeastTime time;
  for (const StepNeeds& step : steps) time = time + least_time(step, limits);
  return time;
}

/// The roofs over work that takes this least time.
inline Roofline roofline_at(const LeastTime& time, const DeviceLimits& limits) {
  const bool mixes = limits.read_bytes_per_second && time.transfer_seconds > 0;
  return {.flops_per_second = limits.flops_per_second,
          .bytes_per_second = mixes ? time.bytes / time.transfer_seconds : limits.bytes_per_second,
          .fraction = 1,
          .bound = time.memory > time.compute ? Bound::memory : Bound::compute};
}

}  // namespace flopwatch::detail
