#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwatch/check/options.hpp"
#include "flopwatch/check/trial.hpp"

namespace flopwatch::detail {

/// The most that the oracle usually holds on the host, with the indices and the bounds of a part.
inline constexpr Index oracle_bytes = 12 * oracle_elements;

/// What a check of `op` takes of the device's memory, but for `oracle_bytes`.
inline Index check_bytes(const Op& op, const CheckOptions& options, const DeviceInfo& device) {
  Index bytes = GuardedBuffer::extra_bytes(Access::write);  // Of the workspace.
  for (const Operand& operand : op.operands())
    bytes = sum({bytes, stored_bytes(operand), GuardedBuffer::extra_bytes(operand.access)});
  // No machine has 2^56 bytes, and beyond that the slice's own counts could overflow.
  if (is_queued(device) || bytes > Index{1} << 56) return bytes;
  return sum({bytes, oversize_oracle_bytes(Slice(op, options.budget, options.seed))});
}

/// What must be free for that check.
inline Index room_to_check(const Op& op, const CheckOptions& options, const DeviceInfo& device) {
  const Index oracle =
      std::min(std::min(elements_of(op), oracle_elements) * 5 * size_of(DType::f64), oracle_bytes);
  return sum({check_bytes(op, options, device), is_queued(device) ? 0 : oracle});
}

inline void require_room_to_check(const AnyBackend& device, const Op& op, const CheckOptions& options) {
  const Index need = room_to_check(op, options, device.info());
  const std::optional<Index> free = device.free_bytes();
  if (!free || need <= *free) return;
  cannot_run(op.text(), " needs ", format_bytes(need), "; ", format_bytes(*free),
             " are free. Use smaller sizes.");
}

/// Throws for bad options, or if the op does not fit.
inline void admit_check(const AnyBackend& device, const Op& op, const CheckOptions& options) {
  require_positive("the check's budget", options.budget);
  require_positive("the check's repeats", options.repeats);
  require_room_to_check(device, op, options);
}

/// The budget of the slice where the rest of the output is checked as well.
inline constexpr Index covered_budget = Index{1} << 24;

/// That for a hard case, whose reference may have to be worked out many times.
inline constexpr Index hard_budget = Index{1} << 20;

/// Whether infinity and NaN keep their meaning in this file's references.
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
inline constexpr bool has_non_finite_math = false;
#else
inline constexpr bool has_non_finite_math = true;
#endif

/// `slice` is any of the op's that is within `covered_budget`.
inline std::vector<TrialPlan> plan_trials(const Op& op, const Slice& slice, const Kernel& kernel,
                                          const CheckOptions& options) {
  std::vector<TrialPlan> plans;
  const auto add = [&](Fill fill, bool all, int repeats, const HardCase& hard = {}) {
    const Placement placement =
        options.in_place && fill == Fill::dense ? Placement::in_place : Placement::apart;
    plans.push_back(
        {{fill, options.seed, hard}, placement, repeats, all && options.thorough, options.thorough});
  };
  add(Fill::integers, is_product(op), options.repeats);
  if (is_product(op)) add(Fill::sparse, false, options.repeats);
  add(Fill::dense, true, options.repeats);
  if (!options.thorough) return plans;
  const Numerics numerics = numerics_of(kernel, op);
  // A projection cannot pass through an activation, and adds up the errors of an output that is narrow or
  // approximate.
  const bool blurred =
      kernel.tolerance ||
      storage_error(numerics.rounds_to.value_or(op.operands().back().dtype), numerics.accumulator, 1) > 0;
  if (is_product(op) && !slice.is_whole() && !slice.is_light() && (blurred || !can_project(op)))
    add(Fill::repeated, true, 1);
  // Sums in 16 bits are not stable on any of the hard cases.
  if (size_of(numerics.accumulator) < size_of(DType::f32)) return plans;
  for (const HardCase& hard : hard_cases_of(op)) {
    if (is_finite_case(hard) || (has_non_finite_math && !kernel.finite_only))
      add(Fill::hard, false, std::max(options.repeats - 1, 1), hard);
  }
  return plans;
}

/// Which of the fills a check runs.
enum class Fills : std::uint8_t {
  all,
  special,  ///< The sparse, repeated and hard ones, which find what the timed data cannot.
};

/// Runs `kernel` on each fill, and stops at the first that fails. The op must have an oracle.
inline Check check_kernel(OpBuffers& buffers, const Kernel& kernel, const CheckOptions& options,
                          const Storages& storages = {}, Fills fills = Fills::all) {
  const Op& op = buffers.op();
  const Slice small(op, std::min(options.budget, covered_budget), options.seed);
  const bool covered = options.thorough && (is_product(op) || small.is_light());
  const Slice slice = covered ? small : Slice(op, options.budget, options.seed);
  const Slice least(op, std::min(options.budget, hard_budget), options.seed);
  const Storages layouts = storages.empty() ? described_storages(op) : storages;
  buffers.resize_workspace(kernel.workspace_bytes);
  buffers.restore_guards();
  Check all{.passed = true, .tolerance = kernel.tolerance};
  for (TrialPlan& plan : plan_trials(op, small, kernel, options)) {
    const Fill fill = plan.data.fill;
    if (fills == Fills::special && (fill == Fill::integers || fill == Fill::dense)) continue;
    Trial trial(buffers, fill == Fill::hard ? least : slice, layouts, plan);
    Check check = trial.run(kernel);
    // An element that is always 0 would pass wherever the answer is 0.
    if (check.passed && plan.all && fill != Fill::integers && trial.has_many_zeros() &&
        can_cover(op, slice, fill)) {
      plan.data.mirrored = true;
      plan.repeats = 1;
      const Check mirrored = Trial(buffers, slice, layouts, plan).run(kernel);
      if (!mirrored.passed) check = mirrored;
    }
    check.tolerance = kernel.tolerance;
    if (!check.passed) return check;
    // On hard data a bound is widened only until it holds, so its share says nothing.
    if (fill != Fill::hard) all.error = std::max(all.error, check.error);
    all.elements = std::max(all.elements, check.elements);
  }
  return all;
}

}  // namespace flopwatch::detail
