#pragma once

#include "flopwatch/bench/train/model_run.hpp"
#include "flopwatch/bench/train/train.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API Result train(const AnyBackend& device, const Network& network, DType dtype,
                           const RunOptions& options) {
  return detail::ModelRun(device, network, dtype, Mode::training, options).run();
}

FLOPWATCH_API Result infer(const AnyBackend& device, const Network& network, DType dtype,
                           const RunOptions& options) {
  return detail::ModelRun(device, network, dtype, Mode::inference, options).run();
}

}  // namespace flopwatch
