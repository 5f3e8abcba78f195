#pragma once

// A machine as named lines of text, for the formats that have no nesting.

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/text.hpp"

namespace flopwatch::detail {

/// "a=1 b=2"
inline std::string pairs_text(const std::map<std::string, std::string>& pairs) {
  std::string text;
  for (const auto& [key, value] : pairs) text += concat(text.empty() ? "" : " ", key, '=', value);
  return text;
}

/// What is unknown is empty.
inline std::vector<std::pair<std::string, std::string>> machine_fields(const Machine& machine) {
  return {{"cpu", machine.cpu},
          {"instruction_sets", machine.instruction_sets},
          {"cpus", concat(machine.cpus)},
          {"memory_bytes", machine.memory_bytes ? concat(*machine.memory_bytes) : ""},
          {"os", machine.os},
          {"compiler", machine.compiler},
          {"compiler_flags", machine.compiler_flags},
          {"build", machine.build},
          {"flopwatch", machine.flopwatch},
          {"libraries", pairs_text(machine.libraries)},
          {"environment", pairs_text(machine.environment)}};
}

}  // namespace flopwatch::detail
