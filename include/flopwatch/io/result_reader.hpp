#pragma once

// Reads what results_json wrote. Fields that it does not know are ignored.

#include <filesystem>
#include <string_view>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/io/result_file.hpp"

namespace flopwatch {

/// Throws Error, naming the place, if `text` is no result file.
[[nodiscard]] FLOPWATCH_API ResultFile parse_results(std::string_view text);

/// Files of up to 1 GB, in UTF-8 or UTF-16.
[[nodiscard]] FLOPWATCH_API ResultFile read_results(const std::filesystem::path& path);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/result_reader_impl.hpp"
#endif
