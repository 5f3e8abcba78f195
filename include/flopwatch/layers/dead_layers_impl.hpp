#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "flopwatch/layers/dead_layers.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

FLOPWATCH_API std::set<std::string> live_layers(const Tape& tape, const Value& output) {
  std::map<std::size_t, std::vector<std::string>> sources;  // The layers that declare or write each slot.
  std::map<std::string, std::vector<std::size_t>> operands;
  std::vector<std::size_t> needed{output.slot};
  for (const DeclaredParameter& declared : tape.parameters) sources[declared.value.slot] = {declared.layer};
  for (const auto& gradient : tape.gradients) needed.push_back(gradient.first);
  for (const Call& call : tape.program.calls) {
    const bool forward = call.pass == "forward";
    std::vector<std::size_t>& slots = forward ? operands[call.layer] : needed;
    slots.insert(slots.end(), call.slots.begin(), call.slots.end());
    for (std::size_t i = 0; forward && i < call.slots.size(); ++i) {
      // All layers that draw random keys advance one counter, and need no other to do so.
      const bool is_counter = tape.program.slots[call.slots[i]].region == Region::optimizer;
      if (call.writes(i) && !is_counter) sources[call.slots[i]].push_back(call.layer);
    }
  }
  std::set<std::string> live;
  while (!needed.empty()) {
    const std::size_t slot = needed.back();
    needed.pop_back();
    for (const std::string& layer : sources[slot]) {
      if (live.insert(layer).second)
        needed.insert(needed.end(), operands[layer].begin(), operands[layer].end());
    }
  }
  return live;
}

}  // namespace flopwatch::detail
