#pragma once

// Tells a rate that the device cannot reach from one that only a low roof makes look so.

#include <string>

#include "flopwatch/core/result.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/system/address_sanitizer.hpp"

namespace flopwatch::detail {

/// The probes fall short on a busy machine, and in a build that is not optimised or is instrumented.
inline bool are_roofs_trusted(const Warnings& warnings) {
#ifdef __OPTIMIZE__
  constexpr bool optimized = true;
#else
  constexpr bool optimized = false;
#endif
  return optimized && !under_address_sanitizer() && !warnings.has(WarningCode::busy_machine) &&
         !warnings.has(WarningCode::unoptimized) && !warnings.has(WarningCode::idle_matrix_units);
}

/// Empty if a kernel that does all of the op's work could be at this share of a roof that was just probed. A
/// clock moves by less than a quarter, but the probes of the caches have only a few working sets.
inline std::string ruled_out_reason(const Roofline& line, const Kernel& kernel) {
  const bool computes = line.bound == Bound::compute;
  if (line.fraction <= (computes ? 1.25 : 2) || (computes && kernel.algorithm != Algorithm::direct))
    return {};
  return concat("its rate would be ", format_percent(line.fraction), " of the ",
                computes ? "compute" : "memory",
                " roof, so it did not do all of the work in the time that was measured",
                computes ? "; if it saves multiplications, state its `algorithm`" : "");
}

}  // namespace flopwatch::detail
