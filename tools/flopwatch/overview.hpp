#pragma once

// The commands that run nothing: info, list and describe.

#include <string>
#include <vector>

#include "devices.hpp"
#include "flopwatch/bench/precision.hpp"
#include "flopwatch/bench/train/describe.hpp"
#include "flopwatch/cli/console.hpp"
#include "flopwatch/estimate/workload_counts.hpp"
#include "flopwatch/harness/roof_share.hpp"
#include "flopwatch/probes/roofs.hpp"
#include "flopwatch/report/cells.hpp"
#include "flopwatch/report/tables.hpp"
#include "flopwatch/zoo/catalog.hpp"
#include "generate_job.hpp"
#include "request.hpp"

namespace flopwatch::command {

using detail::Console;
using detail::Precision;

inline Precision parse_precision(const std::string& name) {
  return detail::in_context([] { return "--dtype"; }, [&] { return detail::parse_precision(name); });
}

inline Network make_network(const Request& request) {
  if (find_preset(request.subjects.at(0)))
    detail::bad_input(request.subjects.at(0), " only generates; use `flopwatch generate`");
  return models::by_name(request.subjects.at(0), {.classes = request.classes,
                                                  .image_size = request.image_size,
                                                  .sequence_length = request.sequence_length,
                                                  .widths = request.widths,
                                                  .dropout = request.dropout});
}

inline std::string grouped_digits(Index number) {
  std::string text = detail::concat(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(text.begin() + at, ',');
  return text;
}

inline std::string device_line(const DeviceInfo& info, bool with_threads) {
  std::string line = info.backend + " on " + detail::printable(info.device);
  if (!info.architecture.empty())
    line += detail::concat(", ", info.architecture, ", ", detail::si_cell(info.memory_bytes, "B"));
  if (with_threads && info.threads)
    line += detail::concat(", ", *info.threads, *info.threads == 1 ? " thread (" : " threads (",
                           info.threading, ')');
  return line;
}

inline std::string roofs_text(const Roofs& roofs, const std::string& type) {
  const auto rated = [](const std::optional<double>& peak, std::string_view unit) {
    return peak ? detail::concat(" (peak by its attributes ", detail::si_cell(peak, unit), ')') : "";
  };
  std::vector<std::string> parts{
      detail::concat(roofs.flops_per_second ? detail::si_cell(roofs.flops_per_second, "FLOP/s") : "n/a",
                     " in ", type, rated(roofs.peak_flops_per_second, "FLOP/s"))};
  if (roofs.bytes_per_second) {
    parts.push_back(detail::concat("memory ", detail::si_cell(roofs.read_bytes_per_second, "B/s"), " read, ",
                                   detail::si_cell(roofs.bytes_per_second, "B/s"), " read and written",
                                   rated(roofs.peak_bytes_per_second, "B/s")));
  }
  if (roofs.disturbed)
    parts.push_back(detail::concat("some are withheld, since ", detail::disturbed_roof_reason));
  return detail::join(parts, "; ");
}

/// Every type that the device has a compute roof for, but for f32, whose line shows the memory's as well.
inline std::vector<Precision> other_native_types(const AnyBackend& backend) {
  std::vector<Precision> types{
      {DType::f64}, {DType::f32, Math::tf32}, {DType::f16}, {DType::bf16}, {DType::u8}};
  std::erase_if(types, [&](const Precision& type) {
    return !backend.supports(Op(PeakFlops{1, type.dtype, type.math}));
  });
  return types;
}

/// With the roofs of each of `dtypes`, and the compute roofs of `others`.
inline std::string machine_text(const AnyBackend& backend, const std::vector<std::string>& dtypes,
                                const std::vector<Precision>& others = {}) {
  const DeviceInfo device = backend.info();
  const Machine machine = probe_machine();
  std::string text;
  const auto add = [&](std::string name, const std::string& value) {
    name.resize(std::max<std::size_t>(name.size() + 1, 10), ' ');
    text += name + (value.empty() ? "n/a" : detail::printable(value)) + '\n';
  };
  add("cpu", detail::concat(machine.cpu, ", ", machine.cpus, " usable",
                            machine.instruction_sets.empty() ? "" : ", ", machine.instruction_sets));
  add("memory", detail::si_cell(machine.memory_bytes, "B"));
  add("system", machine.os);
  add("compiler",
      machine.compiler_flags.empty() ? machine.compiler : machine.compiler + ' ' + machine.compiler_flags);
  add("backend", device_line(device, true));
  for (const auto& [name, version] : device.libraries) add(name, version);
  for (const std::string& name : dtypes) {
    const Precision precision = parse_precision(name);
    add("roofs", roofs_text(roofs_of(backend, precision.dtype, precision.math), name));
  }
  for (const auto& [dtype, math] : others) {
    Roofs roofs = roofs_of(backend, dtype, math);
    roofs.bytes_per_second.reset();
    add("roofs", roofs_text(roofs, dtype == DType::u8 ? "8-bit integers"
                                                      : std::string(detail::precision_name(dtype, math))));
  }
  for (const auto& [name, value] : machine.environment) add("variable", detail::concat(name, '=', value));
  return text;
}

inline std::vector<Result> list_models(Console& console) {
  detail::TextTable table({"model", ">parameters", ">forward, per item", "what it is"});
  std::vector<Result> results;
  for (const detail::CatalogEntry& entry : detail::catalog) {
    const Result& result = results.emplace_back(describe(entry.make({})));
    table.add({std::string(entry.name), grouped_digits(result.parameters.value_or(0)),
               detail::si_cell(result.flops, "FLOP"), std::string(entry.summary)});
  }
  for (const Llama& model : detail::llama_presets()) {
    const Result& result =
        results.emplace_back(describe(model, DType::f32, {.prompt_tokens = 1, .output_tokens = 1}));
    table.add({model.name, grouped_digits(result.parameters.value_or(0)),
               detail::si_cell(result.flops, "FLOP"), "a Llama, for `flopwatch generate`"});
  }
  console.print(table.text());
  return results;
}

/// A network's name wins over a folder's.
inline bool names_llama(const Request& request) {
  const std::string& name = request.subjects.at(0);
  std::error_code ignored;
  const bool is_network = std::ranges::count(models::names(), name) > 0;
  return find_preset(name) || (!is_network && std::filesystem::exists(name, ignored));
}

inline bool has_network_flags(const Request& request) {
  return request.classes || request.image_size || request.sequence_length || request.widths ||
         request.dropout;
}

inline void require_no_llama_flags(const Request& request) {
  if (request.prompt_tokens || request.output_tokens || request.quantize != "none" || request.group ||
      request.exact_activations || !request.cache_dtype.empty() || request.chunk)
    detail::bad_input("only a Llama has prompts, outputs and quantised weights; leave those flags out");
}

/// The command knows its backend, so it can count the copies that a CPU's kernels make.
template <class Counter>
Result with_planned_memory(Result result, const Counter& counter, const Request& request) {
  result.peak_memory_bytes = counter.memory(chooses_cpu(request), result.batch.value_or(1)).peak();
  return result;
}

inline Result describe_one(const Request& request, DType dtype, std::optional<Index> batch) {
  if (request.mode != "infer" && request.mode != "train")
    detail::bad_input("--mode: ", detail::in_quotes(request.mode), " is not infer or train");
  if (names_llama(request)) {
    if (request.mode == "train" || has_network_flags(request))
      detail::bad_input(request.subjects.at(0),
                        " takes only --batch, --prompt-tokens, --output-tokens and --quantize");
    GenerateOptions options = generate_options(request);
    options.batch = batch;
    const Llama model = make_llama(request, false);
    return with_planned_memory(describe(model, dtype, options),
                               detail::GenerationCounter(model, dtype, options), request);
  }
  require_no_llama_flags(request);
  const Network network = make_network(request);
  const Mode mode = request.mode == "train" ? Mode::training : Mode::inference;
  const RunOptions options{.batch = batch};
  return with_planned_memory(describe(network, mode, dtype, {batch}),
                             detail::NetworkCounter(network, dtype, mode, options), request);
}

/// Without a value where none was given.
inline std::vector<std::optional<Index>> batches_of(const Request& request) {
  if (request.batches.empty()) return {std::nullopt};
  return {request.batches.begin(), request.batches.end()};
}

inline std::vector<Result> describe_model(const Request& request, Console& console) {
  std::vector<Result> results;
  for (const std::string& name : request.dtypes) {
    const Precision precision = parse_precision(name);
    if (precision.math == Math::tf32) detail::bad_input("--dtype: tf32 has the counts of f32; describe that");
    for (const std::optional<Index> batch : batches_of(request))
      results.push_back(describe_one(request, precision.dtype, batch));
  }
  if (results.size() == 1) console.print(profile_table(results[0].profile) + '\n');
  detail::TextTable table({"name", "type", ">batch", ">parameters", ">work", ">memory",
                           ">GPU launches a step", ">GPU bytes a step"});
  for (const Result& result : results) {
    table.add({detail::name_cell(result), result.dtype, detail::concat(result.batch.value_or(1)),
               grouped_digits(result.parameters.value_or(0)), detail::si_cell(result.flops, "FLOP"),
               detail::si_cell(result.peak_memory_bytes, "B"),
               grouped_digits(result.gpu_launches.value_or(0)), detail::si_cell(result.gpu_bytes, "B")});
  }
  console.print(table.text());
  return results;
}

}  // namespace flopwatch::command
