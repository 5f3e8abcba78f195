#pragma once

// Results as strict JSON, in SI units. What is unknown is null.

#include <span>
#include <string>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

/// A whole result file. Bytes in a name that are not UTF-8 become U+FFFD.
FLOPWATCH_API std::string results_json(const Machine& machine, std::span<const Result> results);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/result_json_impl.hpp"
#endif
