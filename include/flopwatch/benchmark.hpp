#pragma once

// Checked benchmarks of ops and models on any backend: flopwatch::benchmark, tune, train, infer,
// generate and describe. It needs only the standard library.

#include "flopwatch/bench/generate/generate.hpp"
#include "flopwatch/bench/train/describe.hpp"
#include "flopwatch/bench/train/train.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "flopwatch/report/batch_sweep.hpp"
