#pragma once

// One run of generations, from its admission to its result.

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/generate/loop.hpp"
#include "flopwatch/bench/gpu_cost.hpp"
#include "flopwatch/bench/ranks/energy.hpp"
#include "flopwatch/bench/ranks/merged_result.hpp"
#include "flopwatch/device/counted_backend.hpp"
#include "flopwatch/probes/device_roofline.hpp"

namespace flopwatch::detail {

/// Those that are known, of the types that `work` computes in.
inline std::vector<ComputeRoof> compute_roofs(const AnyBackend& device, const DecoderWork& work) {
  std::vector<ComputeRoof> roofs;
  for (const auto& entry : work.flops_by_arithmetic) {
    const auto [dtype, math] = entry.first;
    if (const std::optional<double> roof = roofs_of(device, dtype, math).flops_per_second)
      roofs.push_back({std::string(arithmetic_name(dtype, math)), *roof});
  }
  return roofs;
}

class GenerationRun {
 public:
  /// Throws for bad input. It loads nothing.
  GenerationRun(AnyBackend device, const Llama& model, DType dtype, const GenerateOptions& options)
      : device_(std::move(device)), model_(&model), options_(&options), topology_(options.ranks, device_) {
    on_every_rank(ranks(), [&] {
      setup_ = settle_generation(device_, model, dtype, options);
      validate_options(options.energy);
    });
    result_.batch = setup_.batch;
    result_.item_unit = "tokens";
    result_.parameters = parameter_count(model);
    result_.settings = generation_settings(setup_, options);
    result_.fill = concat(model.weights.read ? "given" : "random", " weights, ",
                          options.prompts.empty() ? "random" : "given", " prompts");
    if (!topology_.is_alone()) require_same_work(ranks(), request_text());
  }

  [[nodiscard]] const DecoderSetup& setup() const { return setup_; }

  /// The result so far, with its name and id.
  [[nodiscard]] Result named() const {
    Result result = result_;
    set_header(result, model_->name + " generation", precision_name(setup_.dtype, setup_.math),
               device_.info());
    add_libraries(result, topology_);
    return result;
  }

  void admit() const {
    on_every_rank(ranks(), [&] { admit_generation(topology_.own_share(), *model_, setup_, *options_); });
  }

  Result run() && {
    admit();
    run_checked(device_, result_, [&] { prepare_and_time(); });
    return named();
  }

 private:
  [[nodiscard]] const Ranks& ranks() const { return topology_.ranks(); }

  /// All that decides which exchanges a rank makes, or which weights it has.
  [[nodiscard]] std::string request_text() const {
    const GenerateOptions& asked = *options_;
    return concat(generation_name(*model_, setup_), " in ", name_of(setup_.dtype), ", ",
                  enum_name(asked.split), ", ", result_.parameters.value_or(0), " parameters, group ",
                  setup_.group.value_or(0), ", chunk ", setup_.chunk, ", ", asked.runs.value_or(-1),
                  " runs in ", asked.max_seconds.value_or(0), " s, seed ", asked.seed,
                  asked.profile ? ", profile" : "", asked.logits != nullptr ? ", logits, " : ", ",
                  result_.fill);
  }

  void prepare_and_time() {
    const Sensor sensor = rank_sensor(topology_, options_->energy, device_.info(), options_->stop);
    const CountedBackend counted(device_);
    std::optional<Decoder> decoder;
    on_every_rank(ranks(), [&] {
      if (options_->roofline)
        (void)roofs_of(device_);  // Now, while its probes have the memory to themselves.
      const auto start = std::chrono::steady_clock::now();
      Search search{.stop = options_->stop, .choices = options_->autotune_cache};
      search.check.seed = options_->seed;
      const auto report = [&](Stage stage, Index done, Index total) {
        if (options_->on_progress) options_->on_progress({stage, done, total, std::nullopt, setup_.batch});
      };
      decoder.emplace(counted.counting(), *model_, setup_, search, report, topology_.communicator());
      result_.preparation_seconds = seconds_since(start);
      result_.peak_memory_bytes = std::max(
          counted.peak_bytes(), decoder->memory().total() + staging_bytes(*model_, setup_, device_.info()));
    });
    std::vector<double> busy_seconds;
    blaming_faults_on(device_, "a generation, whose kernels had each passed their check",
                      [&] { busy_seconds = time(*decoder, sensor); });
    join_result(result_, topology_, device_.info(), enum_name(options_->split), busy_seconds);
  }

  /// Gives this rank's own seconds in each generation.
  std::vector<double> time(Decoder& decoder, const Sensor& sensor) {
    set_verdicts(result_, decoder.verdicts());
    result_.implementation = product_makers(decoder.profile(0, 0));

    GenerationLoop loop(device_, decoder, setup_, *options_, topology_.communicator());
    loop.warm_up();
    decoder.set_prompts(prompts_of(*model_, setup_, *options_));
    const Generations runs = loop.timed();
    if (runs.seconds.empty())
      throw Error(ErrorKind::stopped, "stopped before the end of the first generation");

    const DecoderWork prefill = prefill_work(decoder.programs(), setup_);
    const DecoderWork decode = decode_work(decoder.programs(), setup_);
    set_timing(runs, prefill, decode);
    Generation& figures = result_.generation.emplace(figures_of(runs, decoder.memory(), decode));
    if (runs.stopped == StopReason::interrupted) return runs.busy_seconds;
    if (const double seconds = reading_seconds(sensor); seconds > 0 && options_->on_progress)
      options_->on_progress(
          {Stage::reading_power, 0, 1, std::max(seconds, result_.seconds.median), setup_.batch});
    add_energy_of_ranks(result_, topology_, sensor, [&] { return loop.another(); }, options_->stop);
    on_every_rank(ranks(), [&] {
      if (options_->roofline) add_rooflines(figures, prefill, decode, median(runs.decode_seconds));
    });
    if (options_->logits != nullptr) *options_->logits = loop.logits(model_->vocabulary);
    if (!options_->profile || stop_agreed(ranks(), options_->stop)) return runs.busy_seconds;
    const auto steps = [](double seconds) { return static_cast<Index>(std::clamp(2 / seconds, 1.0, 25.0)); };
    result_.profile = decoder.profile(steps(figures.first_token_seconds.median),
                                      steps(figures.output_token_seconds.value_or(2)));
    return runs.busy_seconds;
  }

  void set_timing(const Generations& runs, const DecoderWork& prefill, const DecoderWork& decode) {
    const auto per_second = [&](Index tokens, const std::vector<double>& seconds) {
      return detail::per_second(static_cast<double>(setup_.batch * tokens), median(seconds));
    };
    detail::set_timing(result_, runs,
                       {prefill.flops + decode.flops, prefill.bytes + decode.bytes,
                        static_cast<double>(setup_.batch * setup_.output_tokens), "tokens"});
    result_.tokens = runs.tokens;
    result_.prefill_tokens_per_second = per_second(setup_.prompt_tokens, runs.first_token_seconds);
    if (setup_.output_tokens > 1)
      result_.decode_tokens_per_second = per_second(setup_.output_tokens - 1, runs.decode_seconds);

    if (runs.tokens_vary)
      result_.warnings.add(
          WarningCode::tokens_differ,
          "the runs gave different tokens, so a kernel does not give the same bits each time");
  }

  [[nodiscard]] Generation figures_of(const Generations& runs, const DecoderMemory& memory,
                                      const DecoderWork& decode) const {
    Generation figures{.prompt_tokens = setup_.prompt_tokens,
                       .output_tokens = setup_.output_tokens,
                       .cache_dtype = std::string(name_of(setup_.cache_dtype)),
                       .first_token_seconds = summarize(runs.first_token_seconds),
                       .step_seconds = summarize(runs.step_seconds),
                       .weight_bytes = memory.weights,
                       .cache_bytes = memory.cache,
                       .other_bytes = result_.peak_memory_bytes.value_or(0) - memory.weights - memory.cache};
    if (setup_.output_tokens == 1) return figures;
    figures.output_token_seconds =
        median(runs.decode_seconds) / static_cast<double>(setup_.output_tokens - 1);
    figures.decode_bytes_per_second = per_second(decode.weight_bytes, median(runs.decode_seconds));
    return figures;
  }

  /// The two phases have different roofs, so the whole has the sum of their least times.
  void add_rooflines(Generation& figures, const DecoderWork& prefill, const DecoderWork& decode,
                     double decode_seconds) {
    const auto roofline = [&](const DecoderWork& work, double seconds, Index steps) {
      Result phase{.seconds = {.median = seconds}, .flops_per_second = work.flops / seconds};
      const double bytes = work.weight_bytes;
      set_roofline(phase,
                   {.flops = work.flops,
                    .bytes = bytes,
                    .read_bytes = bytes,
                    .working_set_bytes = bytes / static_cast<double>(steps)},
                   device_, work.flops_by_arithmetic);
      result_.probe_memory_bytes = phase.probe_memory_bytes;
      if (!phase.roofline_reason.empty()) result_.roofline_reason = phase.roofline_reason;
      result_.warnings.append(phase.warnings);
      return phase.roofline;
    };
    const double prefill_seconds = figures.first_token_seconds.median;
    result_.roofline = figures.prefill_roofline = roofline(prefill, prefill_seconds, setup_.chunks());
    if (figures.decode_bytes_per_second)
      figures.decode_roofline = roofline(decode, decode_seconds, setup_.output_tokens - 1);
    figures.compute_roofs = compute_roofs(device_, prefill);
    if (!figures.decode_bytes_per_second) return;
    // Weights that come faster than main memory gives them are in a cache, and have no share of its rate.
    const std::optional<double> roof = roofs_of(device_).read_bytes_per_second;
    if (roof && *figures.decode_bytes_per_second <= highest_share * *roof)
      figures.bandwidth_share = *figures.decode_bytes_per_second / *roof;
    result_.roofline.reset();
    if (!figures.prefill_roofline || !figures.decode_roofline) return;
    const double least_prefill = figures.prefill_roofline->fraction * prefill_seconds;
    const double least_decode = figures.decode_roofline->fraction * decode_seconds;
    result_.roofline = least_prefill > least_decode ? figures.prefill_roofline : figures.decode_roofline;
    result_.roofline->fraction = (least_prefill + least_decode) / result_.seconds.median;
  }

  AnyBackend device_;
  const Llama* model_;
  const GenerateOptions* options_;
  Topology topology_;
  DecoderSetup setup_;
  Result result_;
};

}  // namespace flopwatch::detail
