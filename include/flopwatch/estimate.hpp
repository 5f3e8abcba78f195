#pragma once

// Upper bounds on a model's throughput, and its memory, on devices that you need not have:
// flopwatch::estimate. Needs nlohmann/json.

#include "flopwatch/estimate/device_files.hpp"  // IWYU pragma: export
#include "flopwatch/estimate/estimate.hpp"      // IWYU pragma: export
#include "flopwatch/models.hpp"                 // IWYU pragma: export
#include "flopwatch/ops.hpp"
#include "flopwatch/report/tables.hpp"  // IWYU pragma: export
