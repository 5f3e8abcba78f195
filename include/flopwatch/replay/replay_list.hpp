#pragma once

// A workload's entries as results that have no timing yet.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/sorting.hpp"
#include "flopwatch/replay/workload.hpp"

namespace flopwatch {

struct ReplayOptions {
  /// Only this many ops: those with the most logged time, or, unless all have one, the most FLOPs.
  std::optional<Index> top{};
  WorkloadOverrides overrides{};
  BenchmarkOptions benchmark{.measure = {.min_samples = 6}};  ///< For each op.
  /// Called before each op, with its number from 0, how many there are, and its name.
  std::function<void(Index number, Index count, const std::string& name)> on_op{};
};

namespace detail {

struct ReplayPlan {
  std::vector<WorkloadEntry> entries{};  ///< The weightiest op first, and last those that have none.
  double logged_seconds = 0;             ///< Of the whole log.
  std::string narrowed{};                ///< What `top` left out.
};

inline ReplayPlan plan_replay(const Workload& workload, const ReplayOptions& options) {
  if (options.top) require_positive("--top", *options.top);
  ReplayPlan plan{workload.entries(options.overrides)};
  std::vector<WorkloadEntry>& entries = plan.entries;
  if (entries.empty()) bad_input("the workload is empty; read a log into it first");
  for (const WorkloadEntry& entry : entries) plan.logged_seconds += entry.logged_total_seconds.value_or(0);
  const bool timed = std::ranges::all_of(
      entries, [](const WorkloadEntry& one) { return !one.op || one.logged_total_seconds; });
  const auto weight = [&](const WorkloadEntry& entry) {
    if (timed || !entry.op) return entry.logged_total_seconds.value_or(0);
    return static_cast<double>(entry.count) * static_cast<double>(entry.op->flops().value_or(0));
  };
  sort_by(entries, [&](const WorkloadEntry& one) { return std::pair(!one.op, -weight(one)); });
  const auto end = std::ranges::find_if(entries, [](const WorkloadEntry& one) { return !one.op; });
  if (!options.top || *options.top >= end - entries.begin()) return plan;
  const auto cut = entries.begin() + *options.top;
  double all = 0;
  double left_out = 0;
  for (auto entry = entries.begin(); entry != end; ++entry) {
    all += weight(*entry);
    if (entry >= cut) left_out += weight(*entry);
  }
  const double whole = timed ? plan.logged_seconds : all;
  plan.narrowed = concat("--top ", *options.top, " leaves out ", end - cut, end - cut == 1 ? " op" : " ops",
                         whole > 0 ? concat(", with ", format_percent(left_out / whole, 1),
                                            timed ? " of the logged time" : " of the FLOPs")
                                   : "");
  entries.erase(cut, end);
  return plan;
}

inline Result replay_header(const WorkloadEntry& entry, const DeviceInfo& device) {
  Result result;
  if (!entry.op) {
    set_header(result, entry.name, "", device);
    result.id = entry.name;
    result.status = Status::skipped;
    result.reason = entry.reason;
    return result;
  }
  set_header(result, op_name(*entry.op), precision_name(entry.op->dtype(), math_of(*entry.op)), device);
  if (const std::optional<Index> flops = entry.op->flops()) result.flops = static_cast<double>(*flops);
  result.bytes = static_cast<double>(entry.op->bytes());
  return result;
}

inline void add_logged(Result& result, const WorkloadEntry& entry, const ReplayPlan& plan) {
  result.count = entry.count;
  Replay& replay = result.replay.emplace();
  replay.logged_total_seconds = entry.logged_total_seconds;
  replay.logged_median_seconds = entry.logged_median_seconds;
  if (entry.logged_total_seconds && plan.logged_seconds > 0)
    replay.logged_share = *entry.logged_total_seconds / plan.logged_seconds;
  replay.changes = entry.changes;
  if (entry.op && !plan.narrowed.empty()) result.warnings.add(WarningCode::ops_left_out, plan.narrowed);
}

}  // namespace detail

/// What `replay` would run, and what it would skip on any device. It runs nothing.
[[nodiscard]] FLOPWATCH_API std::vector<Result> list_workload(const Workload& workload,
                                                              const ReplayOptions& options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/replay/replay_list_impl.hpp"
#endif
