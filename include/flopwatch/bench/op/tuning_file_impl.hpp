#pragma once

#include <filesystem>
#include <vector>

#include "flopwatch/bench/op/tuning_file.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/io/files.hpp"
#include "flopwatch/io/result_json.hpp"
#include "flopwatch/io/result_reader.hpp"

namespace flopwatch {

FLOPWATCH_API void write_tuning_table(const std::filesystem::path& path, const TuningTable& table,
                                      const Machine& machine) {
  detail::write_file_atomically(path, results_json(machine, table.results()));
}

FLOPWATCH_API TuningTable read_tuning_table(const std::filesystem::path& path) {
  const std::vector<Result> results = read_results(path).results;
  const auto context = [&] { return "cannot read " + detail::quoted_path(path); };
  return detail::in_context(context, [&] {
    TuningTable table(results);
    if (!results.empty() && table.results().empty()) {
      detail::bad_input(
          "none of its results is the winner of a tuning; write it with write_tuning_table, or ",
          "with --json from a sweep that tunes");
    }
    return table;
  });
}

}  // namespace flopwatch
