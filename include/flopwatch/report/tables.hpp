#pragma once

// Results and profiles as text for people.

#include <span>
#include <string>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch {

/// A row per result, any counters, the phases of any generations, any energy, then the reasons for failures
/// and the warnings. Backend, type and threads get a column only where the results differ in them.
/// Estimates follow in a table of their own, and a replay has its own columns.
FLOPWATCH_API std::string results_table(std::span<const Result> all);

/// The same in Markdown, and then the machine.
FLOPWATCH_API std::string results_markdown(const Machine& machine, std::span<const Result> all);

/// A row per kernel of a step, then the totals for each pass and kind of op, and for the step.
FLOPWATCH_API std::string profile_table(std::span<const ProfileRow> rows);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/report/tables_impl.hpp"
#endif
