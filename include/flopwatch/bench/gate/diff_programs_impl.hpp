#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "flopwatch/bench/gate/diff_programs.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/gate/gate.hpp"
#include "flopwatch/bench/gate/program_results.hpp"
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
    return results_of_program(words, json, folder);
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
