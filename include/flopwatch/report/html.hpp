#pragma once

// Results as one HTML page, which draws its own charts and asks the network for nothing.

#include <span>
#include <string>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/io/result_file.hpp"

namespace flopwatch {

struct ReportOptions {
  std::string title{};    ///< Empty for "flopwatch report".
  bool published = true;  ///< Show published figures beside results for the same network.
  /// One for each file, to tell apart runs that are otherwise alike. Without them, the files are numbered.
  std::vector<std::string> file_names{};
};

/// The same input gives the same bytes. Throws Error if there are names, but not one for each file.
[[nodiscard]] FLOPWATCH_API std::string results_html(std::span<const ResultFile> files,
                                                     const ReportOptions& options = {});

/// Of one run.
[[nodiscard]] FLOPWATCH_API std::string results_html(const Machine& machine, std::span<const Result> results,
                                                     const ReportOptions& options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/report/html_impl.hpp"
#endif
