#pragma once

// What changed between two sets of results, and whether that is a regression.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/core/result_id.hpp"
#include "flopwatch/harness/options.hpp"
#include "flopwatch/io/machine_fields.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/report/cells.hpp"
#include "flopwatch/report/run_spread.hpp"
#include "flopwatch/report/text_table.hpp"

namespace flopwatch {

enum class Outcome : std::uint8_t {
  within,  ///< The change is within the threshold.
  faster,
  unsure,   ///< The data neither shows a regression nor rules one out.
  added,    ///< Only the new side has a timing.
  untimed,  ///< Neither has.
  // Regressions:
  slower,
  vanished,
  failed,
  skipped,  ///< It had a timing, and has none now.
};

template <>
struct detail::EnumNames<Outcome> {
  static constexpr std::array<std::string_view, 9> names{
      "ok", "faster", "unsure", "added", "not timed", "SLOWER", "VANISHED", "FAILED", "SKIPPED"};
};

struct Change {
  std::string id{};
  Outcome outcome = Outcome::within;
  std::optional<double> old_seconds{};
  std::optional<double> new_seconds{};
  Ratio ratio{};    ///< New time over old. It has an interval only if the two were run in turn.
  Index pairs = 0;  ///< Of such runs.
  std::string
      reason{};  ///< Why it failed, was skipped or is unsure, or that its kernel or thread count differs.
  /// The ends of each side's own 95% interval, as in its Timing.
  std::optional<double> old_low{};
  std::optional<double> old_high{};
  std::optional<double> new_low{};
  std::optional<double> new_high{};
  /// Of two files: the share by which runs of unchanged code may differ.
  std::optional<double> run_spread{};

  [[nodiscard]] bool is_regression() const { return outcome >= Outcome::slower; }
};

struct Diff {
  double threshold = 0;
  std::vector<Change> changes{};  ///< In the old order, and then what was added.
  Warnings warnings{};

  [[nodiscard]] Index regressions() const { return std::ranges::count_if(changes, &Change::is_regression); }
  [[nodiscard]] Index unsure() const {
    return std::ranges::count(changes, Outcome::unsure, &Change::outcome);
  }
};

struct DiffOptions {
  double threshold =
      0.05;  ///< A result that is shown to take longer by more than this share is a regression.
  /// Pairs results that differ only in the thread count, as those of two machines do, if neither has a
  /// closer match.
  bool across_threads = false;
};

namespace detail {

inline std::optional<double> seconds_of(const Result& result) {
  const bool timed =
      result.status == Status::ok && !is_nan(result.seconds.median) && result.seconds.median >= 0;
  return timed ? std::optional(result.seconds.median) : std::nullopt;
}

inline std::map<std::string_view, const Result*> by_id(std::span<const Result> results,
                                                       std::string_view side) {
  std::map<std::string_view, const Result*> all;
  for (const Result& result : results) {
    if (result.seconds.median < 0)
      bad_input("the ", side, " result ", in_quotes(result.id), " has a negative time");
    if (!all.emplace(result.id, &result).second)
      bad_input("the ", side, " results have the id ", in_quotes(result.id),
                " twice; give each benchmark a name of its own");
  }
  return all;
}

/// What a result is of, whatever its thread count: its name, batch, type, backend and settings, and last what
/// only its id states.
using WorkKey =
    std::tuple<std::string, std::optional<std::int64_t>, std::string, std::string, Settings, std::string>;

inline WorkKey work_key(const Result& result) {
  if (const std::optional<std::string> more = id_beyond_fields(result))
    return {result.name, result.batch, result.dtype, result.backend, result.settings, *more};
  return {"", std::nullopt, "", "", Settings(), id_without_threads(result)};
}

/// The new results, by the ids of the old ones that they stand for. Two that differ only in the thread count
/// are paired, if neither has a closer match.
inline std::map<std::string_view, const Result*> matches_of(std::span<const Result> old_results,
                                                            std::span<const Result> new_results) {
  const auto before = by_id(old_results, "old");
  const auto after = by_id(new_results, "new");
  std::map<std::string_view, const Result*> matches;
  std::map<WorkKey, std::pair<std::vector<const Result*>, std::vector<const Result*>>> unmatched;
  for (const auto& [id, result] : before) {
    if (!after.contains(id)) unmatched[work_key(*result)].first.push_back(result);
  }
  for (const auto& [id, result] : after) {
    if (before.contains(id)) {
      matches[id] = result;
    } else {
      unmatched[work_key(*result)].second.push_back(result);
    }
  }
  for (const auto& [work, sides] : unmatched) {
    if (sides.first.size() == 1 && sides.second.size() == 1) matches[sides.first[0]->id] = sides.second[0];
  }
  return matches;
}

inline void add_reason(Change& change, const std::string& reason) {
  change.reason += (change.reason.empty() ? "" : "; ") + reason;
}

/// Both have a timing.
inline void judge_runs(Change& change, const Result& before, const Result& after, double threshold,
                       const OtherResults& others) {
  const Timing& then = before.seconds;
  const Timing& now = after.seconds;
  std::tie(change.old_low, change.old_high) = std::tie(then.low, then.high);
  std::tie(change.new_low, change.new_high) = std::tie(now.low, now.high);
  if (then.median > 0) change.ratio.median = now.median / then.median;
  if (then.median <= 0 || now.median <= 0) {
    if (now.median != then.median) change.outcome = now.median > 0 ? Outcome::slower : Outcome::faster;
    return;
  }
  const RunVerdict judged = judge_between_runs(before, after, threshold, others);
  change.run_spread = judged.spread;
  constexpr std::array outcomes{Outcome::unsure, Outcome::within, Outcome::faster, Outcome::slower};
  change.outcome = outcomes[static_cast<std::size_t>(judged.verdict)];
  if (!judged.doubt.empty()) add_reason(change, std::string(judged.doubt));
  if (before.implementation != after.implementation)
    add_reason(change, concat("the kernel was ", in_quotes(before.implementation), ", and is ",
                              in_quotes(after.implementation)));
}

/// Either may be null.
inline Change change_between(const Result* before, const Result* after, double threshold,
                             const OtherResults& others = {}) {
  Change change{.id = (before != nullptr ? before : after)->id};
  if (before != nullptr) change.old_seconds = seconds_of(*before);
  if (after == nullptr) {
    change.outcome = Outcome::vanished;
    return change;
  }
  change.new_seconds = seconds_of(*after);
  change.reason = after->reason;
  const bool newly_skipped =
      after->status == Status::skipped && before != nullptr && before->status != Status::skipped;
  if (after->status == Status::failed || (after->check && !after->check->passed)) {
    change.outcome = Outcome::failed;
  } else if (!change.new_seconds) {
    change.outcome = change.old_seconds || newly_skipped ? Outcome::skipped : Outcome::untimed;
  } else if (!change.old_seconds) {
    change.outcome = Outcome::added;
  } else {
    judge_runs(change, *before, *after, threshold, others);
  }
  return change;
}

inline void warn_if_different(Warnings& warnings, std::string_view what, const std::string& before,
                              const std::string& after) {
  if (before != after)
    warnings.add(WarningCode::different_setup,
                 concat(what, " differs: ", in_quotes(before), " before, ", in_quotes(after), " now"));
}

inline void warn_of_settings(Warnings& warnings, const Result& before, const Result& after) {
  const auto text = [](const auto& value) { return value ? concat(*value) : std::string(); };
  const auto compare = [&](std::string_view name, const std::string& then, const std::string& now) {
    warn_if_different(warnings, concat(before.id, ": the setting ", name), then, now);
  };
  compare("backend", before.backend, after.backend);
  compare("device", before.device, after.device);
  compare("dtype", before.dtype, after.dtype);
  compare("threads", text(before.threads), text(after.threads));
  compare("threading", before.threading, after.threading);
  compare("batch", text(before.batch), text(after.batch));
  compare("settings", pairs_text(before.settings), pairs_text(after.settings));
  compare("cache", before.cache, after.cache);
  compare("fill", before.fill, after.fill);
  compare("clock", before.clock, after.clock);
  compare("flush_to_zero", before.flush_to_zero ? "on" : "off", after.flush_to_zero ? "on" : "off");
  // The default depends on the type and on flopwatch's version, so the id does not settle it.
  const auto scaling = [](const Result& result) { return result.loss_scale ? "on" : "off"; };
  if (seconds_of(before) && seconds_of(after)) compare("loss scaling", scaling(before), scaling(after));
  const auto footing = [](const Result& result) {
    return concat(result.check ? "checked" : "unchecked",
                  result.seconds.samples.size() == 1 ? ", one sample" : "");
  };
  warn_if_different(warnings, before.id + ": the evidence", footing(before), footing(after));
  if (!before.laps) compare("flops", text(before.flops), text(after.flops));
}

/// A warning that several results have stands once.
inline void add_file_warnings(Warnings& warnings, std::string_view side, std::span<const Result> results) {
  std::map<std::string_view, Index> counts;
  for (const Result& result : results) {
    for (const std::string& sentence : result.warnings) ++counts[sentence];
  }
  for (const Result& result : results) {
    for (const std::string& sentence : result.warnings) {
      const Index count = std::exchange(counts[sentence], 0);
      if (count == 0) continue;
      warnings.add(result.warnings.code_of(sentence),
                   concat(side, ", ", result.id, count > 1 ? concat(" and ", count - 1, " more") : "", ": ",
                          sentence));
    }
  }
}

/// A gate that has compared nothing must not pass.
inline void require_comparison(const Diff& diff) {
  const auto counts = [](const Change& change) {
    return change.is_regression() || (change.old_seconds && change.new_seconds);
  };
  if (std::ranges::any_of(diff.changes, counts)) return;
  const std::string& reason = diff.changes.front().reason;
  cannot_run("no result has a timing on both sides, so nothing was compared", reason.empty() ? "" : ": ",
             printable(reason));
}

inline std::string ratio_cell(double ratio) {
  if (is_nan(ratio)) return "";
  return concat(ratio >= 1 ? "+" : "", format_percent(ratio - 1, 1));
}

inline TextTable table_of(const Diff& diff) {
  TextTable table({"id", ">old", ">its interval", ">new", ">its interval", ">time change", ">interval",
                   ">pairs", ">runs differ by", "outcome", "reason"});
  const auto time = [](std::optional<double> seconds) { return seconds ? format_seconds(*seconds) : ""; };
  const auto own_interval = [](std::optional<double> seconds, std::optional<double> low,
                               std::optional<double> high) {
    return seconds > 0 && low && high ? interval_cell({*seconds, low, high}) : "";
  };
  for (const Change& change : diff.changes) {
    const Ratio& ratio = change.ratio;
    table.add({change.id, time(change.old_seconds),
               own_interval(change.old_seconds, change.old_low, change.old_high), time(change.new_seconds),
               own_interval(change.new_seconds, change.new_low, change.new_high), ratio_cell(ratio.median),
               ratio.low && ratio.high ? concat(ratio_cell(*ratio.low), " to ", ratio_cell(*ratio.high)) : "",
               change.pairs > 0 ? concat(change.pairs) : "",

               change.run_spread > 0 ? format_percent(*change.run_spread, 1) : "",
               std::string(enum_name(change.outcome)), change.reason});
  }
  return table;
}

inline std::string summary_of(const Diff& diff) {
  const Index count = diff.regressions();
  return concat(count, count == 1 ? " regression in " : " regressions in ", diff.changes.size(),
                diff.changes.size() == 1 ? " result" : " results", ", at a threshold of ",
                format_percent(diff.threshold, 1),
                diff.unsure() > 0 ? concat("; ", diff.unsure(), " unsure") : "", '\n');
}

/// As `diff_results`, but without the results' own warnings.
FLOPWATCH_API Diff changes_between(const Machine& old_machine, std::span<const Result> old_results,
                                   const Machine& new_machine, std::span<const Result> new_results,
                                   const DiffOptions& options);

}  // namespace detail

/// Matches results by id. Throws Error if an id comes twice on one side, or if the old side is empty.
[[nodiscard]] FLOPWATCH_API Diff diff_results(const Machine& old_machine, std::span<const Result> old_results,
                                              const Machine& new_machine, std::span<const Result> new_results,
                                              const DiffOptions& options = {});

/// A row for each change, the warnings, and a closing count.
[[nodiscard]] FLOPWATCH_API std::string diff_table(const Diff& diff);

[[nodiscard]] FLOPWATCH_API std::string diff_markdown(const Diff& diff);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/report/diff_impl.hpp"
#endif
