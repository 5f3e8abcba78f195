#pragma once

// Measures a device's roofs. Each probe runs for about a millisecond at a time, in turn with the others, and
// its best run counts: a disturbance can only slow it.

#include <optional>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/roofline.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/ops/roof_probes.hpp"

namespace flopwatch {

struct RoofOptions {
  double max_seconds = 1;  ///< For the probes' runs. Preparing them adds a fraction of a second.
  Math math = Math::ieee;
};

namespace detail {

FLOPWATCH_API void probe_compute_again(const AnyBackend& device, DType dtype, Math math);

/// Also probes a working set of that size, and gives its rates unless it is one for main memory.
FLOPWATCH_API std::optional<CacheRoof> probe_memory_again(const AnyBackend& device,
                                                          std::optional<double> working_set_bytes = {});

}  // namespace detail

/// Measures afresh. A roof that the backend has no probe for, or no memory for, is absent.
[[nodiscard]] FLOPWATCH_API Roofs measure_roofs(const AnyBackend& device, DType dtype = DType::f32,
                                                const RoofOptions& options = {});

/// The roofs of this backend, device, thread count and type. They are measured once in a process.
[[nodiscard]] FLOPWATCH_API Roofs roofs_of(const AnyBackend& device, DType dtype = DType::f32,
                                           Math math = Math::ieee);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/probes/roofs_impl.hpp"
#endif
