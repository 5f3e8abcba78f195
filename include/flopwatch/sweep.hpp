#pragma once

// Benchmarks over axes, the host backend and its roofs. Needs only the standard library.

#include "flopwatch/backends/host.hpp"      // IWYU pragma: export
#include "flopwatch/bench/sweep/sweep.hpp"  // IWYU pragma: export
#include "flopwatch/measure.hpp"            // IWYU pragma: export
#include "flopwatch/probes/roofs.hpp"       // IWYU pragma: export
#include "flopwatch/report/tables.hpp"      // IWYU pragma: export
