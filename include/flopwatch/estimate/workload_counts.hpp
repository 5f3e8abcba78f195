#pragma once

// The work and the memory of a run that is not made: all that an estimate needs before it looks at a device's
// rates. They differ between a CPU and a GPU, and not among those of one kind.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/generate/options.hpp"
#include "flopwatch/bench/generate/setup.hpp"
#include "flopwatch/bench/train/run_request.hpp"
#include "flopwatch/bench/train/step_counts.hpp"
#include "flopwatch/bench/train/train.hpp"
#include "flopwatch/models/epoch.hpp"
#include "flopwatch/models/least_time.hpp"
#include "flopwatch/models/lower.hpp"
#include "flopwatch/models/model.hpp"

namespace flopwatch::detail {

struct WorkloadCounts {
  Result result{};  ///< All that is the same on every device, but for the id.
  double items = 0;
  std::vector<StepNeeds> steps{};   ///< For a generation, those of the prefill.
  std::vector<StepNeeds> decode{};  ///< Its other steps.
  Footprint memory{};
};

class NetworkCounter {
 public:
  NetworkCounter(const Network& network, DType dtype, Mode mode, const RunOptions& options)
      : network_(&network), dtype_(dtype), mode_(mode), options_(&options) {
    validate_run(options);
    if (options.table && mode != Mode::training)
      bad_input("only training goes by epochs; leave the table out");
    require_positive("the batch", batch());
    if (options.table && batch() > options.table->rows)
      bad_input("the batch of ", batch(), " is larger than the table of ", options.table->rows, " rows");
  }

  [[nodiscard]] WorkloadCounts counts(bool on_cpu) const {
    WorkloadCounts counts{.items = static_cast<double>(options_->table ? options_->table->rows : batch()),
                          .memory = memory(on_cpu, batch())};
    Result& result = counts.result;
    for (const EpochCut& cut : cuts(batch())) {
      const Program program = lower(cut).program;
      const Result before = std::exchange(result, count_step(*network_, program, batch()));
      const auto steps = static_cast<double>(cut.steps);
      if (result.flops) result.flops = before.flops.value_or(0) + (steps * *result.flops);
      result.bytes = before.bytes.value_or(0) + (steps * result.bytes.value_or(0));
      counts.steps.push_back(needs_of(program, cut.steps));
    }
    result.name = workload_name(*network_, mode_);
    result.dtype = precision_name(dtype_, options_->math);
    result.settings = run_settings(*network_, mode_, *options_);
    return counts;
  }

  [[nodiscard]] Footprint memory(bool on_cpu, Index batch) const {
    Footprint all;
    Index table = 0;
    for (const EpochCut& cut : cuts(batch)) {
      const Lowered lowered = lower(cut);
      all.add(estimate_footprint(lowered.program, any_device(on_cpu)));
      if (options_->table) table = table_bytes(*options_->table, lowered.feeds);
    }
    all.table = table;
    return all;
  }

 private:
  [[nodiscard]] Index batch() const { return batch_of(*network_, mode_, *options_); }

  [[nodiscard]] std::vector<EpochCut> cuts(Index batch) const {
    return options_->table ? cut_epoch(*options_->table, batch) : std::vector{EpochCut{batch}};
  }

  /// With every fused form, since a bound may count no pass over memory that a backend can spare.
  [[nodiscard]] Lowered lower(const EpochCut& cut) const {
    const ModelOptions options{.optimizer = options_->optimizer,
                               .fuse = options_->fuse,
                               .math = options_->math,
                               .loss_scale = options_->loss_scale};
    return lower_step(*network_, dtype_, mode_, cut.batch, options, [](const Op&) { return true; }, cut.part);
  }

  const Network* network_;
  DType dtype_;
  Mode mode_;
  const RunOptions* options_;
};

class GenerationCounter {
 public:
  GenerationCounter(const Llama& model, std::optional<DType> dtype, const GenerateOptions& options)
      : model_(&model), dtype_(dtype), options_(&options) {
    require_context(model, settle(true));
  }

  [[nodiscard]] WorkloadCounts counts(bool on_cpu) const {
    const DecoderSetup setup = settle(on_cpu);
    const DecoderPrograms programs = lower_generation(*model_, setup, LlamaLayout(*model_, setup));
    const DecoderWork prefill = prefill_work(programs, setup);
    const DecoderWork decode = decode_work(programs, setup);
    const Footprint planned = memory(on_cpu, setup.batch);
    return {.result = {.name = model_->name + " generation",
                       .dtype = std::string(precision_name(setup.dtype, setup.math)),
                       .batch = setup.batch,
                       .item_unit = "tokens",
                       .settings = generation_settings(setup, *options_),
                       .flops = prefill.flops + decode.flops,
                       .bytes = prefill.bytes + decode.bytes,
                       .parameters = parameter_count(*model_),
                       .generation =
                           Generation{.prompt_tokens = setup.prompt_tokens,
                                      .output_tokens = setup.output_tokens,
                                      .cache_dtype = std::string(name_of(setup.cache_dtype)),
                                      .weight_bytes = planned.weights,
                                      .cache_bytes = planned.kv_cache,
                                      .other_bytes = planned.peak() - planned.weights - planned.kv_cache}},
            .items = static_cast<double>(setup.batch * setup.output_tokens),
            .steps = {needs_of(programs.early_chunk, setup.chunks() - 1),
                      needs_of(programs.last_chunk, 1, setup.prompt_tokens - setup.last_chunk())},
            .decode = {needs_of(programs.decode, setup.output_tokens - 1, setup.prompt_tokens)},
            .memory = planned};
  }

  [[nodiscard]] Footprint memory(bool on_cpu, Index batch) const {
    return generation_footprint(*model_, settle(on_cpu), *options_, any_device(on_cpu), batch);
  }

 private:
  [[nodiscard]] DecoderSetup settle(bool on_cpu) const {
    DecoderSetup setup = settle_generation(any_device(on_cpu), *model_,
                                           dtype_.value_or(on_cpu ? DType::f32 : DType::f16), *options_);
    setup.int8 = on_cpu && setup.group && !options_->exact_activations;
    return setup;
  }

  const Llama* model_;
  std::optional<DType> dtype_;
  const GenerateOptions* options_;
};

}  // namespace flopwatch::detail
