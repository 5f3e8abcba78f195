#pragma once

// Checks and times each op of a workload, and ranks them.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/run/benchmark.hpp"
#include "flopwatch/run/cases.hpp"
#include "flopwatch/run/replay_list.hpp"

namespace flopwatch {

namespace detail {

inline Result replay_op(const AnyBackend& device, const WorkloadEntry& entry, const Op& op,
                        const BenchmarkOptions& options) {
  Case one{replay_header(entry, {}), [&] { return std::vector{benchmark(device, op, options)}; }};
  set_op_header(one.header, op, device.info(), options);
  const bool stopped = is_raised(options.measure.stop);
  if (std::vector<Result> given = stopped ? std::vector<Result>{} : run_case(one); !given.empty())
    return std::move(given.front());
  one.header.status = Status::skipped;
  one.header.reason = "the replay was interrupted before it";
  return one.header;
}

inline void rank_replayed(std::vector<Result>& results) {
  double all = 0;
  for (Result& result : results) {
    if (result.status != Status::ok || !result.replay) continue;
    const double total = result.seconds.median * static_cast<double>(result.count.value_or(1));
    result.replay->total_seconds = total;
    if (result.roofline) result.replay->seconds_to_win = total * std::max(1 - result.roofline->fraction, 0.0);
    all += total;
  }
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

/// A result for each op and pass, by falling total time, and then those that were skipped. Products that were
/// logged with TF32 run in f32 on a device without it.
[[nodiscard]] inline std::vector<Result> replay(const AnyBackend& device, const Workload& workload,
                                                ReplayOptions options = {}) {
  detail::validate_options(options.benchmark.measure);
  detail::validate_options(options.benchmark.energy);
  if (!options.overrides.math && !device.supports(Op(Matmul{.m = 16, .n = 16, .k = 16, .math = Math::tf32})))
    options.overrides.math = Math::ieee;
  const detail::ReplayPlan plan = detail::plan_replay(workload, options);
  const auto ops =
      std::ranges::count_if(plan.entries, [](const WorkloadEntry& one) { return one.op.has_value(); });
  std::vector<Result> results;
  for (const WorkloadEntry& entry : plan.entries) {
    if (entry.op && options.on_op) options.on_op(std::ssize(results), ops, detail::op_name(*entry.op));
    results.push_back(entry.op ? detail::replay_op(device, entry, *entry.op, options.benchmark)
                               : detail::replay_header(entry, device.info()));
    detail::add_logged(results.back(), entry, plan);
  }
  detail::rank_replayed(results);
  return results;
}

}  // namespace flopwatch
