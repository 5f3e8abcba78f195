#pragma once

// Checks and times one collective at one size.

#include "flopwatch/bench/ranks/collective_options.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/ranks.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/device/any_backend.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API void require_several(const Ranks& ranks);

}  // namespace detail

/// Every rank must call it. `bytes` are those of the whole result, so in an all-gather each rank gives a part
/// of them; they are rounded to whole elements. A size that does not fit gives a skipped result.
[[nodiscard]] FLOPWATCH_API Result benchmark_collective(const AnyBackend& device, const Ranks& ranks,
                                                        Collective collective, Index bytes,
                                                        const CollectiveOptions& options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/ranks/collective_impl.hpp"
#endif
