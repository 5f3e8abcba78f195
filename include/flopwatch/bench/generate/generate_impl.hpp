#pragma once

#include "flopwatch/bench/generate/generate.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/generate/generation_run.hpp"

namespace flopwatch {

FLOPWATCH_API Result describe(const Llama& model, DType dtype, const GenerateOptions& options) {
  const detail::DecoderSetup setup = detail::settle_generation(DeviceInfo{}, model, dtype, options);
  require_context(model, setup);
  const detail::DecoderPrograms programs = lower_generation(model, setup, detail::LlamaLayout(model, setup));
  const detail::DecoderWork prefill = prefill_work(programs, setup);
  const detail::DecoderWork decode = decode_work(programs, setup);
  const detail::Program& step = setup.output_tokens > 1 ? programs.decode : programs.last_chunk;
  Result result{.batch = setup.batch,
                .item_unit = "tokens",
                .settings = generation_settings(setup, options),
                .flops = prefill.flops + decode.flops,
                .bytes = prefill.bytes + decode.bytes,
                .peak_memory_bytes = estimate_footprint(model, setup, detail::any_device(false)).peak(),
                .parameters = detail::parameter_count(model),
                .profile = profile_rows(step)};
  detail::set_gpu_cost(result, step);
  detail::set_header(result, model.name + " generation", name_of(dtype), {});
  return result;
}

FLOPWATCH_API Result generate(const AnyBackend& device, const Llama& model, DType dtype,
                              const GenerateOptions& options) {
  return detail::GenerationRun(device, model, dtype, options).run();
}

}  // namespace flopwatch
