#pragma once

// Turns a suite's contents into cases for one device.

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/energy_choice.hpp"
#include "flopwatch/bench/generate/setup.hpp"
#include "flopwatch/bench/suite/built_in_cases.hpp"
#include "flopwatch/bench/suite/contents.hpp"
#include "flopwatch/bench/suite/duration.hpp"
#include "flopwatch/bench/suite/options.hpp"
#include "flopwatch/bench/train/describe.hpp"
#include "flopwatch/core/result_id.hpp"
#include "flopwatch/models/llama/layout.hpp"

namespace flopwatch::detail {

struct PlannedSuite {
  std::vector<Case> cases;
  /// The expected seconds of each. They need the roofs, so they are worked out when asked for.
  std::vector<std::function<std::optional<double>()>> durations;
};

class SuitePlanner {
 public:
  SuitePlanner(AnyBackend device, const SuiteOptions& options)
      : device_(std::move(device)), options_(&options), energy_(options.energy) {
    energy_.enabled = energy_.enabled.value_or(true);
    if (options.quick) settings_["quick"] = "true";
    if (options.max_seconds) settings_["max_time"] = concat(*options.max_seconds);
    if (options.seed != SuiteOptions{}.seed) settings_["seed"] = concat(options.seed);
  }

  PlannedSuite plan(const SuiteRecipe& recipe) && {
    require_between("the time limit in seconds", options_->max_seconds.value_or(1), 1e-9, 1e9);
    std::vector<std::string> dtypes = options_->dtypes.empty() ? recipe.dtypes : options_->dtypes;
    if (dtypes.empty()) dtypes = {usual_generation_dtype(device_.info())};
    for (const std::string& name : dtypes) {
      const Precision precision = parse_precision(name);
      const SuiteContents contents = recipe.contents(precision, options_->quick);
      for (const SuiteTraining& training : contents.trainings) add_training(training, precision);
      for (const Op& op : contents.ops) add_op(op, precision);
      for (const SuiteGeneration& generation : contents.generations) add_generation(generation, precision);
    }
    require_distinct(planned_.cases);
    return std::move(planned_);
  }

 private:
  template <class Options>
  [[nodiscard]] Options with_suite_options(Options run, Precision precision) const {
    run.max_seconds = options_->max_seconds;
    run.seed = options_->seed;
    run.stop = options_->stop;
    run.on_progress = options_->on_progress;
    run.roofline = options_->roofline;
    run.math = precision.math;
    run.energy = energy_;
    run.autotune_cache = options_->autotune_cache;
    return run;
  }

  void add_training(const SuiteTraining& training, Precision precision) {
    RunOptions run = with_suite_options(training.options, precision);
    // Unset, the warm-up keeps to a share of the time limit.
    if (run.max_seconds && run.warmup > 1) run.warmup.reset();
    const Network& network = training.network;
    add(model_case(device_, network, precision.dtype, Mode::training, run), precision,
        [=](const UsualRates& rates) {
          return expected_seconds(rates, describe(network, Mode::training, precision.dtype, {run.batch}),
                                  run);
        });
  }

  void add_generation(const SuiteGeneration& generation, Precision precision) {
    const GenerateOptions run = with_suite_options(generation.options, precision);
    const Llama& model = generation.model;
    const DecoderSetup setup = settle_generation(device_, model, precision.dtype, run);
    add(generation_case(device_, model, precision.dtype, run), precision,
        [=](const UsualRates& rates) { return expected_seconds(rates, model, setup, run); });
  }

  void add_op(const Op& op, Precision precision) {
    BenchmarkOptions run{
        .measure = {.max_seconds = options_->max_seconds.value_or(options_->quick ? 0.25 : 2),
                    .stop = options_->stop,
                    .min_samples = options_->max_seconds ? 1 : 6},
        .seed = options_->seed,
        .roofline = options_->roofline};
    run.energy = energy_;  // Among the initializers, it draws a false warning from MinGW's g++ 12.
    run.autotune_cache = options_->autotune_cache;
    add(op_case(device_, op, run), precision,
        [=](const UsualRates& rates) { return expected_seconds(rates, op, run); });
  }

  void add(Case one, Precision precision, const std::function<double(const UsualRates&)>& seconds_at) {
    // In the id, they keep a resumed suite from mixing results of two settings.
    for (const auto& [key, value] : settings_) extend_id(one.header.id, key, value);
    one.header.settings.insert(settings_.begin(), settings_.end());
    one.header.label = options_->label;
    one.run = [run = one.run, id = one.header.id, settings = settings_, label = options_->label] {
      std::vector<Result> results = run();
      results.front().id = id;
      results.front().label = label;
      results.front().settings.insert(settings.begin(), settings.end());
      return results;
    };
    planned_.durations.emplace_back([device = device_, runs = one.can_run, precision, seconds_at,
                                     energy = energy_, stop = options_->stop]() -> std::optional<double> {
      if (!runs) return 0;
      const Sensor sensor = chosen_sensor(energy, device.info(), true);
      sensor.idle_watts(stop);  // Before the roofs' probes heat the device.
      const std::optional<UsualRates> rates = usual_rates(device, precision);
      if (!rates) return std::nullopt;
      return seconds_at(*rates) + reading_seconds(sensor);
    });
    planned_.cases.push_back(std::move(one));
  }

  AnyBackend device_;
  const SuiteOptions* options_;
  EnergyOptions energy_;
  Settings settings_;
  PlannedSuite planned_;
};

}  // namespace flopwatch::detail
