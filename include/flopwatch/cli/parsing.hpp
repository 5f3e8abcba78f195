#pragma once

// Command lines, on CLI11.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/cli/run_flags.hpp"
#include "flopwatch/ops/fields.hpp"

namespace flopwatch::detail {

// CLI11's own conversions take 010 as eight and let some sizes wrap, so values go through ours.
template <class T>
void read_flag(std::string_view text, T& value) {
  value = parse_number<T>(text);
}

inline void read_flag(std::string_view text, std::string& value) {
  if (text.empty()) bad_input("the value is empty");
  value = text;
}

template <class T>
void read_flag(std::string_view text, std::optional<T>& value) {
  read_flag(text, value.emplace());
}

template <class T>
void read_flag(std::string_view text, std::vector<T>& values) {
  values.clear();
  std::set<T> seen;
  for (const std::string_view part : split(text, ",")) {
    read_flag(part, values.emplace_back());
    if (!seen.insert(values.back()).second) bad_input(in_quotes(part), " is listed twice");
  }
}

template <class T>
CLI::Option* add_option(CLI::App& app, const std::string& flag, const std::string& type, T& value,
                        const std::string& help) {
  const CLI::callback_t set = [&value, flag](const CLI::results_t& texts) {
    in_context([&] { return flag; }, [&] { read_flag(texts.at(0), value); });
    return true;
  };
  return app.add_option(flag, set, help)->type_name(type);
}

inline void add_energy_flags(CLI::App& app, EnergyFlags& flags) {
  app.add_flag("--energy", flags.on, "Measure the energy of ops too, as for models and suites");
  app.add_flag("--no-energy", flags.off, "Save the seconds that reading a power sensor takes");
  add_option(app, "--power-command", "LINE", flags.command,
             "A shell line that prints the watts of a wall meter");
  add_option(app, "--assume-watts", "W", flags.assumed_watts, "Give energy at this power, marked as assumed");
  add_option(app, "--energy-window", "SECONDS", flags.window_seconds, "How long the sensor is read");
}

inline void add_run_flags(CLI::App& app, RunFlags& flags) {
  add_option(app, "--seed", "N", flags.seed, "For weights, data and checks");
  add_option(app, "--max-time", "SECONDS", flags.max_seconds, "For timing each case");
  add_option(app, "--only", "ID", flags.only, "Run only the case with this id");
  add_option(app, "--label", "TEXT", flags.label, "Names this run in a report, such as '150 W cap'");
  app.add_flag("--no-roofline", flags.no_roofline, "Save the second that measuring the roofs takes");
  add_option(app, "--start-cpu", "N", flags.start_cpu,
             "Begin on this one of the usable CPUs, without being bound to it");
  add_option(app, "--repeat", "N", flags.repeat,
             "Time each case in N fresh processes, and record how they differ");
  add_option(app, "--repeat-output", "FILE", flags.repeat_output, "")->group("");
  add_energy_flags(app, flags.energy);
  add_option(app, "--json", "FILE|-", flags.outputs.json,
             "Write the results as JSON; with -, standard output holds that alone");
  add_option(app, "--csv", "FILE|-", flags.outputs.csv, "As CSV");
  add_option(app, "--markdown", "FILE|-", flags.outputs.markdown, "As Markdown");
  add_option(app, "--google-json", "FILE|-", flags.outputs.google_json, "As the JSON of Google Benchmark");
  add_option(app, "--html", "FILE|-", flags.outputs.html, "As a report with charts, in one HTML file");
}

inline void add_op_flags(CLI::App& app, RunFlags& flags) {
  add_option(app, "--cache", "MODE,...", flags.caches, "For an op: hot (the default), cold-weights or cold");
  add_option(app, "--kernel", "TEXT", flags.kernel,
             "Try only the kernel of this name, or else those whose names contain it");
  app.add_flag("--no-counters", flags.no_counters, "Read no CPU counters, and list no GPU kernels");
  app.add_flag("--once", flags.once,
               "Make a single call, with no search and no check, for an outside profiler");
}

/// Whether a parsed line has `flag`, before its verb or after it.
inline bool is_given(const CLI::App& app, const std::string& flag) {
  const CLI::Option* const option = app.get_option_no_throw(flag);
  return (option != nullptr && option->count() > 0) ||
         std::ranges::any_of(app.get_subcommands(),
                             [&](const CLI::App* verb) { return is_given(*verb, flag); });
}

/// False if the line only asked for help, which is then printed. Throws Error for a bad one.
inline bool parse_line(CLI::App& app, int count, const char* const* arguments) {
  app.footer(
      "Exit status: 0 done, 1 a failed check or a regression, 2 bad arguments or input, 3 cannot run here, "
      "4 diff is unsure, 130 interrupted.");
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return false;
  } catch (const CLI::ParseError& error) {
    const std::string verb =
        app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + ' ';
    const std::vector<std::string> unknown = app.remaining(true);
    const std::string cause =
        unknown.empty() ? printable(error.what()) : "unknown argument " + in_quotes(unknown.front());
    bad_input(cause, "; see `", app.get_name(), ' ', verb, "--help`");
  }
  return true;
}

}  // namespace flopwatch::detail
