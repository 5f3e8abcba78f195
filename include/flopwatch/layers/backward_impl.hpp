#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwatch/layers/backward.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

FLOPWATCH_API void lower_backward(Tape& tape, const Value& output, const Value& gradient) {
  const std::size_t forward_calls = tape.program.calls.size();
  std::vector<Tape::Entry> entries = std::exchange(tape.entries, {});
  std::ranges::reverse(entries);
  tape.pass = "backward";
  Lowering lowering(tape);
  lowering.add_gradient(output, gradient);
  for (const Tape::Entry& entry : entries) {
    const auto found = tape.gradients.extract(entry.output.slot);
    if (found.empty()) continue;
    tape.layer = entry.layer;
    in_context([&] { return concat("layer ", in_quotes(entry.layer)); },
               [&] { entry.backward(lowering, found.mapped().reshaped(entry.output.shape)); });
  }
  for (std::size_t i = 0; i < forward_calls; ++i) {
    const Call& call = tape.program.calls[i];
    for (std::size_t j = 0; j < call.slots.size(); ++j) {
      if (!call.writes(j) || !tape.gradients.contains(call.slots[j])) continue;
      bad_input("layer ", in_quotes(call.layer), " has no backward pass for ", call.op.text(),
                "; call on_backward in its `lower`");
    }
  }
}

FLOPWATCH_API Value place(Tape& tape, Value value, Region region, Index offset) {
  if (const Slot& slot = tape.program.slots[value.slot]; !slot.is_temporary() || slot.constant) {
    value = Lowering(tape).emit(Activate{.count = value.count(), .dtype = value.dtype}, {value})[0].reshaped(
        value.shape);
  }
  Slot& slot = tape.program.slots[value.slot];
  slot = {.bytes = slot.bytes, .region = region, .offset = offset};
  return value;
}

}  // namespace flopwatch::detail
