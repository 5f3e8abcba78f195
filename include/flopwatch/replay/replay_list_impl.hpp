#pragma once

#include <vector>

#include "flopwatch/replay/replay_list.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API std::vector<Result> list_workload(const Workload& workload, const ReplayOptions& options) {
  const detail::ReplayPlan plan = detail::plan_replay(workload, options);
  std::vector<Result> results;
  results.reserve(plan.entries.size());
  for (const WorkloadEntry& entry : plan.entries) {
    results.push_back(detail::replay_header(entry, {}));
    detail::add_logged(results.back(), entry, plan);
  }
  return results;
}

}  // namespace flopwatch
