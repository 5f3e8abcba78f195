// flopwatch diff

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/bench/gate/diff_programs.hpp"
#include "flopwatch/cli/console.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "request.hpp"

namespace flopwatch::command {
namespace {

/// A bare 5 could mean 5% or 500%, so it is refused.
std::optional<double> parse_threshold(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return detail::in_context(
      [] { return "--threshold"; },
      [&] {
        const bool percent = text.ends_with('%');
        const auto value = detail::parse_number<double>(text.substr(0, text.size() - (percent ? 1 : 0)));
        detail::require_amount("it", value);
        if (!percent && value >= 1)
          detail::bad_input(detail::in_quotes(text), " is unclear; write ", text, "%, or a share below 1");
        return percent ? value / 100 : value;
      });
}

Diff diff_files(const Request& request) {
  if (!request.program_arguments.empty() || request.flags.max_seconds)
    detail::bad_input("--max-time and arguments after -- need --run");
  const double threshold = parse_threshold(request.threshold).value_or(DiffOptions{}.threshold);
  const ResultFile before = read_results(request.subjects[0]);
  const ResultFile after = read_results(request.subjects[1]);
  return diff_results(before.machine, before.results, after.machine, after.results,
                      {threshold, request.across_threads});
}

void write_markdown(const Request& request, const Diff& changes) {
  const std::string& path = request.flags.outputs.markdown;
  if (!path.empty()) detail::Outputs::write(path, diff_markdown(changes));
}

/// If it throws, `so_far` has the verdicts until then.
Diff diff_runs(const Request& request, const std::atomic<bool>& stop, detail::Console& console,
               Diff& so_far) {
  GateOptions options{.arguments = request.program_arguments, .seed = request.flags.seed, .stop = &stop};
  options.threshold = parse_threshold(request.threshold).value_or(options.threshold);
  options.max_seconds = request.flags.max_seconds.value_or(options.max_seconds);
  options.on_round = [&](Index undecided, double seconds_left) {
    console.show_status(
        detail::concat(undecided, " undecided, at most ", detail::format_time_left(seconds_left), " left"));
  };
  options.on_unfinished = [&](const Diff& changes) {
    so_far = changes;
    const std::string& path = request.flags.outputs.markdown;
    // The last write reports what fails.
    if (path != "-" && !detail::is_written_in_place(path))
      detail::Errors().attempt([&] { write_markdown(request, changes); });
  };
  console.show_status("running each program once");
  return diff_programs(request.subjects[0], request.subjects[1], options);
}

}  // namespace

int diff(const Request& request, const std::atomic<bool>& stop) {
  if (request.subjects.size() != 2)
    detail::bad_input("diff takes two ", request.run_programs ? "programs" : "files",
                      ", the old and the new, not ", request.subjects.size());
  const std::string& markdown = request.flags.outputs.markdown;
  if (request.flags.outputs.named().size() > (markdown.empty() ? 0U : 1U))
    detail::bad_input("diff writes only --markdown");
  for (const std::string& subject : request.subjects)
    detail::require_apart(markdown, "--markdown", subject, "an input");
  detail::Console console(request.flags.outputs);
  Diff changes;
  detail::Errors errors;
  errors.attempt([&] {
    Diff whole = request.run_programs ? diff_runs(request, stop, console, changes) : diff_files(request);
    detail::require_comparison(whole);
    changes = std::move(whole);
  });
  if (!changes.changes.empty()) {
    console.print(diff_table(changes));
    errors.attempt([&] { write_markdown(request, changes); });
  }
  errors.throw_if_any(changes.regressions() > 0);
  if (changes.regressions() > 0) return detail::exit_status::failed;
  return changes.unsure() > 0 && !request.allow_unsure ? detail::exit_status::unsure
                                                       : detail::exit_status::done;
}

}  // namespace flopwatch::command
