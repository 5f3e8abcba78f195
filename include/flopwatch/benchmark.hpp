#pragma once

// Checked benchmarks of ops and models on any backend: flopwatch::benchmark, tune, train, infer,
// generate and describe. Needs Eigen.

#include "flopwatch/bench/generate/generate.hpp"
#include "flopwatch/bench/op/benchmark.hpp"
#include "flopwatch/bench/op/own_kernel.hpp"
#include "flopwatch/bench/train/describe.hpp"
#include "flopwatch/bench/train/train.hpp"
#include "flopwatch/energy.hpp"
#include "flopwatch/measure.hpp"
#include "flopwatch/ops.hpp"
#include "flopwatch/report/batch_sweep.hpp"
#include "flopwatch/report/tables.hpp"
