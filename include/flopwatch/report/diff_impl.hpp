#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "flopwatch/report/diff.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

namespace detail {

/// The new time over the old, for each timed result whose id is on both sides.
inline std::vector<double> matched_ratios(std::span<const Result> old_results,
                                          const std::map<std::string_view, const Result*>& matches) {
  std::vector<double> ratios;
  for (const Result& result : old_results) {
    const auto match = matches.find(result.id);
    if (match == matches.end() || match->second->id != result.id) continue;
    const double before = seconds_of(result).value_or(0);
    if (before > 0) ratios.push_back(seconds_of(*match->second).value_or(0) / before);
  }
  return ratios;
}

}  // namespace detail

FLOPWATCH_API Diff detail::changes_between(const Machine& old_machine, std::span<const Result> old_results,
                                           const Machine& new_machine, std::span<const Result> new_results,
                                           const DiffOptions& options) {
  require_amount("the threshold", options.threshold);
  if (old_results.empty()) bad_input("there are no old results, so nothing could regress");
  const auto matches = matches_of(old_results, new_results);
  const OtherResults others{old_results.size(), common_change(matched_ratios(old_results, matches))};
  std::set<const Result*> matched;
  Diff diff{.threshold = options.threshold};
  const auto old_fields = machine_fields(old_machine);
  const auto new_fields = machine_fields(new_machine);
  for (std::size_t i = 0; i < old_fields.size(); ++i)
    warn_if_different(diff.warnings, "the machine's " + old_fields[i].first, old_fields[i].second,
                      new_fields[i].second);
  for (const Result& result : old_results) {
    const Result* const match = matches.contains(result.id) ? matches.at(result.id) : nullptr;
    const bool other_threads = match != nullptr && match->id != result.id;
    const Result* const now = other_threads && !options.across_threads ? nullptr : match;
    matched.insert(now);
    Change& change = diff.changes.emplace_back(change_between(&result, now, options.threshold, others));
    if (other_threads) {
      add_reason(change, concat("now threads=", match->threads.value_or(0),
                                options.across_threads ? "" : "; pair them with --across-threads"));
    }
    if (now != nullptr && change.old_seconds && change.new_seconds)
      warn_of_settings(diff.warnings, result, *now);
  }
  for (const Result& result : new_results) {
    if (!matched.contains(&result))
      diff.changes.push_back(change_between(nullptr, &result, options.threshold));
  }
  return diff;
}

FLOPWATCH_API Diff diff_results(const Machine& old_machine, std::span<const Result> old_results,
                                const Machine& new_machine, std::span<const Result> new_results,
                                const DiffOptions& options) {
  Diff diff = detail::changes_between(old_machine, old_results, new_machine, new_results, options);
  detail::add_file_warnings(diff.warnings, "old", old_results);
  detail::add_file_warnings(diff.warnings, "new", new_results);
  if (diff.unsure() > 0) {
    diff.warnings.add(
        WarningCode::undecided,
        detail::concat("the files cannot decide on ", diff.unsure(),
                       " of the results; time both sides with --repeat 5 or more on a quiet machine, or "
                       "let `diff --run` time the two programs in turn"));
  }
  return diff;
}

FLOPWATCH_API std::string diff_table(const Diff& diff) {
  std::string text = detail::table_of(diff).text();
  for (const std::string& warning : diff.warnings)
    text += detail::concat("warning: ", detail::printable(warning), '\n');
  return text + detail::summary_of(diff);
}

FLOPWATCH_API std::string diff_markdown(const Diff& diff) {
  std::string text = detail::summary_of(diff) + '\n' + detail::table_of(diff).markdown() +
                     (diff.warnings.empty() ? "" : "\n");
  for (const std::string& warning : diff.warnings)
    text += detail::concat("- warning: ", detail::markdown_text(detail::printable(warning)), '\n');
  return text;
}

}  // namespace flopwatch
