#pragma once

#include <vector>

#include "flopwatch/bench/suite/built_in_cases.hpp"
#include "flopwatch/models/with_math.hpp"
#include "flopwatch/zoo/catalog.hpp"

namespace flopwatch::detail {

/// A few kernels and models, which take about a minute on a small CPU. `options` give the seed, the stop
/// flag, the progress callback and any time limit per case.
inline std::vector<Case> tour_cases(const AnyBackend& device, DType dtype, RunOptions options) {
  BenchmarkOptions for_ops{.measure = {.max_seconds = options.max_seconds.value_or(1), .stop = options.stop},
                           .seed = options.seed,
                           .roofline = options.roofline};
  for_ops.energy = options.energy;
  for_ops.autotune_cache = options.autotune_cache;
  const bool slow = device.info().warnings.has(WarningCode::reference_backend);
  std::vector<Case> cases;
  const bool gpu = !device.info().architecture.empty();
  for (const Index side : {gpu ? 1024 : 256, gpu ? 8192 : 1024})
    cases.push_back(op_case(device, with_math(Op(Matmul{side, side, side}, dtype), options.math), for_ops));
  for (const ConvPass pass : {ConvPass::forward, ConvPass::backward_data, ConvPass::backward_weights}) {
    const Conv conv{.batch = slow ? 4 : 32,
                    .in_channels = 64,
                    .out_channels = 64,
                    .input = {56},
                    .kernel = {3},
                    .padding = {1},
                    .pass = pass,
                    .math = options.math};
    cases.push_back(op_case(device, Op(conv, dtype), for_ops));
  }
  const std::optional<double> limit = options.max_seconds;
  const auto add_model = [&](const Network& network, Mode mode, Index batch, double seconds) {
    options.batch = batch;
    options.max_seconds = limit.value_or(seconds);
    cases.push_back(model_case(device, network, dtype, mode, options));
  };
  const Index cpu_batch = slow ? 1 : 8;
  add_model(models::mlp(), Mode::training, slow ? 1024 : 8192, 4);
  add_model(models::resnet50(), Mode::inference, 1, 4);
  add_model(models::resnet50(), Mode::training, gpu ? 32 : cpu_batch, 12);
  return cases;
}

}  // namespace flopwatch::detail
