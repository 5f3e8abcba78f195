#pragma once

// Judges two results of separate runs, as pure functions. Other work on a machine can only slow a run, so the
// two are compared in their quietest stretches, and only a difference beyond what those differ by counts.

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/harness/statistics.hpp"

namespace flopwatch::detail {

struct RunVerdict {
  Verdict verdict = Verdict::unsure;
  double ratio = 1;          ///< New time over old.
  double spread = 0;         ///< The share by which the ratio may be off.
  std::string_view doubt{};  ///< Why it is unsure.
};

inline double best_pass(const Result& result) {
  double best = 1;
  for (const std::vector<double>& passes : result.repeats) {
    for (const double pass : passes) best = std::min(best, pass);
  }
  return best * result.seconds.median;
}

inline RunVerdict judge_between_runs(const Result& before, const Result& after, double threshold) {
  RunVerdict judged{.ratio = best_pass(after) / best_pass(before), .spread = 0.2};
  const double bound = 1 + std::max(threshold, judged.spread);
  if (judged.ratio > bound) {
    judged.verdict = Verdict::slower;
  } else if (judged.ratio * bound < 1) {
    judged.verdict = Verdict::faster;
  } else if (judged.ratio <= 1 + threshold) {
    judged.verdict = Verdict::same;
  } else {
    judged.doubt = "runs differ by as much; time both sides with --repeat 5, or use diff --run";
  }
  return judged;
}

}  // namespace flopwatch::detail
