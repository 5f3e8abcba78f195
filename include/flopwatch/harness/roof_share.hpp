#pragma once

// Places a result under a device's roofs. Every result gets its roofline here.

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/roofline.hpp"
#include "flopwatch/core/text.hpp"

namespace flopwatch::detail {

/// A probe and a kernel can differ by this factor when both run at the device's limit.
inline constexpr double highest_share = 1.05;

/// What one call cannot do without.
struct Demand {
  double flops = 0;
  double bytes = 0;
  double read_bytes = 0;  ///< Those of `bytes` that are known to be reads.
  /// Set if each call uses the same data, which a cache may then hold.
  std::optional<double> working_set_bytes{};
};

/// All that a result itself tells. Its bytes may count each one twice, as a read and as a write.
inline Demand demand_of(const Result& result) {
  return {result.flops.value_or(0), result.bytes.value_or(0), 0, result.bytes.value_or(0) / 2};
}

/// The rates of the largest working set that is no larger than this one, so that they stay an upper bound.
/// Null for one that the caches cannot hold.
inline const CacheRoof* cache_for(const Roofs& roofs, double working_set_bytes) {
  if (roofs.cache_bytes && working_set_bytes > static_cast<double>(*roofs.cache_bytes)) return nullptr;
  const CacheRoof* found = nullptr;
  for (const CacheRoof& cache : roofs.caches) {
    if (found == nullptr || static_cast<double>(cache.working_set_bytes) <= working_set_bytes) found = &cache;
  }
  return found;
}

/// Absent if a roof that the demand needs is.
inline std::optional<Roofline> roofline_of(const Demand& demand, const Roofs& roofs, double seconds) {
  const bool computes = demand.flops > 0;
  const bool moves = demand.bytes > 0;
  if ((computes && !roofs.flops_per_second) || (moves && !roofs.bytes_per_second) || (!computes && !moves))
    return std::nullopt;
  Roofline line{roofs.flops_per_second, roofs.bytes_per_second};
  line.peak_flops_per_second = roofs.peak_flops_per_second;
  line.peak_bytes_per_second = roofs.peak_bytes_per_second;
  line.memory_bytes_per_second = roofs.bytes_per_second;
  line.memory_read_bytes_per_second = roofs.read_bytes_per_second;
  const double compute = computes ? demand.flops / *roofs.flops_per_second : 0;
  double memory = 0;
  if (moves) {
    const auto least_seconds = [&](double both, double reads) {
      return std::max(demand.bytes / both, demand.read_bytes / reads);
    };
    memory =
        least_seconds(*roofs.bytes_per_second, roofs.read_bytes_per_second.value_or(*roofs.bytes_per_second));
    const CacheRoof* const cache =
        demand.working_set_bytes ? cache_for(roofs, *demand.working_set_bytes) : nullptr;
    if (cache != nullptr && memory > compute) {
      const double cached = least_seconds(cache->bytes_per_second, cache->read_bytes_per_second);
      line.in_cache = cached < memory;
      memory = std::min(memory, cached);
    }
    line.bytes_per_second = demand.bytes / memory;
  }
  line.bound = memory > compute ? Bound::memory : Bound::compute;
  line.fraction = std::max(compute, memory) / seconds;
  return line;
}

inline constexpr std::string_view disturbed_roof_reason =
    "other programs took the CPUs each time that a roof was probed; end them, or use fewer threads";

/// Measures the roof that binds once more, and gives all roofs as they then are.
using ProbeAgain = std::function<Roofs(Bound)>;

inline std::string passed_roof_reason(const Roofline& line, bool probed_again) {
  std::string_view cause = "compute roof: the FLOP count is too high, or the algorithm skips work";
  if (line.bound == Bound::memory) {
    cause = line.in_cache ? "cache's roof: the byte count is too high"
                          : "memory roof: the data stays in a cache, or the byte count is too high";
  }
  return concat("the rate would be ", format_percent(line.fraction), " of the ", cause,
                probed_again ? "; or else the machine was busy each time that the roof was probed"
                             : "; or else the roof was measured on fewer threads, or on a busier machine");
}

/// A roof that the result passes is probed again, if it can be. A share that stays too high is withheld, and
/// returned. Does nothing to a result without rates.
inline std::optional<Roofline> set_roofline(Result& result, const Demand& demand, const Roofs& roofs,
                                            const ProbeAgain& probe_again = {}) {
  if (!result.flops_per_second && !result.bytes_per_second) return std::nullopt;
  std::optional<Roofline> line = roofline_of(demand, roofs, result.seconds.median);
  std::optional<Bound> probed;
  // Once one roof is raised, the other may be the one that binds.
  for (int turn = 0; turn < 2 && probe_again && line && line->fraction > 1 && line->bound != probed; ++turn) {
    probed = line->bound;
    line = roofline_of(demand, probe_again(line->bound), result.seconds.median);
  }
  const bool is_absent = !line && roofs.disturbed;
  if (!is_absent && (!line || line->fraction <= highest_share)) {
    result.roofline = line;
    return std::nullopt;
  }
  result.roofline_reason =
      line ? passed_roof_reason(*line, probed.has_value()) : concat(disturbed_roof_reason);
  add_warning(result.warnings, WarningCode::roof_withheld,
              {"the share of the roof is withheld, since ", result.roofline_reason});
  result.roofline.reset();
  return line;
}

}  // namespace flopwatch::detail
