#pragma once

// `flopwatch estimate`.

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/estimate/device_choice.hpp"
#include "flopwatch/estimate/estimate.hpp"
#include "flopwatch/report/cells.hpp"
#include "overview.hpp"
#include "training_flags.hpp"

namespace flopwatch::command {

inline bool has_training_flags(const Request& request) {
  return request.optimizer != "sgd" || request.learning_rate || request.momentum || request.weight_decay ||
         !request.loss_scale.empty() || table_of(request);
}

/// Throws for a flag that the model or the mode has no use for.
inline void require_fitting_flags(const Request& request, bool is_llama) {
  const std::string& mode = request.mode;
  const std::string name = detail::printable(request.subjects.at(0));
  if (!mode.empty() && mode != "train" && mode != "infer" && mode != "generate")
    detail::bad_input("--mode: ", detail::in_quotes(mode), " is not train, infer or generate");
  if (!request.backend.empty() || request.device != 0 || !request.device_kind.empty() ||
      !request.threads.empty())
    detail::bad_input(
        "an estimate runs nothing, so it takes no --backend, --device or --threads; name devices with --on");
  const detail::EnergyFlags& energy = request.flags.energy;
  if (energy.on || !energy.command.empty() || energy.assumed_watts || energy.window_seconds)
    detail::bad_input("an estimate runs nothing, so it has no energy; leave those flags out");
  if ((is_llama || mode == "infer") && has_training_flags(request))
    detail::bad_input("only training has an optimizer, a loss scale or epochs; leave those flags out");
  if (is_llama) {
    if (mode == "train" || mode == "infer") detail::bad_input(name, " only generates; use --mode generate");
    if (has_network_flags(request))
      detail::bad_input(name, " takes no --classes, --image-size, --sequence-length, --widths or --dropout");
  } else if (mode == "generate") {
    detail::bad_input("only a Llama generates, and ", detail::in_quotes(name),
                      " is none; see `flopwatch list`");
  } else {
    require_no_llama_flags(request);
  }
}

inline std::vector<Result> estimate_case(const Request& request, const std::vector<DeviceSpec>& devices,
                                         std::optional<Precision> precision, std::optional<Index> batch) {
  const Precision given = precision.value_or(Precision{});
  if (names_llama(request)) {
    GenerateOptions options = generate_options(request);
    options.batch = batch;
    options.math = given.math;
    return estimate(devices, make_llama(request, false),
                    precision ? std::optional(given.dtype) : std::nullopt, options);
  }
  RunOptions options{
      .batch = batch, .steps = request.epochs, .optimizer = optimizer_of(request), .math = given.math};
  options.loss_scale = parse_loss_scale(request.loss_scale);
  options.table = table_of(request);
  return estimate(devices, make_network(request), request.mode == "infer" ? Mode::inference : Mode::training,
                  given.dtype, options);
}

inline void require_inputs_kept(const Request& request) {
  for (const auto& [flag, path] : request.flags.outputs.named()) {
    for (const std::string& file : request.device_files) detail::require_apart(path, flag, file, "--devices");
    for (const std::string& text : request.on)
      detail::require_apart(path, flag, std::string(detail::trimmed(text)), "--on");
  }
}

inline void estimate_model(const Request& request, Console& console) {
  require_fitting_flags(request, names_llama(request));
  require_inputs_kept(request);
  const std::vector<DeviceSpec> devices = detail::choose_devices(request.on, request.device_files);
  std::vector<std::optional<Precision>> precisions;
  precisions.reserve(request.dtypes.size());
  for (const std::string& name : request.dtypes) precisions.emplace_back(parse_precision(name));
  if (precisions.empty()) precisions.emplace_back();
  std::vector<Result> results;
  for (const std::optional<Precision> precision : precisions) {
    for (const std::optional<Index> batch : batches_of(request)) {
      std::vector<Result> some = estimate_case(request, devices, precision, batch);
      if (request.on.empty()) sort_estimates(some);
      results.insert(results.end(), some.begin(), some.end());
    }
  }
  if (const std::string& only = request.flags.only; !only.empty()) {
    std::erase_if(results, [&](const Result& result) { return result.id != only; });
    if (results.empty()) detail::bad_input("--only: no estimate has the id ", detail::in_quotes(only));
  }
  detail::set_label(results, request.flags.label);
  console.print(detail::printable(detail::name_cell(results.front())) + '\n' + results_table(results));
  console.outputs().write_results({}, results);
}

}  // namespace flopwatch::command
