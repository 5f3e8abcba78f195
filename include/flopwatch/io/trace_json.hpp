#pragma once

// A step's profile as a timeline, in Chrome's trace format, which Perfetto opens.

#include <span>
#include <string>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API bool has_timeline(const Result& result);

}  // namespace detail

/// One track for each result that has a timed profile, with its kernels end to end at their median times.
/// Throws Error if none has.
[[nodiscard]] FLOPWATCH_API std::string results_trace_json(std::span<const Result> results);

[[nodiscard]] FLOPWATCH_API std::string results_trace_json(const Result& result);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/trace_json_impl.hpp"
#endif
