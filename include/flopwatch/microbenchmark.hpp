#pragma once

// Checked benchmarks of single ops on any backend: flopwatch::benchmark and tune. It leaves out whole models,
// and so compiles sooner than benchmark.hpp.

#include "flopwatch/bench/op/benchmark.hpp"     // IWYU pragma: export
#include "flopwatch/bench/op/own_kernel.hpp"    // IWYU pragma: export
#include "flopwatch/bench/op/tuning_table.hpp"  // IWYU pragma: export
#include "flopwatch/check/function_op.hpp"      // IWYU pragma: export
#include "flopwatch/check/verify.hpp"           // IWYU pragma: export
#include "flopwatch/energy.hpp"                 // IWYU pragma: export
#include "flopwatch/ops.hpp"                    // IWYU pragma: export
#include "flopwatch/report/tables.hpp"          // IWYU pragma: export
