#pragma once

#include <string>
#include <utility>

#include "flopwatch/device/backend.hpp"
#include "flopwatch/system/caches.hpp"
#include "flopwatch/system/cpu.hpp"

namespace flopwatch::detail {

/// Returns what every CPU backend says of itself.
inline DeviceInfo cpu_info(std::string backend, int threads) {
  DeviceInfo info{.backend = std::move(backend),
                  .device = cpu_name(),
                  .threads = threads,
                  .clock = "wall",
                  .cache_bytes = last_cache_bytes(),
                  .kind = DeviceKind::cpu};
  if (const int cpus = usable_cpus(); threads > cpus)
    info.warnings.add(WarningCode::oversubscribed,
                      concat(threads, " threads share ", cpus,
                             " CPUs, which can be many times slower than one thread each"));
  return info;
}

}  // namespace flopwatch::detail
