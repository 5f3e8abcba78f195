#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/cli/run_flags.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

/// `options` as the flags change them, once for each cache mode.
inline std::vector<BenchmarkOptions> options_from(const RunFlags& flags, BenchmarkOptions options,
                                                  const std::atomic<bool>& stop) {
  if (flags.max_seconds) {
    require_between("--max-time", *flags.max_seconds, 1e-9, 1e9);
    options.measure.max_seconds = options.compare.max_seconds = *flags.max_seconds;
    options.measure.min_samples = 1;
  }
  options.measure.stop = &stop;
  options.measure.once = options.measure.once || flags.once;
  options.seed = flags.seed;
  options.roofline = options.roofline && !flags.no_roofline;
  options.counters = options.counters && !flags.no_counters;
  if (!flags.kernel.empty()) options.kernel = flags.kernel;
  std::vector<BenchmarkOptions> all;
  for (const std::string& cache : flags.caches) {
    options.cache = in_context([] { return "--cache"; }, [&] { return parse_enum<Cache>(cache); });
    all.push_back(options);
  }
  return all;
}

}  // namespace flopwatch::detail
