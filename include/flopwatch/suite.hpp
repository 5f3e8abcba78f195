#pragma once

// The named sets of benchmarks: flopwatch::Suite. Needs nlohmann/json.

#include "flopwatch/bench/suite/suite.hpp"  // IWYU pragma: export
#include "flopwatch/ops.hpp"
#include "flopwatch/report/tables.hpp"  // IWYU pragma: export
