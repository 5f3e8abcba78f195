#pragma once

// Completes a tuning with what the race cannot know: why a candidate failed, and which op was tuned.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/bench/op/tuning.hpp"
#include "flopwatch/tune/choose_kernel.hpp"

namespace flopwatch::detail {

/// `op` is the one that the user gave. Without `ranked`, the first candidate merely stands for the best.
inline void add_outcomes(Tuning& tuning, const Op& op, const std::vector<Choice>& choices, bool ranked) {
  for (Result& result : tuning.ranking) {
    if (result.status != Status::failed) continue;
    const bool threw = std::ranges::any_of(choices, [&](const Choice& choice) {
      return choice.threw && choice.kernel.name == result.implementation;
    });
    const bool wrong = !threw && result.check && !result.check->passed;
    result.placing = {.outcome = wrong ? RankOutcome::failed_check : RankOutcome::threw,
                      .rounds = result.placing ? result.placing->rounds : 0};
  }
  tuning.best.placing.reset();
  const std::optional<Placing>& first = tuning.ranking.front().placing;
  const bool is_unfinished = first && first->outcome == RankOutcome::interrupted;
  if (ranked && !is_unfinished) tuning.best.tuned_op = op.text();
  if (is_unfinished)
    tuning.best.warnings.add(
        WarningCode::no_winner,
        "there is no winner, since the tuning was stopped; this candidate led until then");
}

}  // namespace flopwatch::detail
