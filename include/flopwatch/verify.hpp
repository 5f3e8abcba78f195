#pragma once

// Checks a kernel of your own against float64: flopwatch::verify, and the shapes to try it on. It needs only
// the standard library.

#include "flopwatch/check/awkward.hpp"        // IWYU pragma: export
#include "flopwatch/check/function_op.hpp"    // IWYU pragma: export
#include "flopwatch/check/verify.hpp"         // IWYU pragma: export
#include "flopwatch/check/verify_values.hpp"  // IWYU pragma: export
#include "flopwatch/ops.hpp"
