#pragma once

#include "flopwatch/bench/sweep/sweep.hpp"
#include "flopwatch/core/build.hpp"
#include "flopwatch/core/linkage.hpp"

namespace flopwatch {

/// All of a benchmark program's main function: `return fw::run_main(sweep, argc, argv);`. It handles SIGINT,
/// SIGTERM and SIGHUP while it runs, prints, and gives the exit status. The command line changes `defaults`.
[[nodiscard]] FLOPWATCH_API int run_main(const Sweep& sweep, int count, const char* const* arguments,
                                         const BenchmarkOptions& defaults = {},
                                         const detail::Build& build = detail::this_build);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/cli/run_main_impl.hpp"
#endif
