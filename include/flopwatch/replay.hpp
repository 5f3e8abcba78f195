#pragma once

// An application's own kernels, from its log: flopwatch::read_workload and flopwatch::replay. Needs
// RapidJSON.

#include "flopwatch/ops.hpp"
#include "flopwatch/replay/replay.hpp"  // IWYU pragma: export
#include "flopwatch/report/tables.hpp"  // IWYU pragma: export
