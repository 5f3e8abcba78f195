#pragma once

// How long a benchmark is expected to take, from its counts and the device's roofs. The constants are typical
// of CPUs.

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include "flopwatch/bench/generate/options.hpp"
#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/bench/precision.hpp"
#include "flopwatch/bench/train/train.hpp"
#include "flopwatch/models/llama/counts.hpp"
#include "flopwatch/models/llama/layout.hpp"
#include "flopwatch/probes/roofs.hpp"

namespace flopwatch::detail {

struct UsualRates {
  double flops_per_second = 0;
  double bytes_per_second = 0;

  [[nodiscard]] double seconds(std::optional<Index> flops, Index bytes) const {
    return std::max(static_cast<double>(flops.value_or(0)) / flops_per_second,
                    static_cast<double>(bytes) / bytes_per_second);
  }

  /// Of choosing and checking the kernel of one op: each candidate runs a few times, on data made for it.
  [[nodiscard]] double preparation_seconds(std::optional<Index> flops, Index bytes) const {
    constexpr double bytes_made_per_second = 5e8;
    return (flops ? 0.08 + (12 * seconds(flops, bytes)) : 0.01) +
           (static_cast<double>(bytes) / bytes_made_per_second);
  }
};

/// The rates that kernels usually reach. Absent if the backend has no roofs.
inline std::optional<UsualRates> usual_rates(const AnyBackend& device, Precision precision) {
  constexpr double usual_share = 0.6;
  Roofs roofs = roofs_of(device, precision.dtype, precision.math);
  if (!roofs.flops_per_second) roofs = roofs_of(device);  // The type is emulated.
  if (!roofs.flops_per_second || !roofs.bytes_per_second) return std::nullopt;
  return UsualRates{usual_share * *roofs.flops_per_second, usual_share * *roofs.bytes_per_second};
}

inline double expected_seconds(const UsualRates& rates, const Op& op, const BenchmarkOptions& options) {
  const double call = rates.seconds(op.flops(), op.bytes());
  const MeasureOptions& measure = options.measure;
  // Sampling ends once it is precise, and short calls get there well before the limit.
  const double sampling = std::min(measure.max_seconds, measure.min_seconds + (200 * call));
  return rates.preparation_seconds(op.flops(), op.bytes()) + call +
         std::max(sampling, static_cast<double>(measure.min_samples) * call);
}

/// `step` is what `describe` gives for one training step. The number of timed steps must be set.
inline double expected_seconds(const UsualRates& rates, const Result& step, const RunOptions& options) {
  double one_step = 0;
  double preparation = 0;
  std::set<std::string> prepared;
  for (const ProfileRow& row : step.profile) {
    one_step += rates.seconds(row.flops, row.bytes);
    if (prepared.insert(row.op).second) preparation += rates.preparation_seconds(row.flops, row.bytes);
  }
  const auto batch = static_cast<double>(step.batch.value_or(1));
  const double sample =
      options.table ? one_step * static_cast<double>(options.table->rows) / batch : one_step;
  double warming = one_step * static_cast<double>(options.warmup.value_or(10));
  double timing = sample * static_cast<double>(options.steps.value_or(1));
  if (options.max_seconds) {
    if (!options.warmup) warming = std::min(warming, (*options.max_seconds / 10) + one_step);
    timing = std::min(timing, *options.max_seconds + sample);
  }
  return preparation + warming + timing;
}

/// The number of runs must be set.
inline double expected_seconds(const UsualRates& rates, const Llama& model, const DecoderSetup& setup,
                               const GenerateOptions& options) {
  const LlamaLayout layout(model, setup);
  const DecoderPrograms programs = lower_generation(model, setup, layout);
  const double speedup = setup.int8 ? 3 : 1;
  double run = 0;
  for (const DecoderWork& work : {prefill_work(programs, setup), decode_work(programs, setup)})
    run += std::max(work.flops / speedup / rates.flops_per_second, work.bytes / rates.bytes_per_second);
  const double timing = run * static_cast<double>(options.runs.value_or(1));
  return 5 + (static_cast<double>(layout.weight_bytes) / 5e8) +
         std::min(timing, options.max_seconds.value_or(timing) + run);
}

}  // namespace flopwatch::detail
