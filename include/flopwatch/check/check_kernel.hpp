#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "flopwatch/check/options.hpp"
#include "flopwatch/check/trial.hpp"

namespace flopwatch::detail {

/// Whether the device's memory is the host's.
inline bool is_cpu(const DeviceInfo& device) { return !is_queued(device); }

/// The most that the oracle usually holds on the host, with the indices and the bounds of a part.
inline constexpr Index oracle_bytes = 12 * oracle_elements;

/// What a check of `op` takes of the device's memory, but for `oracle_bytes`.
inline Index check_bytes(const Op& op, const CheckOptions& options, const DeviceInfo& device) {
  Index bytes = 2 * GuardedBuffer::guard_bytes;  // Of the workspace.
  for (const Operand& operand : op.operands())
    bytes = sum({bytes, stored_bytes(operand), 2 * GuardedBuffer::guard_bytes});
  // No machine has 2^56 bytes, and beyond that the slice's own counts could overflow.
  if (!is_cpu(device) || bytes > Index{1} << 56) return bytes;
  return sum({bytes, oversize_oracle_bytes(Slice(op, options.budget, options.seed))});
}

/// What must be free for that check.
inline Index room_to_check(const Op& op, const CheckOptions& options, const DeviceInfo& device) {
  const Index oracle =
      std::min(std::min(elements_of(op), oracle_elements) * 5 * size_of(DType::f64), oracle_bytes);
  return sum({check_bytes(op, options, device), is_cpu(device) ? oracle : 0});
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

/// Runs `kernel` on each fill, and stops at the first that fails. The op must have an oracle.
inline Check check_kernel(OpBuffers& buffers, const Kernel& kernel, const CheckOptions& options,
                          const Storages& storages = {}) {
  const Op& op = buffers.op();
  const Slice slice(op, options.budget, options.seed);
  const Storages layouts = storages.empty() ? described_storages(op) : storages;
  buffers.resize_workspace(kernel.workspace_bytes);
  buffers.restore_guards();
  Check all{.passed = true};
  for (const Fill fill : {Fill::integers, Fill::sparse, Fill::dense}) {
    if (fill == Fill::sparse && !is_product(op)) continue;
    const Placement placement =
        options.in_place && fill == Fill::dense ? Placement::in_place : Placement::apart;
    Check check = Trial(buffers, slice, layouts, fill, placement, options.seed).run(kernel, options.repeats);
    if (!check.passed) return check;
    all.error = std::max(all.error, check.error);
    all.elements = check.elements;
  }
  return all;
}

}  // namespace flopwatch::detail
