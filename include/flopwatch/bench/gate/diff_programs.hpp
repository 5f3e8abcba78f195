#pragma once

// Runs two benchmark programs through the gate.

#include <string>

#include "flopwatch/bench/gate/gate.hpp"
#include "flopwatch/core/linkage.hpp"

namespace flopwatch {

/// Compares two programs that take the flags of `run_main`, as `flopwatch` itself does. If no benchmark has
/// changed, the chance that any is called slower is at most 5%, however many there are.
[[nodiscard]] FLOPWATCH_API Diff diff_programs(const std::string& old_program, const std::string& new_program,
                                               const GateOptions& options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/gate/diff_programs_impl.hpp"
#endif
