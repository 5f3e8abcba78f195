#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/bench/op/benchmark.hpp"
#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/replay/replay.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/replay/replay_list.hpp"

namespace flopwatch {

namespace detail {

/// Absent if the device has had a fault.
inline std::optional<Result> replay_op(const AnyBackend& device, const WorkloadEntry& entry, const Op& op,
                                       const ReplayOptions& options, CaseRunner& runner) {
  Case one{replay_header(entry, {}), [&] { return std::vector{benchmark(device, op, options.benchmark)}; }};
  set_op_header(one.header, op, device.info(), options.benchmark);
  if (!runner.may_run(one.header)) return std::nullopt;
  const bool stopped = is_raised(options.benchmark.measure.stop);
  if (std::vector<Result> given = stopped ? std::vector<Result>{} : runner.run(one); !given.empty())
    return std::move(given.front());
  one.header.status = Status::skipped;
  one.header.reason = "the replay was interrupted before it";
  return one.header;
}

/// Gives a result the time of all its calls, and what reaching the roof would save.
inline void add_totals(Result& result) {
  if (result.status != Status::ok || !result.replay) return;
  const double total = result.seconds.median * static_cast<double>(result.count.value_or(1));
  result.replay->total_seconds = total;
  if (result.roofline) result.replay->seconds_to_win = total * std::max(1 - result.roofline->fraction, 0.0);
}

FLOPWATCH_API void replay_entries(const AnyBackend& device, const Workload& workload, ReplayOptions options,
                                  CaseRunner& runner, const std::function<void(Result)>& after) {
  validate_options(options.benchmark.measure);
  validate_options(options.benchmark.energy);
  if (!options.overrides.math && !device.supports(Op(Matmul{.m = 16, .n = 16, .k = 16, .math = Math::tf32})))
    options.overrides.math = Math::ieee;
  const ReplayPlan plan = plan_replay(workload, options);
  const auto ops =
      std::ranges::count_if(plan.entries, [](const WorkloadEntry& one) { return one.op.has_value(); });
  for (Index number = 0; const WorkloadEntry& entry : plan.entries) {
    if (entry.op && options.on_op && !runner.has_faulted()) options.on_op(number++, ops, op_name(*entry.op));
    std::optional<Result> result =
        entry.op ? replay_op(device, entry, *entry.op, options, runner) : replay_header(entry, device.info());
    if (!result) continue;
    add_logged(*result, entry, plan);
    add_totals(*result);
    after(std::move(*result));
  }
}

FLOPWATCH_API void rank_replayed(std::vector<Result>& results) {
  double all = 0;
  for (const Result& result : results) all += result.replay ? result.replay->total_seconds.value_or(0) : 0;
  for (Result& result : results) {
    if (result.replay && result.replay->total_seconds && all > 0)
      result.replay->share = *result.replay->total_seconds / all;
  }
  sort_by(results, [](const Result& result) {
    return std::pair(result.status == Status::skipped,
                     result.replay ? -result.replay->total_seconds.value_or(0) : 0);
  });
}

}  // namespace detail

FLOPWATCH_API std::vector<Result> replay(const AnyBackend& device, const Workload& workload,
                                         const ReplayOptions& options) {
  std::vector<Result> results;
  detail::CaseRunner runner;
  detail::replay_entries(device, workload, options, runner,
                         [&](Result result) { results.push_back(std::move(result)); });
  detail::rank_replayed(results);
  return results;
}

}  // namespace flopwatch
