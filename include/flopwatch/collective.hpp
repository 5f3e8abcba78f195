#pragma once

// All-reduce, all-gather and broadcast between ranks: flopwatch::benchmark_collective.

#include "flopwatch/bench/ranks/collective.hpp"  // IWYU pragma: export
#include "flopwatch/report/tables.hpp"           // IWYU pragma: export
