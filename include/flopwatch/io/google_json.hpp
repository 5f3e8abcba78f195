#pragma once

// Results in the JSON of Google Benchmark, for the dashboards and scripts that read it.

#include <chrono>
#include <span>
#include <string>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

namespace detail {

/// "2026-01-02T03:04:05+00:00"
FLOPWATCH_API std::string iso_time(std::chrono::system_clock::time_point moment);

}  // namespace detail

/// Each result is one run, named by its id.
FLOPWATCH_API std::string results_google_json(const Machine& machine, std::span<const Result> results);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/google_json_impl.hpp"
#endif
