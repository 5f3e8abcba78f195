// How often `flopwatch diff --run` fails 20 unchanged benchmarks, and how often it catches one that is 5%
// slower.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>

#include "flopwatch/bench/gate/diff_programs.hpp"
#include "flopwatch/system/temporary_folder.hpp"
#include "study.hpp"

namespace {

namespace fw = flopwatch;
using fw::Index;

void study(const std::filesystem::path& subject, Index trials, fw::study::Findings& findings) {
  const fw::detail::TemporaryFolder folder;
  const auto copy_called = [&](const std::string& name) {
    const std::string path = folder.file(name.c_str());
    std::filesystem::copy_file(subject, path, std::filesystem::copy_options::overwrite_existing);
    return path;
  };
  const std::string original = copy_called("original");
  Index alarms = 0;
  Index caught = 0;
  const auto start = std::chrono::steady_clock::now();
  for (Index trial = 0; trial < trials; ++trial) {
    const fw::GateOptions options{.seed = static_cast<std::uint64_t>(trial)};
    const Index regressions = fw::diff_programs(original, copy_called("unchanged"), options).regressions();
    const Index number = trial % 20;
    const fw::Change slowed =
        fw::diff_programs(original, copy_called("slowed-" + std::to_string(number)), options)
            .changes.at(static_cast<std::size_t>(number));
    alarms += regressions > 0 ? 1 : 0;
    caught += slowed.is_regression() ? 1 : 0;
    std::cerr << "unchanged: " << regressions << " regressions; " << slowed.id << ": "
              << fw::detail::enum_name(slowed.outcome) << ", " << fw::detail::ratio_cell(slowed.ratio.median)
              << " in " << slowed.pairs << " pairs\n";
  }
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  findings.judge("gates that failed unchanged code", fw::study::out_of(alarms, trials), "<= 5%",
                 20 * alarms <= trials);
  findings.judge("gates that caught a 5% slowdown", fw::study::out_of(caught, trials), ">= 90%",
                 10 * caught >= 9 * trials);
  findings.note("mean time of a gate", fw::detail::format_seconds(seconds / static_cast<double>(2 * trials)));
}

}  // namespace

int main(int count, char** arguments) {
  return fw::study::run(
      {arguments, static_cast<std::size_t>(count)}, 20, [&](Index trials, fw::study::Findings& findings) {
        study(std::filesystem::path(arguments[0]).replace_filename("study_gate_subject"), trials, findings);
      });
}
