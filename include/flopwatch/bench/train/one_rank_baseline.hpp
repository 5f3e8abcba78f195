#pragma once

// The rate of one rank alone, which the scaling efficiency of several is measured against.

#include <algorithm>
#include <atomic>
#include <functional>

#include "flopwatch/bench/ranks/topology.hpp"
#include "flopwatch/bench/train/step_loop.hpp"
#include "flopwatch/report/scaling.hpp"

namespace flopwatch::detail {

/// Rank 0 makes the same steps with no exchange, while the others sleep. Its weights then part from theirs.
inline void add_one_rank_baseline(Result& result, const AnyBackend& device, Topology& topology,
                                  PreparedSteps& work, const Steps& timed, const RunOptions& options,
                                  const std::function<void(Progress)>& report) {
  const Ranks& ranks = topology.ranks();
  RunOptions alone{.steps = std::min<Index>(std::ssize(timed.seconds), 20),
                   .warmup = 0,
                   .max_seconds = std::clamp(timed.wall_seconds / 2, 1e-9, 60.0),
                   .stop = options.stop,
                   .loss_scale = options.loss_scale};
  double rate = 0;
  std::atomic<double>& quiet_seconds = RanksParts(ranks).group->quiet_seconds;
  quiet_seconds = 2 * (alone.max_seconds.value_or(0) + result.seconds.median);
  on_every_rank(ranks, [&] {
    if (ranks.rank() != 0) return;
    report({Stage::timing_alone, 0, 1, alone.max_seconds});
    topology.communicator()->cut();
    try {
      const Steps steps = StepLoop(device, work, alone, nullptr).timed();
      if (!steps.seconds.empty())
        rate = static_cast<double>(work.items()) / ranks.size() / median(steps.seconds);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::failed_check) throw;
    }
  });
  rate = highest_of(ranks, rate);
  quiet_seconds = 0;
  if (rate > 0) {
    set_efficiency(result, rate);
  } else if (!stop_agreed(ranks, options.stop)) {
    result.warnings.add(WarningCode::no_efficiency,
                        "there is no scaling efficiency, since rank 0's numbers did not stay finite alone");
  }
}

}  // namespace flopwatch::detail
