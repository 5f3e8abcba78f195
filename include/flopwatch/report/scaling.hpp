#pragma once

// Sets a result of several ranks against the same work on one.

#include <span>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API void set_efficiency(Result& result, double one_rank_items_per_second);

/// Null if none of `candidates` is. The ranks of a host share its CPUs, so the thread counts must agree too.
FLOPWATCH_API const Result* one_rank_twin(const Result& result, std::span<const Result> candidates);

}  // namespace detail

/// Gives a result of several ranks its scaling efficiency, against the same work on one rank with the same
/// device and threads. False if `one_rank` has no such result.
FLOPWATCH_API bool add_scaling(Result& result, std::span<const Result> one_rank);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/report/scaling_impl.hpp"
#endif
