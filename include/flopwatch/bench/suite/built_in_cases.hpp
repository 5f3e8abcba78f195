#pragma once

// An op or a model as one case of a run.

#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/bench/generate/generate.hpp"
#include "flopwatch/bench/generate/generation_run.hpp"
#include "flopwatch/bench/op/benchmark.hpp"
#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/bench/train/model_run.hpp"
#include "flopwatch/bench/train/run_request.hpp"
#include "flopwatch/bench/train/train.hpp"
#include "flopwatch/models/model.hpp"

namespace flopwatch::detail {

inline Case op_case(const AnyBackend& device, const Op& op, const BenchmarkOptions& options) {
  validate_options(options.measure);
  validate_options(options.energy);
  Case one{{}, [=] { return std::vector{benchmark(device, op, options)}; }, device.supports(op)};
  set_op_header(one.header, op, device.info(), options);
  return one;
}

/// Throws now for bad input, so that a sweep does not stop halfway for it.
inline Case model_case(const AnyBackend& device, const Network& network, DType dtype, Mode mode,
                       const RunOptions& options) {
  bool can_run = true;
  try {
    const ModelRun trial(device, network, dtype, mode, options);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::cannot_run) throw;
    can_run = false;
  }
  Case one{{.batch = batch_of(network, mode, options), .settings = run_settings(network, mode, options)},
           [=] { return std::vector{ModelRun(device, network, dtype, mode, options).run()}; },
           can_run};
  set_header(one.header, workload_name(network, mode), precision_name(dtype, options.math), device.info());
  return one;
}

inline Case generation_case(const AnyBackend& device, const Llama& model, DType dtype,
                            const GenerateOptions& options) {
  const GenerationRun trial(device, model, dtype, options);
  Case one{trial.named(), [=] { return std::vector{generate(device, model, dtype, options)}; }};
  try {
    trial.admit();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::cannot_run) throw;
    one.can_run = false;
  }
  return one;
}

/// The type of a generation, where none is asked for: a GPU's matrix units need 16 bits.
inline std::string usual_generation_dtype(const DeviceInfo& device) {
  return is_queued(device) ? "f16" : "f32";
}

}  // namespace flopwatch::detail
