#pragma once

// What the flopwatch command and a user's benchmark program both take, as plain data.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace flopwatch::detail {

/// Flags, each with the path that it names.
using NamedPaths = std::vector<std::pair<std::string_view, std::string>>;

/// Each is a file's name, "-" for standard output, or empty.
struct OutputPaths {
  std::string json{};
  std::string csv{};
  std::string markdown{};
  std::string google_json{};
  std::string trace{};
  std::string html{};

  /// The flag and the path of those that are set.
  [[nodiscard]] NamedPaths named() const {
    NamedPaths all{{"--json", json},         {"--csv", csv},
                   {"--markdown", markdown}, {"--google-json", google_json},
                   {"--trace", trace},       {"--html", html}};
    std::erase_if(all, [](const auto& output) { return output.second.empty(); });
    return all;
  }
};

struct EnergyFlags {
  bool on = false;
  bool off = false;
  std::string command;
  std::optional<double> assumed_watts;
  std::optional<double> window_seconds;
};

struct RunFlags {
  std::uint64_t seed = 1;
  std::optional<double> max_seconds;
  std::string only;
  std::string label;
  bool no_roofline = false;
  bool no_counters = false;
  std::optional<std::uint32_t> start_cpu;
  std::int64_t repeat = 1;
  std::string repeat_output;              ///< In a further process of --repeat: where its results go.
  std::vector<std::string> command_line;  ///< As the program was started, with its name first.
  EnergyFlags energy;
  OutputPaths outputs;

  // For ops:
  std::vector<std::string> caches{"hot"};
  std::string kernel;
  bool once = false;

  /// Returns whether this is a further process of --repeat, and if so makes its results go to the first
  /// alone.
  bool become_repeat() {
    if (repeat_output.empty()) return false;
    repeat = 1;
    outputs = {.json = repeat_output};
    return true;
  }
};

}  // namespace flopwatch::detail
