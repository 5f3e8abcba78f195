#pragma once

// What a network lowers to: a list of op calls on numbered slots. Each temporary slot is written once.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/device/kernel.hpp"

namespace flopwatch::detail {

/// Whose memory a slot lies in. `sequences` is a decoder's cache, ids and position.
enum class Region : std::uint8_t { parameters, statistics, gradients, optimizer, arena, caller, sequences };

/// The optimizer's region starts with these. Its tensors follow.
enum class Scalar : std::uint8_t {
  learning_rate,
  loss_scale,
  clean_steps,
  skipped_steps,
  random_counter,
  epoch_loss,
  gradient_scale,  ///< The loss scale that the last step had.
  end
};

constexpr Index offset_of(Scalar scalar) { return static_cast<Index>(scalar) * tensor_alignment; }

struct Slot {
  Index bytes = 0;
  Region region = Region::arena;
  Index offset = 0;
  bool constant = false;  ///< No step of this program changes it.
  bool kept = false;      ///< The caller writes it before a step, or reads it afterwards.

  [[nodiscard]] bool is_temporary() const { return region == Region::arena && !kept; }
};

struct Call {
  Op op;
  std::vector<std::size_t> slots{};  ///< One per operand.
  std::string layer{};
  std::string_view pass{};
  std::shared_ptr<const Kernel> kernel{};  ///< Once one is chosen.
  std::size_t workspace = 0;               ///< A slot, if the kernel needs one.

  [[nodiscard]] bool has_workspace() const { return kernel && kernel->workspace_bytes > 0; }
  [[nodiscard]] bool writes(std::size_t position) const {
    return op.operands()[position].access != Access::read;
  }
};

struct Program {
  std::vector<Slot> slots;
  std::vector<Call> calls;

  std::size_t add_slot(const Slot& slot) {
    slots.push_back(slot);
    return slots.size() - 1;
  }

  /// A call that gives constants runs only when the model's state has changed, and is no part of a step.
  [[nodiscard]] bool is_setup(const Call& call) const { return slots[call.slots.back()].constant; }
};

}  // namespace flopwatch::detail
