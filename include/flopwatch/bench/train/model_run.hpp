#pragma once

// One run of training or inference, from its admission to its result.

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/ranks/energy.hpp"
#include "flopwatch/bench/ranks/merged_result.hpp"
#include "flopwatch/bench/train/describe.hpp"
#include "flopwatch/bench/train/one_rank_baseline.hpp"
#include "flopwatch/bench/train/run_request.hpp"
#include "flopwatch/bench/train/step_counts.hpp"
#include "flopwatch/bench/train/step_loop.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/device/counted_backend.hpp"
#include "flopwatch/models/epoch.hpp"
#include "flopwatch/models/model.hpp"
#include "flopwatch/probes/device_roofline.hpp"

namespace flopwatch::detail {

class ModelRun {
 public:
  /// Throws for whatever is wrong with the request, before anything is allocated on the device.
  ModelRun(AnyBackend device, const Network& network, DType dtype, Mode mode, const RunOptions& options)
      : device_(std::move(device)),
        network_(&network),
        dtype_(dtype),
        mode_(mode),
        options_(&options),
        topology_(options.ranks, device_) {
    on_every_rank(ranks(), [&] { admit_all(); });
    result_.settings = run_settings(network, mode, options);
    result_.fill = options.tensors.input != nullptr ? "given input" : "dense random";
    if (!topology_.is_alone()) require_same_work(ranks(), request_text());
  }

  Result run() && {
    run_checked(device_, result_, [&] { prepare_and_time(); });
    set_header(result_, workload_name(*network_, mode_), precision_name(dtype_, options_->math),
               device_.info());
    add_libraries(result_, topology_);
    return std::move(result_);
  }

 private:
  [[nodiscard]] const Ranks& ranks() const { return topology_.ranks(); }

  /// All that decides which exchanges a rank makes, and the choices that would make it train another model.
  [[nodiscard]] std::string request_text() const {
    const RunOptions& asked = *options_;
    std::string text = concat(
        workload_name(*network_, mode_), " in ", precision_name(dtype_, asked.math), ", batch ", batch_, ", ",
        asked.warmup.value_or(-1), '+', asked.steps.value_or(-1), " steps in ", asked.max_seconds.value_or(0),
        " s, seed ", asked.seed, ", ", result_.parameters.value_or(0), " parameters",
        asked.profile ? ", profile" : "", asked.tensors.output != nullptr ? ", output" : "",
        asked.one_rank_baseline ? "" : ", no baseline", ", rate ", learning_rate_of(asked.optimizer),
        asked.tensors.weights != nullptr ? ", given weights, " : ", ", result_.fill);
    for (const auto& [key, value] : result_.settings) text += concat(", ", key, '=', value);
    return text;
  }

  void admit_all() {
    const RunOptions& options = *options_;
    validate_run(options);
    batch_ = batch_of(*network_, mode_, options);
    if (options.tensors.weights != nullptr) require_weights(*network_, *options.tensors.weights, dtype_);
    const std::optional<Table> table = own_table(options);
    if (table && mode_ != Mode::training) bad_input("only training goes by epochs; leave the table out");
    require_positive("the batch", batch_);
    if (table && batch_ > table->rows)
      cannot_run("the batch of ", batch_, " is larger than the table of ", table->rows, " rows");
    const AnyBackend share = topology_.own_share();
    for (const EpochCut& cut : table ? cut_epoch(*table, batch_) : std::vector{EpochCut{batch_}})
      admit(share, cut);
  }

  /// Counts these steps, and throws if they do not fit beside those before them and the table.
  void admit(const AnyBackend& share, const EpochCut& cut) {
    const auto lower = [&] {
      // Given weights are loaded before the kernels are chosen.
      const Index held = options_->tensors.weights != nullptr ? weight_bytes() : 0;
      const AnyBackend rest = with_free_bytes(share, share.free_bytes().value_or(largest_index) - held);
      return admit_step(rest, *network_, dtype_, mode_, cut.batch, model_options(), held, cut.part);
    };
    const Lowered lowered =
        cut.batch == batch_ ? lower() : in_context([] { return "the table's last batch"; }, lower);
    if (options_->tensors.input != nullptr)
      input_ = arrange_input(lowered.feeds, *options_->tensors.input, ranks());
    const Result before = std::exchange(result_, count_step(*network_, lowered.program, batch_));
    const auto steps = static_cast<double>(cut.steps);
    if (result_.flops) result_.flops = before.flops.value_or(0) + (steps * *result_.flops);
    result_.bytes = before.bytes.value_or(0) + (steps * result_.bytes.value_or(0));
    passes_ += steps;
    const std::optional<Table> rows = own_table(*options_);
    if (!rows) return;
    footprint_.table = 0;  // It is allocated after all the plans.
    footprint_.add(estimate_footprint(lowered.program, device_.info()));
    footprint_.table = table_bytes(*rows, lowered.feeds);
    if (const std::optional<Index> free = share.free_bytes(); free && footprint_.total() > *free) {
      cannot_run("a table of ", rows->rows, " rows needs ", format_bytes(footprint_.table),
                 ", and the steps ", format_bytes(footprint_.total() - footprint_.table), "; ",
                 format_bytes(*free), " are free. Use fewer rows.");
    }
  }

  [[nodiscard]] Index weight_bytes() const { return StateLayout(*network_, dtype_).weight_bytes(); }

  /// On a CPU, the weights that are given or handed out take the device's memory too.
  [[nodiscard]] Index host_weight_bytes() const {
    if (is_queued(device_.info())) return 0;
    const RunTensors& tensors = options_->tensors;
    Index bytes = tensors.final_weights != nullptr ? weight_bytes() : 0;
    if (tensors.weights == nullptr) return bytes;
    for (const auto& entry : *tensors.weights) bytes += std::ssize(entry.second.bytes());
    return bytes;
  }

  [[nodiscard]] DType arithmetic() const {
    return std::ranges::count(device_.info().emulated, dtype_) > 0 ? DType::f32 : dtype_;
  }

  [[nodiscard]] ModelOptions model_options() const {
    return {options_->optimizer,
            options_->seed,
            options_->fuse,
            options_->stop,
            [this](Index done, Index total) {
              const double each = seconds_since(start_) / static_cast<double>(std::max<Index>(done, 1));
              report({Stage::preparing, done, total,
                      done < 3 ? std::nullopt : std::optional(each * static_cast<double>(total - done))});
            },
            options_->math,
            options_->loss_scale,
            options_->autotune_cache};
  }

  void report(Progress progress) const {
    progress.batch = batch_;
    if (options_->on_progress) options_->on_progress(progress);
  }

  void prepare_and_time() {
    const Sensor sensor = rank_sensor(topology_, options_->energy, device_.info(), options_->stop);
    const CountedBackend counted(device_);
    std::optional<ModelCore> model;
    std::optional<PreparedSteps> work;
    on_every_rank(ranks(), [&] {
      // Now, while the probes have the memory to themselves.
      if (options_->roofline && !is_raised(options_->stop))
        (void)roofs_of(device_, arithmetic(), options_->math);
      start_ = std::chrono::steady_clock::now();
      model.emplace(counted.counting(), *network_, dtype_, model_options(), topology_.communicator());
      if (options_->tensors.weights != nullptr) model->state()->load(*options_->tensors.weights);
      work.emplace(*model, mode_, batch_, *options_);
      for (const auto& [name, tensor] : std::exchange(input_, {})) work->first_plan().set(name, tensor);
      result_.preparation_seconds = seconds_since(start_);
    });
    work->describe(result_);
    result_.peak_memory_bytes = counted.peak_bytes() + host_weight_bytes();
    result_.implementation = product_makers(work->first_plan().profile(0));

    StepLoop loop(device_, *work, *options_, topology_.communicator());
    Steps steps;
    blaming_faults_on(device_, "a step, whose kernels had each passed their check",
                      [&] { steps = time(loop, *model, *work); });
    if (steps.stopped != StopReason::interrupted) {
      hand_out(*model, work->first_plan());
      add_energy_of_steps(sensor, loop, *work);
      on_every_rank(ranks(), [&] {
        if (options_->roofline) add_roofline(*work);
      });
      if (options_->profile && !stop_agreed(ranks(), options_->stop)) add_profile(work->first_plan());
    }
    join_result(result_, topology_, device_.info(), "data", steps.busy_seconds);
    if (!topology_.is_alone() && options_->one_rank_baseline && !stop_agreed(ranks(), options_->stop))
      add_one_rank_baseline(result_, device_, topology_, *work, steps, *options_,
                            [this](Progress progress) { report(progress); });
  }

  Steps time(StepLoop& loop, const ModelCore& model, const PreparedSteps& work) {
    loop.warm_up();
    Steps steps = loop.timed();
    if (mode_ == Mode::training && model.scales_loss()) add_skipped(steps, model.loss_scale());
    if (steps.seconds.empty()) throw Error(ErrorKind::stopped, "stopped before the first timed step");
    result_.losses = std::move(steps.losses);
    on_every_rank(ranks(), [&] { require_finite(work.first_plan(), *model.state()); });
    set_timing(result_, steps,
               {result_.flops, result_.bytes, static_cast<double>(work.items()), result_.item_unit});
    result_.loop_seconds = steps.wall_seconds;
    if (options_->table) result_.epochs_per_minute = 60 / result_.seconds.median;
    return steps;
  }

  void hand_out(const ModelCore& model, const Plan& plan) const {
    const RunTensors& tensors = options_->tensors;
    if (tensors.output != nullptr) {
      const HostTensor output = gather_items(ranks(), plan.output());
      *tensors.output = {{"output", to_file_layout(output, activation_layout("output", output.shape()))}};
    }
    if (tensors.final_weights != nullptr) *tensors.final_weights = model.state()->weights();
  }

  void add_energy_of_steps(const Sensor& sensor, StepLoop& loop, const PreparedSteps& work) {
    if (const double seconds = reading_seconds(sensor); seconds > 0)
      report({Stage::reading_power, 0, 1, std::max(seconds, result_.seconds.median)});
    add_energy_of_ranks(result_, topology_, sensor, [&] { return loop.another(); }, options_->stop);
    if (!result_.energy || !work.trains() || is_finite(mean_of(ranks(), work.loss()))) return;
    result_.energy.reset();  // Arithmetic on NaN draws less.
    result_.energy_reason = "the loss did not stay finite while the power was read; lower the learning rate";
  }

  void add_profile(Plan& plan) {
    const double step_seconds = result_.seconds.median / passes_;
    const auto profile_steps = static_cast<Index>(std::clamp(3 / step_seconds, 1.0, 25.0));
    report({Stage::profiling, 0, profile_steps, static_cast<double>(profile_steps) * step_seconds});
    result_.profile = plan.profile(profile_steps);
    if (mode_ == Mode::training && !is_finite(mean_of(ranks(), plan.loss()))) {
      result_.profile.clear();
      result_.warnings.add(WarningCode::no_profile,
                           "there is no profile, since the loss did not stay finite in its steps");
    }
  }

  /// A ReLU can turn NaN into 0, and the last update comes after the last loss. So a finite loss is not
  /// enough.
  static void require_finite(const Plan& plan, const State& state) {
    if (!has_finite_output(plan))
      throw Error(ErrorKind::failed_check, "the output is not finite; scale the input or the weights");
    if (const Parameter* const parameter = state.first_not_finite()) {
      throw Error(ErrorKind::failed_check,
                  concat(in_quotes(parameter->name),
                         " is not finite after the last step; lower the learning rate, or scale the input"));
    }
  }

  void add_skipped(const Steps& steps, double scale) {
    result_.skipped_steps = steps.skipped;
    result_.loss_scale = scale;
    if (steps.skipped == 0) return;
    const std::string text = concat("a gradient overflowed, and the update was skipped, in ", steps.skipped,
                                    steps.skipped == 1 ? " step" : " steps");
    if (steps.seconds.empty() && steps.stopped != StopReason::interrupted) {
      throw Error(ErrorKind::failed_check,
                  concat(text, ", which were all; ",
                         options_->loss_scale.fixed ? "use a lower loss scale, or a dynamic one"
                                                    : "scale the input"));
    }
    result_.warnings.add(WarningCode::skipped_updates,
                         options_->table ? text : text + ", which the timing leaves out");
  }

  /// One kernel's output is often the next one's input while it is still in a cache. So of all the bytes,
  /// only the weights are sure to be read, from wherever a working set of their size stays.
  void add_roofline(const PreparedSteps& work) {
    const double flops = work.roof_flops();
    const double weights = work.trains()
                               ? static_cast<double>(result_.parameters.value_or(0) * size_of(dtype_))
                               : read_weight_bytes(work.first_plan(), dtype_);
    set_roofline(result_,
                 {.flops = flops,
                  .bytes = passes_ * weights,
                  .read_bytes = passes_ * weights,
                  .working_set_bytes = weights},
                 device_, {{{arithmetic(), options_->math}, flops}});
    const std::optional<double> roof = result_.roofline ? result_.roofline->flops_per_second : std::nullopt;
    if (roof && result_.flops_per_second > roof && flops < result_.flops) {
      add_warning(result_.warnings, WarningCode::skipped_flops,
                  {"the rate passes the roof, since ", format_percent(1 - (flops / *result_.flops)),
                   " of the FLOPs counted are taps on padding or saved by the kernels' algorithms"});
    }
  }

  std::chrono::steady_clock::time_point start_;
  AnyBackend device_;
  const Network* network_;
  DType dtype_;
  Mode mode_;
  const RunOptions* options_;
  Topology topology_;
  Index batch_ = 0;
  double passes_ = 0;    ///< Over the network, in a step or an epoch.
  Footprint footprint_;  ///< Of an epoch.
  NamedTensors input_;
  Result result_;
};

}  // namespace flopwatch::detail
