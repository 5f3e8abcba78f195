#pragma once

// Checks and times each op of a workload, and ranks them.

#include <functional>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/replay/replay_list.hpp"

namespace flopwatch {

namespace detail {

/// Hands `after` the result of each entry, as soon as it is there.
FLOPWATCH_API void replay_entries(const AnyBackend& device, const Workload& workload, ReplayOptions options,
                                  CaseRunner& runner, const std::function<void(Result)>& after);

FLOPWATCH_API void rank_replayed(std::vector<Result>& results);

}  // namespace detail

/// A result for each op and pass, by falling total time, and then those that were skipped. Products that were
/// logged with TF32 run in f32 on a device without it. After a device fault, the remaining ops are left out.
[[nodiscard]] FLOPWATCH_API std::vector<Result> replay(const AnyBackend& device, const Workload& workload,
                                                       const ReplayOptions& options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/replay/replay_impl.hpp"
#endif
