#pragma once

// The flags of tf_cnn_benchmarks, which `train` takes too.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/bench/train/tf_cnn.hpp"
#include "flopwatch/cli/parsing.hpp"
#include "request.hpp"

namespace flopwatch::command {

class TfFlags {
 public:
  void add_to(CLI::App& train) {
    const std::string group = "Flags of tf_cnn_benchmarks";
    // As there, the last of a repeated flag counts.
    const auto option = [&](const char* flag, const char* type, auto& value, const char* help) {
      detail::add_option(train, flag, type, value, help)->take_last()->group(group);
    };
    const auto boolean = [&](const std::string& name, bool& value, const char* help) {
      train.add_flag(detail::concat("--", name, ",!--no", name), value, help)->take_last()->group(group);
    };
    option("--model", "NAME", model_, "By its name there, with its defaults there: resnet50 is resnet50-v1");
    option("--batch_size", "N", batch_, "As --batch; 0 is the default");
    option("--num_batches", "N", steps_, "As --steps; 0 is the default");
    option("--num_warmup_batches", "N", warmup_, "As --warmup");
    option("--num_gpus", "1", gpus_, "A process uses one device; for more, use mpirun");
    boolean("use_fp16", fp16_, "As --dtype f16 --loss-scale 128");
    boolean("forward_only", forward_only_, "As `flopwatch infer`");
    option("--fp16_loss_scale", "X", loss_scale_, "In place of the 128 of --use_fp16");
    boolean("fp16_enable_auto_loss_scale", auto_loss_scale_, "A dynamic scale for --use_fp16");
    option("--weight_decay", "X", weight_decay_, "As --weight-decay");
    option("--init_learning_rate", "X", learning_rate_, "As --learning-rate");
    option("--data_dir", "PATH", data_dir_, "Refused: the data is synthetic");
    option("--data_name", "imagenet", data_name_, "The default");
    for (std::size_t i = 0; i < idle_flags.size(); ++i)
      option(idle_flags.at(i), "TEXT", idle_values_.at(i), "Has no effect");
  }

  /// Turns them into flopwatch's own, once `app` has parsed the line.
  void apply(const CLI::App& app, Request& request) const {
    require_possible();
    refuse_doubles(app);
    if (batch_.value_or(0) != 0) request.batches = {*batch_};
    if (steps_.value_or(0) != 0) request.steps = steps_;
    if (warmup_) request.warmup = warmup_;
    if (weight_decay_) request.weight_decay = weight_decay_;
    if (learning_rate_) request.learning_rate = learning_rate_;
    if (forward_only_) request.verb = "infer";
    if (fp16_) apply_fp16(app, request);
    apply_model(request);
    apply_optimizer(request);
    for (std::size_t i = 0; i < idle_flags.size(); ++i) {
      if (!idle_values_.at(i).empty())
        request.remarks.push_back(detail::concat(idle_flags.at(i), " has no effect here"));
    }
  }

 private:
  /// They say how TensorFlow goes about a step, not what the step computes.
  static constexpr std::array<const char*, 4> idle_flags{"--variable_update", "--local_parameter_device",
                                                         "--data_format", "--display_every"};

  void require_possible() const {
    if (gpus_ < 1) detail::bad_input("--num_gpus is ", gpus_, "; it must be 1");
    if (gpus_ > 1) {
      detail::bad_input(
          "--num_gpus is ", gpus_,
          ", and a process uses one device; leave it out, and start a rank for each GPU with mpirun");
    }
    if (!data_dir_.empty())
      detail::bad_input("--data_dir: flopwatch reads no TFRecords; leave it out to time synthetic data");
    if (data_name_ != "imagenet")
      detail::bad_input("--data_name is ", detail::in_quotes(data_name_),
                        "; only imagenet's models are here");
  }

  static void refuse_both(const CLI::App& app, const char* theirs, const char* ours) {
    if (detail::is_given(app, theirs) && detail::is_given(app, ours))
      detail::bad_input(theirs, " and ", ours, " set the same thing; give one of them");
  }

  void refuse_doubles(const CLI::App& app) const {
    refuse_both(app, "--batch_size", "--batch");
    refuse_both(app, "--num_batches", "--steps");
    refuse_both(app, "--num_batches", "--epochs");
    refuse_both(app, "--num_warmup_batches", "--warmup");
    refuse_both(app, "--weight_decay", "--weight-decay");
    refuse_both(app, "--init_learning_rate", "--learning-rate");
    refuse_both(app, "--fp16_loss_scale", "--loss-scale");
    for (const char* const flag : {"--epochs", "--rows", "--full-batch"}) {
      if (forward_only_ && detail::is_given(app, flag))
        detail::bad_input(flag, " is for training; leave it out with --forward_only");
    }
  }

  void apply_fp16(const CLI::App& app, Request& request) const {
    refuse_both(app, "--use_fp16", "--dtype");
    request.dtypes = {"f16"};
    if (forward_only_ || !request.loss_scale.empty()) return;
    const double scale = loss_scale_ != 0 ? loss_scale_ : detail::tf_cnn::loss_scale;
    request.loss_scale = auto_loss_scale_ ? "dynamic" : detail::concat(scale);
  }

  void apply_model(Request& request) const {
    namespace tf_cnn = detail::tf_cnn;
    if (model_.empty()) {
      if (request.subjects.empty()) detail::bad_input("MODEL is required; see `flopwatch train --help`");
      return;
    }
    if (!request.subjects.empty()) {
      detail::bad_input("--model names the model, so ", detail::in_quotes(request.subjects.front()),
                        " is a word too many; a switch takes its value as in --use_fp16=False");
    }
    const std::optional<tf_cnn::Model> model = tf_cnn::find_model(model_);
    if (!model) {
      std::vector<std::string_view> names(tf_cnn::models.size());
      std::ranges::transform(tf_cnn::models, names.begin(), &tf_cnn::Model::name);
      detail::bad_input("--model: there is no model ", detail::in_quotes(model_),
                        "; of tf_cnn_benchmarks' models flopwatch has ", detail::join(names, ", "),
                        ". Name one of `flopwatch list` without --model.");
    }
    request.subjects = {std::string(model->ours)};
    if (request.batches.empty() && request.input.empty()) request.batches = {model->batch};
    request.classes = request.classes.value_or(tf_cnn::classes);
    request.steps = request.steps.value_or(tf_cnn::steps);
    request.warmup = request.warmup.value_or(tf_cnn::warmup);
    request.weight_decay = request.weight_decay.value_or(tf_cnn::weight_decay);
    request.remarks.push_back(detail::concat("--model ", model->name, " of tf_cnn_benchmarks is flopwatch's ",
                                             model->ours, ", with ", *request.classes, " classes"));
  }

  void apply_optimizer(Request& request) const {
    if (request.optimizer == "momentum") {
      request.optimizer = "sgd";
      request.momentum = request.momentum.value_or(detail::tf_cnn::momentum);
    } else if (!model_.empty() && request.momentum) {
      request.momentum.reset();
      request.remarks.emplace_back("--momentum has no effect without --optimizer=momentum");
    }
  }

  std::string model_;
  std::optional<std::int64_t> batch_;
  std::optional<std::int64_t> steps_;
  std::optional<std::int64_t> warmup_;
  std::int64_t gpus_ = 1;
  bool fp16_ = false;
  bool forward_only_ = false;
  double loss_scale_ = 0;
  bool auto_loss_scale_ = false;
  std::optional<double> weight_decay_;
  std::optional<double> learning_rate_;
  std::string data_dir_;
  std::string data_name_ = "imagenet";
  std::array<std::string, idle_flags.size()> idle_values_;
};

}  // namespace flopwatch::command
