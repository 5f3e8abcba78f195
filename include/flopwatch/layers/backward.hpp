#pragma once

// Plays a tape backwards.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/layers/lowering.hpp"
#include "flopwatch/ops/activate.hpp"

namespace flopwatch::detail {

/// Emits the gradients of all that `output` depends on. They are left in `tape.gradients`.
FLOPWATCH_API void lower_backward(Tape& tape, const Value& output, const Value& gradient);

/// Gives `value` a place outside the arena: by moving its slot if it is a temporary, and else by a copy.
FLOPWATCH_API Value place(Tape& tape, Value value, Region region, Index offset = 0);

}  // namespace flopwatch::detail

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/layers/backward_impl.hpp"
#endif
