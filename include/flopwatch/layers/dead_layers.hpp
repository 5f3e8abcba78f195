#pragma once

// Finds the layers that an output does not depend on. It follows the recorded ops, so it also finds those
// inside another layer, and those whose output a later layer takes and ignores.

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/layers/lowering.hpp"

namespace flopwatch::detail {

/// The full names of the layers that `output` or a gradient depends on. A layer is live as a whole, since it
/// may update its statistics, or compute something that only its backward pass reads.
FLOPWATCH_API std::set<std::string> live_layers(const Tape& tape, const Value& output);

}  // namespace flopwatch::detail

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/layers/dead_layers_impl.hpp"
#endif
