#pragma once

// Runs a benchmark program in a fresh process, and reads the results that it wrote.

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "flopwatch/io/result_reader.hpp"
#include "flopwatch/system/files.hpp"
#include "flopwatch/system/spawn.hpp"
#include "flopwatch/system/temporary_folder.hpp"

namespace flopwatch::detail {

/// `words` must make the program write to `json`. Throws Error of the kind failed_check if it crashes, writes
/// nothing, or gives a status that its results do not explain. `stop`, if given, ends the program.
inline ResultFile results_of_program(const std::vector<std::string>& words, const std::string& json,
                                     const TemporaryFolder& folder, const std::atomic<bool>* stop = nullptr) {
  std::error_code error;
  std::filesystem::remove(json, error);
  const ProgramEnding ending = run_program(words, folder.file("log"), stop);
  const bool wrote = !ending.by_signal && std::filesystem::exists(json, error);
  if (wrote) {
    ResultFile file = read_results(json);
    // Another status is that of something after the run, such as a sanitizer's report.
    const bool all_ok =
        std::ranges::count(file.results, Status::ok, &Result::status) == std::ssize(file.results);
    if (ending.status == 0 || (!all_ok && (ending.status == 1 || ending.status == 3))) return file;
  }
  const char* const exited = wrote ? " gave status " : " wrote no results, and gave status ";
  const std::vector<std::string> log = split_fields(read_system_file(folder.file("log")), "\r\n");
  throw Error(ErrorKind::failed_check,
              concat(in_quotes(words.front()), ending.by_signal ? " was ended by signal " : exited,
                     ending.status, log.empty() ? "" : ": " + in_quotes(log.back())));
}

}  // namespace flopwatch::detail
