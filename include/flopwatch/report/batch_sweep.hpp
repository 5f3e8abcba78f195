#pragma once

// The batches at which a sweep measured its highest throughput.

#include <span>
#include <string>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

/// A line for each workload that was timed at two batches or more: the batch with the highest throughput and
/// the smallest within 5% of that, with their peak memory, and the batches that were skipped. Empty if there
/// is no such workload.
[[nodiscard]] FLOPWATCH_API std::string batch_sweep_summary(std::span<const Result> results);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/report/batch_sweep_impl.hpp"
#endif
