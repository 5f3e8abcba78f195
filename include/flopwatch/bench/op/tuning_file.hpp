#pragma once

// A table of tunings on disk. It is an ordinary result file.

#include <filesystem>

#include "flopwatch/bench/op/tuning_table.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"
#include "flopwatch/probes/machine.hpp"

namespace flopwatch {

/// Writes the winners' results. The file is replaced whole or not at all.
FLOPWATCH_API void write_tuning_table(const std::filesystem::path& path, const TuningTable& table,
                                      const Machine& machine = probe_machine());

/// Reads the winners of any result file, such as a sweep's. Throws Error, naming the file, if it is damaged,
/// or if it has results and none of them is a tuning's winner.
[[nodiscard]] FLOPWATCH_API TuningTable read_tuning_table(const std::filesystem::path& path);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/op/tuning_file_impl.hpp"
#endif
