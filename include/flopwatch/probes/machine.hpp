#pragma once

// Describes the machine and the build that a result comes from.

#include <string>
#include <string_view>

#include "flopwatch/core/build.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/machine.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API std::string version_text();

FLOPWATCH_API Machine probe_machine_at(std::string_view root, const Build& build = this_build);

}  // namespace detail

/// Text that is unknown is empty. `libraries` is left to the caller, who knows which backends ran.
FLOPWATCH_API Machine probe_machine(const detail::Build& build = detail::this_build);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/probes/machine_impl.hpp"
#endif
