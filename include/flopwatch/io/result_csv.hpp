#pragma once

// Results as RFC 4180 CSV, in SI units. What is unknown is empty.

#include <span>
#include <string>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

/// A line of headings, then one for each result. Each repeats the machine, so that files can be joined.
FLOPWATCH_API std::string results_csv(const Machine& machine, std::span<const Result> results);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/result_csv_impl.hpp"
#endif
