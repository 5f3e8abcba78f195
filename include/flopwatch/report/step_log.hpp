#pragma once

// The progress lines of tf_cnn_benchmarks, to lay beside its published logs. They say "images" for any model,
// as it does.

#include <cmath>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/progress.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/harness/statistics.hpp"

namespace flopwatch::detail {

/// The line for a timed step, if it is the first or a tenth. It covers all timed steps so far.
inline std::optional<std::string> step_line(const Progress& progress) {
  if (progress.stage != Stage::timing || (progress.done != 1 && progress.done % 10 != 0)) return std::nullopt;
  const auto count = static_cast<double>(progress.step_seconds.size());
  const auto batch = static_cast<double>(progress.batch);
  std::vector<double> speeds;
  speeds.reserve(progress.step_seconds.size());
  for (const double seconds : progress.step_seconds) speeds.push_back(batch / seconds);
  const double mean = std::accumulate(speeds.begin(), speeds.end(), 0.0) / count;
  const double middle = median(speeds);
  double squares = 0;
  for (double& speed : speeds) {
    squares += (speed - mean) * (speed - mean);
    speed = std::fabs(speed - middle);
  }
  const double rate =
      batch * count / std::accumulate(progress.step_seconds.begin(), progress.step_seconds.end(), 0.0);
  return concat(progress.done, "\timages/sec: ", format_fixed(rate, 1), " +/- ",
                format_fixed(std::sqrt(squares) / count, 1),
                " (jitter = ", format_fixed(1.4826 * median(speeds), 1), ')',
                progress.loss ? '\t' + format_fixed(*progress.loss, 3) : "");
}

/// The closing line, from the wall time of the whole loop. Absent for a result that is not of timed steps.
inline std::optional<std::string> total_line(const Result& result) {
  if (!result.loop_seconds || !result.batch) return std::nullopt;
  // An epoch holds many batches, as does a step of several ranks.
  const double each = result.epochs_per_minute || result.parallel
                          ? result.items_per_second.value_or(0) * result.seconds.median
                          : static_cast<double>(*result.batch);
  const double items = each * static_cast<double>(result.seconds.samples.size());
  return "total images/sec: " + format_fixed(items / *result.loop_seconds, 2);
}

}  // namespace flopwatch::detail
