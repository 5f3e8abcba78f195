#pragma once

// Where throughput stops growing with the batch.

#include <span>
#include <string>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

/// A line for each workload that was timed at two batches or more: the smallest batch within 5% of the best
/// throughput, with its peak memory, and the batches that were skipped. Empty if there is no such workload.
[[nodiscard]] FLOPWATCH_API std::string batch_sweep_summary(std::span<const Result> results);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/report/batch_sweep_impl.hpp"
#endif
