#pragma once

// How much memory a program needs, known before anything is allocated.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/layers/between_ranks.hpp"
#include "flopwatch/models/arena.hpp"
#include "flopwatch/ops/pool.hpp"
#include "flopwatch/tune/choose_kernel.hpp"

namespace flopwatch::detail {

inline Index region_bytes(const Program& program, Region region) {
  Index end = 0;
  for (const Slot& slot : program.slots) {
    if (slot.region == region)
      end = std::max(end, sum({slot.offset, round_up(slot.bytes, tensor_alignment)}));
  }
  return region == Region::optimizer && end > 0 ? std::max(end, offset_of(Scalar::end)) : end;
}

/// The memory of a run. `describe`, `estimate` and the admission of a run all go by this.
struct Footprint {
  Index weights = 0;
  Index training = 0;  ///< Gradients and the optimizer's state.
  Index kv_cache = 0;
  Index activations = 0;  ///< The arena.
  Index table = 0;
  Index preparing = 0;  ///< The most that is held at once before the first step, to choose, check and load.
  Index allowance = 0;  ///< For the workspace that the chosen kernels may add to the arena.
  Index reserve = 0;    ///< For generated code, the host's own heap and, on a CPU, the oracle.

  /// What the timed steps hold.
  [[nodiscard]] Index planned() const { return sum({weights, training, kv_cache, activations, table}); }
  /// What the run's `peak_memory_bytes` is expected to be.
  [[nodiscard]] Index peak() const { return std::max(planned(), preparing); }
  /// What must be free for the run to start.
  [[nodiscard]] Index total() const {
    return sum({std::max(sum({planned(), allowance}), preparing), reserve});
  }

  /// Adds the steps of another plan of the same model, which is made while these are held.
  void add(const Footprint& more) {
    preparing = std::max(preparing, sum({planned(), more.preparing}));
    weights = more.weights;
    training = std::max(training, more.training);
    activations = sum({activations, more.activations});
    allowance = sum({allowance, more.allowance});
    reserve = more.reserve;
  }
};

inline Index reserve_bytes(const DeviceInfo& device) {
  return (Index{64} << 20) + (is_queued(device) ? 0 : oracle_bytes);
}

/// A CPU or a GPU of which nothing else is known.
inline DeviceInfo any_device(bool cpu) {
  DeviceInfo info{.clock = cpu ? "wall" : "device"};
  if (cpu) info.emulated = {DType::f16, DType::bf16};
  return info;
}

/// The f32 copies that a product or a pool works on where its type is emulated.
inline Index widened_bytes(const Op& op, const std::vector<DType>& emulated) {
  Index bytes = 0;
  for (const Operand& operand : op.operands()) {
    if (std::ranges::count(emulated, operand.dtype) > 0)
      bytes = sum({bytes, stored_bytes(operand), stored_bytes(operand)});
  }
  return is_product(op) || op.as<Pool>() != nullptr ? bytes : 0;
}

/// The most that the search for one of the program's kernels holds: the op's operands and, on a CPU, one
/// candidate's copies of them.
inline Index search_bytes(const Program& program, const DeviceInfo& device) {
  Index most = 0;
  std::set<std::string> seen;
  for (const Call& call : program.calls) {
    const Op& op = call.op;
    if (is_transfer(call) || !seen.insert(op.text()).second) continue;
    const Index packed = is_product(op) && op.operands()[1].weights
                             ? std::max(transformed_filter_bytes(op),
                                        product({stored_elements(op.operands()[1]), size_of(DType::f32)}))
                             : 0;
    const Index copies = is_queued(device) ? 0 : sum({packed, widened_bytes(op, device.emulated)});
    most = std::max(most, sum({check_bytes(op, Search{}.check, device), copies}));
  }
  return most;
}

/// The arena with what a CPU's kernels are likely to add to it: a packed copy of constant weights, and
/// workspace for packing other weights and for widening. The kernels themselves are chosen by timing. The
/// setup calls must come first.
inline Index cpu_arena_bytes(Program program, const std::vector<DType>& emulated) {
  Index packed = 0;
  for (Call& call : program.calls) {
    const Index transformed = transformed_filter_bytes(call.op);
    // Winograd's kernels copy no images.
    Index workspace = transformed > 0 ? 0 : widened_bytes(call.op, emulated);
    if (is_product(call.op)) {
      const Operand& weights = call.op.operands()[1];
      if (!weights.constant) {
        workspace = sum({workspace, transformed});
      } else if (transformed > 0) {
        packed = sum(
            {packed, transformed -
                         (program.slots[call.slots[1]].region == Region::arena ? stored_bytes(weights) : 0)});
      } else if (program.slots[call.slots[1]].region != Region::arena) {
        packed = sum({packed, stored_bytes(weights)});
      }
    }
    if (workspace == 0) continue;
    call.kernel = std::make_shared<const Kernel>(Kernel{.workspace_bytes = workspace});
    call.workspace = program.add_slot({.bytes = workspace});
  }
  return sum({plan_arena(program), packed});
}

/// The copies of a model's weights that a GPU's kernels may make: one of each that is constant, and workspace
/// for the largest.
inline Index gpu_copies_bytes(const Program& program) {
  Index constant = 0;
  Index largest = 0;
  for (const Call& call : program.calls) {
    if (!is_product(call.op) || program.slots[call.slots[1]].region != Region::parameters) continue;
    const Index bytes = program.slots[call.slots[1]].bytes;
    largest = std::max(largest, bytes);
    if (call.op.operands()[1].constant) constant = sum({constant, bytes});
  }
  return sum({constant, largest});
}

/// For a program whose kernels are not chosen yet, and are chosen beside `held_bytes` of the model's state.
inline Footprint estimate_footprint(Program program, const DeviceInfo& device, Index held_bytes = 0) {
  Footprint footprint{
      .weights = sum({region_bytes(program, Region::parameters), region_bytes(program, Region::statistics)}),
      .training = sum({region_bytes(program, Region::gradients), region_bytes(program, Region::optimizer)}),
      .preparing = sum({held_bytes, search_bytes(program, device)}),
      .allowance = is_queued(device) ? gpu_copies_bytes(program) : 0,
      .reserve = reserve_bytes(device)};
  hoist_setup(program);
  footprint.activations = is_queued(device) ? plan_arena(program) : cpu_arena_bytes(program, device.emulated);
  footprint.allowance = sum({footprint.allowance, footprint.activations / 25});
  return footprint;
}

/// What kernels may take for workspace, beyond what the footprint plans. `held_bytes` of it are allocated.
inline Index spare_bytes(const AnyBackend& device, const Footprint& footprint, Index held_bytes = 0) {
  const std::optional<Index> free = device.free_bytes();
  return free ? std::max<Index>(*free + held_bytes - footprint.planned() - footprint.reserve, 0)
              : largest_index;
}

/// The largest batch below `too_large` that needs at most `room`, or 0.
inline Index largest_batch(Index too_large, Index room, const std::function<Index(Index)>& bytes_at) {
  Index fits = 0;
  for (Index low = 0; too_large - low > 1;) {
    const Index middle = low + ((too_large - low) / 2);
    try {
      if (bytes_at(middle) <= room) {
        fits = low = middle;
      } else {
        too_large = middle;
      }
    } catch (const Error&) {  // Too small for the network, as a batch of 1 can be for batch norm.
      low = middle;
    }
  }
  return fits;
}

/// "needs 3.0 GB (weights 1.0 GB, activations 1.9 GB, other 100 MB)"
inline std::string need_text(const Footprint& need) {
  std::vector<std::string> parts;
  for (const auto& [name, bytes] : {std::pair("weights", need.weights),
                                    {"gradients and optimizer", need.training},
                                    {"KV cache", need.kv_cache},
                                    {"activations", need.activations},
                                    {"table", need.table},
                                    {"other", need.total() - need.planned()}}) {
    if (bytes > 0) parts.push_back(concat(name, ' ', format_bytes(bytes)));
  }
  return concat("needs ", format_bytes(need.total()), " (", join(parts, ", "), ')');
}

using FootprintAt = std::function<Footprint(Index batch)>;

/// Names the largest batch below `too_large` that fits in `room`, or else gives `way_out`.
inline std::string batch_advice(Index too_large, Index room, const FootprintAt& footprint_at,
                                std::string_view way_out = {}) {
  // What is free moves a little from run to run, and the batch named here should fit next time too.
  const Index fits =
      largest_batch(too_large, room - (room / 100), [&](Index batch) { return footprint_at(batch).total(); });
  return fits > 0 ? concat("Batch ", fits, " fits.")
                  : concat("No batch fits", way_out.empty() ? "" : "; ", way_out, '.');
}

/// Throws cannot_run, with the largest batch that fits, unless this one does. `held` of the need is
/// allocated.
inline void require_fit(const std::string& what, Index batch, std::optional<Index> free, Index held,
                        const FootprintAt& footprint_at, std::string_view way_out = {}) {
  const Footprint need = footprint_at(batch);
  if (!free || need.total() - held <= *free) return;
  cannot_run(what, ' ', need_text(need), "; ", format_bytes(*free + held), " are free. ",
             batch_advice(batch, *free + held, footprint_at, way_out));
}

}  // namespace flopwatch::detail
