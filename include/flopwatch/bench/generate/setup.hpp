#pragma once

// How the choices that a generation leaves open are made, and whether it fits.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/bench/generate/options.hpp"
#include "flopwatch/core/random.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/models/llama/counts.hpp"
#include "flopwatch/system/all.hpp"

namespace flopwatch::detail {

template <>
struct EnumNames<Quantize> {
  static constexpr std::array<std::string_view, 2> names{"none", "int4"};
};

inline void require_count(std::string_view name, Index value, double most) {
  require_between(name, static_cast<double>(value), 1, most);
}

inline void require_prompts(const Llama& model, const GenerateOptions& options, const DecoderSetup& setup) {
  const Index count = std::ssize(options.prompts);
  if (count > 1 && count != setup.batch)
    bad_input("there are ", count, " prompts for a batch of ", setup.batch,
              "; give one, or one for each sequence");
  for (const std::vector<Index>& prompt : options.prompts) {
    if (std::ssize(prompt) != setup.prompt_tokens)
      bad_input("a prompt has ", prompt.size(), " tokens, and each must have ", setup.prompt_tokens);
    for (const Index id : prompt) {
      if (id < 0 || id >= model.vocabulary)
        bad_input("the prompt holds the id ", id, ", and those of ", printable(model.name), " are from 0 to ",
                  model.vocabulary - 1);
    }
  }
}

/// Absent for float weights.
inline std::optional<Index> group_of(const Llama& model, const GenerateOptions& options) {
  if (const std::optional<Index> stored = model.weights.awq_group) {
    if (options.group.value_or(*stored) != *stored)
      bad_input("the checkpoint is quantised in groups of ", *stored, "; leave the group out");
    return stored;
  }
  if (options.quantize == Quantize::none) {
    if (options.group) bad_input("only 4-bit weights have groups; quantise to int4, or leave the group out");
    if (options.exact_activations)
      bad_input(
          "activations are rounded only beside 4-bit weights; quantise to int4, or leave exact activations "
          "out");
    return std::nullopt;
  }
  if (options.group) return options.group;
  const Index sizes = model.hidden | model.feed_forward | (model.heads * model.head_size);
  return std::clamp<Index>(sizes & -sizes, 32, 128);
}

/// Chunks are of equal length as far as may be, and hold so many rows that the products are efficient.
inline Index chunk_of(const DeviceInfo& device, const GenerateOptions& options, Index batch,
                      Index prompt_tokens) {
  if (options.chunk) return std::min(*options.chunk, prompt_tokens);
  const Index most = std::max<Index>((is_queued(device) ? 2048 : 512) / batch, 1);
  return divide_up(prompt_tokens, divide_up(prompt_tokens, most));
}

/// Throws bad_input for whatever is wrong on any machine.
inline DecoderSetup settle_generation(const DeviceInfo& device, const Llama& model, DType dtype,
                                      const GenerateOptions& options) {
  require_valid(model);
  const bool given = !options.prompts.empty();
  DecoderSetup setup{
      .batch = options.batch.value_or(given ? std::ssize(options.prompts) : 1),
      .prompt_tokens = options.prompt_tokens.value_or(given ? std::ssize(options.prompts[0]) : 100),
      .output_tokens = options.output_tokens,
      .dtype = float_type(dtype),
      .group = group_of(model, options),
      .math = options.math,
      .part = {options.split, options.ranks.rank(), options.ranks.size()}};
  require_count("the batch", setup.batch, 65536);
  require_count("the number of prompt tokens", setup.prompt_tokens, 1e8);
  require_count("the number of output tokens", setup.output_tokens, 1e6);
  require_count("the chunk", options.chunk.value_or(1), 1e8);
  require_count("the number of runs", options.runs.value_or(1), 1000);
  require_between("the time limit in seconds", options.max_seconds.value_or(1), 1e-9, 1e9);
  require_prompts(model, options, setup);
  require_math(options.math, dtype);
  setup.chunk = chunk_of(device, options, setup.batch, setup.prompt_tokens);
  const bool narrows = setup.group && size_of(dtype) > 2;
  setup.cache_dtype = float_type(options.cache_dtype.value_or(narrows ? DType::f16 : dtype));
  setup.table_dtype = narrows ? float_type(model.weights.table_dtype) : dtype;
  if (!setup.group) {
    require_split(model, setup.part, setup.group);
    return setup;
  }
  if (options.math != Math::ieee) bad_input("4-bit weights have no TF32 form; use f16 or bf16");
  for (const LlamaLinear& linear : linear_layers(model)) {
    in_context(
        [&] { return concat("the ", linear.name, " of ", printable(model.name), " cannot have 4 bits"); },
        [&] { return Int4Matmul{1, linear.outputs, linear.inputs, *setup.group}.operands(); });
  }
  require_split(model, setup.part, setup.group);
  return setup;
}

/// With 8-bit activations where the device has them.
inline DecoderSetup settle_generation(const AnyBackend& device, const Llama& model, DType dtype,
                                      const GenerateOptions& options) {
  DecoderSetup setup = settle_generation(device.info(), model, dtype, options);
  setup.int8 = setup.group && !options.exact_activations &&
               device.supports(Op(Int4Matmul{.m = 1, .n = 16, .k = 128, .int8 = true}, dtype));
  return setup;
}

inline std::string generation_name(const Llama& model, const DecoderSetup& setup) {
  return concat(printable(model.name), ", batch ", setup.batch, ", ", setup.prompt_tokens, '+',
                setup.output_tokens, " tokens");
}

inline void require_context(const Llama& model, const DecoderSetup& setup) {
  if (setup.capacity() > model.context)
    cannot_run(generation_name(model, setup), " is beyond the model's context of ", model.context,
               "; use fewer tokens");
}

/// With this batch in place of the setup's.
inline Footprint generation_footprint(const Llama& model, DecoderSetup setup, const GenerateOptions& options,
                                      const DeviceInfo& device, Index batch) {
  setup.batch = batch;
  setup.chunk = chunk_of(device, options, batch, setup.prompt_tokens);
  return estimate_footprint(model, setup, device);
}

/// Throws cannot_run unless the generation fits the model's context and the device, before anything is
/// loaded.
inline void admit_generation(const AnyBackend& device, const Llama& model, const DecoderSetup& setup,
                             const GenerateOptions& options) {
  require_context(model, setup);
  const std::string what = generation_name(model, setup);
  for (const Call& call : LlamaLowerer(model, setup, LlamaLayout(model, setup), decode_step).lower().calls) {
    if (!is_transfer(call)) require_support(device, call.op);
  }
  const Index logit_bytes =
      product({setup.batch, setup.output_tokens, model.vocabulary, size_of(DType::f32)});
  if (options.logits != nullptr && logit_bytes > free_memory_bytes().value_or(largest_index) / 2)
    cannot_run(what, " gives ", format_bytes(logit_bytes),
               " of logits, which is too much to keep; use fewer tokens");
  const DeviceInfo info = device.info();
  require_fit(
      what, setup.batch, device.free_bytes(), 0,
      [&](Index batch) { return generation_footprint(model, setup, options, info, batch); },
      setup.group ? "use fewer tokens or a smaller model" : "use 4-bit weights or fewer tokens");
}

inline Settings generation_settings(const DecoderSetup& setup, const GenerateOptions& options) {
  Settings settings{{"prompt_tokens", concat(setup.prompt_tokens)},
                    {"output_tokens", concat(setup.output_tokens)}};
  if (setup.group) settings["weights"] = "int4";
  if (setup.group.value_or(128) != 128) settings["group"] = concat(setup.group.value_or(0));
  if (setup.int8) settings["activations"] = "int8";
  if (options.cache_dtype) settings["cache_dtype"] = name_of(setup.cache_dtype);
  if (setup.part.ranks > 1) {
    settings["ranks"] = concat(setup.part.ranks);
    settings["parallel"] = enum_name(setup.part.split);
  }
  if (options.chunk) settings["chunk"] = concat(setup.chunk);
  return settings;
}

inline std::vector<std::vector<Index>> prompts_of(const Llama& model, const DecoderSetup& setup,
                                                  const GenerateOptions& options) {
  if (options.prompts.size() > 1) return options.prompts;
  std::vector prompts(to_size(setup.batch),
                      options.prompts.empty() ? std::vector<Index>() : options.prompts[0]);
  Random random(options.seed, "prompts");
  for (std::vector<Index>& prompt : prompts) {
    while (std::ssize(prompt) < setup.prompt_tokens)
      prompt.push_back(random.between(0, model.vocabulary - 1));
  }
  return prompts;
}

}  // namespace flopwatch::detail
