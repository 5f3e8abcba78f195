#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "flopwatch/bench/sweep/sweep.hpp"
#include "flopwatch/cli/console.hpp"
#include "flopwatch/cli/energy_options.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/cli/op_options.hpp"
#include "flopwatch/cli/parsing.hpp"
#include "flopwatch/cli/run_and_report.hpp"
#include "flopwatch/cli/run_main.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

namespace detail {

struct SweepFlags {
  RunFlags run;
  bool list = false;
  std::vector<std::string> filters;
  std::vector<std::string> axes;
};

inline void add_sweep_flags(CLI::App& app, SweepFlags& flags) {
  app.add_flag("--list", flags.list, "Show the ids, and run nothing");
  app.add_option("--filter", flags.filters,
                 "Keep the ids that contain this, or another filter; * is any text")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  app.add_option("--axis", flags.axes, "Other values for an axis")
      ->type_name("NAME=VALUE,...")
      ->allow_extra_args(false);
  add_run_flags(app, flags.run);
  add_op_flags(app, flags.run);
}

inline std::map<std::string, std::vector<std::string>> axis_overrides(const std::vector<std::string>& words) {
  std::map<std::string, std::vector<std::string>> axes;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) bad_input("--axis: ", in_quotes(word), " is not NAME=VALUE,...");
    const std::string name = word.substr(0, equals);
    if (axes.contains(name))
      bad_input("--axis: ", in_quotes(name), " is given twice; list its values with commas");
    in_context([&] { return "--axis " + printable(name); },
               [&] { read_flag(word.substr(equals + 1), axes[name]); });
  }
  return axes;
}

inline int run_sweep(const Sweep& sweep, const SweepFlags& flags, BenchmarkOptions defaults,
                     const Build& build, const std::atomic<bool>& stop) {
  Console console(flags.run.outputs, {.build = build});
  defaults.energy = energy_from(flags.run.energy, defaults.energy);
  const std::vector<BenchmarkOptions> by_cache = options_from(flags.run, defaults, stop);
  if (by_cache.size() > 1) bad_input("--cache takes one mode here; sweep an axis of your own for several");
  std::vector<Case> cases = sweep.cases({by_cache.front(), flags.filters, axis_overrides(flags.axes)});
  if (!flags.run.only.empty()) keep_only(cases, flags.run.only);
  const Repeating repeating = repeating_of(flags.run);
  if (flags.list) {
    for (const Case& one : cases) console.print(printable(one.header.id) + '\n');
    console.outputs().write_results(sweep.libraries(), headers_of(cases));
    return exit_status::done;
  }
  if (flags.run.start_cpu) move_to_cpu(*flags.run.start_cpu);
  return run_and_report(
      cases, console,
      {.libraries = sweep.libraries(),
       .label = flags.run.label,
       .stop = &stop,
       .shown = &Result::id,
       .repeating = repeating,
       .report = [&](std::span<const Result> results, Errors&) { console.print(results_table(results)); }});
}

}  // namespace detail

FLOPWATCH_API int run_main(const Sweep& sweep, int count, const char* const* arguments,
                           const BenchmarkOptions& defaults, const detail::Build& build) {
  const std::string program =
      count > 0 ? std::filesystem::path(arguments[0]).filename().string() : "benchmarks";
  return detail::guarded_main(program, [&](const std::atomic<bool>& stop) {
    detail::SweepFlags flags;
    flags.run.seed = defaults.seed;
    flags.run.caches = {std::string(detail::enum_name(defaults.cache))};
    CLI::App app("Runs this program's benchmarks.", program);
    detail::add_sweep_flags(app, flags);
    if (!detail::parse_line(app, count, arguments)) return detail::exit_status::done;
    flags.run.command_line.assign(arguments, arguments + count);
    flags.run.become_repeat();
    return detail::run_sweep(sweep, flags, defaults, build, stop);
  });
}

}  // namespace flopwatch
