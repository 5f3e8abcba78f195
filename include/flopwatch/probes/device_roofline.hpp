#pragma once

// Holds a result against the roofs that this process has measured on a device.

#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "flopwatch/harness/roof_share.hpp"
#include "flopwatch/probes/roofs.hpp"

namespace flopwatch::detail {

/// The FLOPs that are computed in each type and mode.
using FlopsByArithmetic = std::map<std::pair<DType, Math>, double>;

/// The device's roofs, where that for compute is the mean over the types, by their FLOPs. With no type there
/// is no compute roof.
inline Roofs roofs_for(const AnyBackend& device, const FlopsByArithmetic& work) {
  if (work.size() == 1) return roofs_of(device, work.begin()->first.first, work.begin()->first.second);
  Roofs roofs = roofs_of(device);
  roofs.flops_per_second = roofs.peak_flops_per_second = std::nullopt;
  double all_flops = 0;
  double seconds = 0;
  for (const auto& [arithmetic, flops] : work) {
    const Roofs own = roofs_of(device, arithmetic.first, arithmetic.second);
    const std::optional<double> roof = own.flops_per_second;
    roofs.disturbed = roofs.disturbed || own.disturbed;
    if (!roof) return roofs;
    all_flops += flops;
    seconds += flops / *roof;
  }
  if (seconds > 0) roofs.flops_per_second = all_flops / seconds;
  return roofs;
}

/// Returns the share if it is withheld.
inline std::optional<Roofline> set_roofline(Result& result, const Demand& demand, const AnyBackend& device,
                                            const FlopsByArithmetic& work) {
  std::optional<CacheRoof> own;
  const Roofs known = roofs_for(device, work);
  const std::optional<Roofline> withheld = set_roofline(result, demand, known, [&](Bound passed) {
    if (passed == Bound::memory) {
      own = probe_memory_again(device, demand.working_set_bytes);
    } else {
      for (const auto& entry : work) probe_compute_again(device, entry.first.first, entry.first.second);
    }
    Roofs roofs = roofs_for(device, work);
    // A working set that is a little larger than the caches finds a part of its data in them.
    const std::optional<Roofline> line = roofline_of(demand, roofs, result.seconds.median);
    if (own && line && line->fraction > 1 && line->bound == Bound::memory && !line->in_cache) {
      roofs.caches = {*own};
      roofs.cache_bytes.reset();
    }
    return roofs;
  });
  if (!known.caches.empty()) result.probe_memory_bytes = known.caches.back().working_set_bytes;
  return withheld;
}

}  // namespace flopwatch::detail
