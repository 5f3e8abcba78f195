#pragma once

#include <algorithm>
#include <filesystem>
#include <random>
#include <string>
#include <system_error>
#include <vector>

#include "flopwatch/bench/gate/diff_programs.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/gate/gate.hpp"
#include "flopwatch/system/files.hpp"
#include "flopwatch/system/spawn.hpp"
#include "flopwatch/system/temporary_folder.hpp"

namespace flopwatch {

namespace detail {

inline bool is_energy_flag(const std::string& word) {
  return word.starts_with("--energy") || word.starts_with("--no-energy") ||
         word.starts_with("--power-command") || word.starts_with("--assume-watts");
}

inline Launch launcher(std::string program, const std::vector<std::string>& arguments,
                       const TemporaryFolder& folder) {
  std::error_code ignored;
  if (program.find('/') == std::string::npos && std::filesystem::is_regular_file(program, ignored))
    program = "./" + program;
  return [program, &arguments, &folder](const Errand& errand) {
    const std::string json = folder.file("results.json");
    std::vector<std::string> words{program};
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.insert(words.end(), {"--no-roofline", "--json", json, "--start-cpu", concat(errand.cpu)});
    if (errand.only) words.push_back("--only=" + *errand.only);
    const auto sets_time = [](const std::string& word) { return word.starts_with("--max-time"); };
    if (std::ranges::none_of(arguments, sets_time))
      words.insert(words.end(), {"--max-time", concat(errand.seconds)});
    // Only times are compared, and a sensor's window would add seconds to every turn.
    if (std::ranges::none_of(arguments, is_energy_flag)) words.emplace_back("--no-energy");
    std::error_code error;
    std::filesystem::remove(json, error);
    const ProgramEnding ending = run_program(words, folder.file("log"));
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
                concat(in_quotes(program), ending.by_signal ? " was ended by signal " : exited, ending.status,
                       log.empty() ? "" : ": " + in_quotes(log.back())));
  };
}

}  // namespace detail

FLOPWATCH_API Diff diff_programs(const std::string& old_program, const std::string& new_program,
                                 const GateOptions& options) {
  const detail::TemporaryFolder folder;
  detail::WallStopwatch watch;
  return detail::Gate(detail::launcher(old_program, options.arguments, folder),
                      detail::launcher(new_program, options.arguments, folder), options, watch)
      .run();
}

}  // namespace flopwatch
