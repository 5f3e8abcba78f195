#pragma once

// Runs a plan step by step: the warm-up, then the timed steps.

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/joint_work.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/bench/train/prepared_steps.hpp"
#include "flopwatch/core/agreement.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/models/communicator.hpp"
#include "flopwatch/system/float_flags.hpp"

namespace flopwatch::detail {

struct Steps : JointSamples {
  std::vector<double> losses{};
  Index skipped = 0;  ///< Updates.
};

/// Only a step that makes an update counts as a sample. Throws failed_check if a loss is not finite.
class StepWork final : public JointWork {
 public:
  /// The steps, the device, the work and the options must outlive it.
  StepWork(Steps& steps, const AnyBackend& device, PreparedSteps& work, const RunOptions& options,
           Communicator* communicator, Stage stage, Index count)
      : JointWork(steps, communicator != nullptr ? communicator->ranks() : Ranks(), options.stop),
        steps_(&steps),
        watch_(device, false),  // A step that waits for its launches does so in real use too.
        work_(&work),
        communicator_(communicator),
        stage_(stage),
        is_scale_fixed_(options.loss_scale.fixed.has_value()),
        tries_left_(count + (is_scale_fixed_ ? 0 : most_skipped + (count / scale_growth_interval))) {}

  bool take_sample() override {
    --tries_left_;
    const auto began = std::chrono::steady_clock::now();
    const FloatFlags flags;
    watch_.start();
    const bool whole = work_->run(stage_);
    const double own_seconds = watch_.stop();
    steps_->trouble = FloatFlags::trouble(steps_->trouble);
    if (!whole) return false;
    const double end_to_end = highest_of(ranks(), seconds_since(began));
    const double seconds = highest_of(ranks(), own_seconds);
    const double exchanging = communicator_ != nullptr ? communicator_->take_seconds() : 0;
    const double loss = work_->trains() ? finite_loss() : 0;
    const Index skipped = agreed_skips();
    steps_->skipped += skipped;
    if (skipped > 0 && skipped == work_->updates(stage_)) {  // Without the optimizer it was too short.
      if (is_scale_fixed_) skipped_seconds_ += seconds;
      return true;
    }
    steps_->seconds.push_back(seconds);
    steps_->busy_seconds.push_back(own_seconds - exchanging);
    if (watch_.is_queued()) steps_->end_to_end.push_back(end_to_end);
    if (work_->trains()) steps_->losses.push_back(loss);
    steps_->wall_seconds += highest_of(ranks(), seconds_since(began));
    return true;
  }

  /// A fixed scale will not come to fit, so a skipped step is not made up for, in number or in time.
  [[nodiscard]] double now() const override { return steps_->wall_seconds + skipped_seconds_; }
  [[nodiscard]] bool is_exhausted() const override { return tries_left_ <= 0; }

  [[nodiscard]] const ClockLog& clocks() { return watch_.clocks(); }

 private:
  static constexpr Index most_skipped = 64;  // More than the halvings from the highest scale to the lowest.

  /// Each rank decides on the same mean of the gradients.
  [[nodiscard]] Index agreed_skips() const {
    const auto own = static_cast<double>(work_->newly_skipped());
    if (for_any(ranks(), own != highest_of(ranks(), own)))
      throw Error(ErrorKind::failed_check,
                  "some ranks skipped an update that others made, so their gradients differ");
    return static_cast<Index>(own);
  }

  [[nodiscard]] double finite_loss() const {
    const double loss = mean_of(ranks(), work_->loss());
    if (is_finite(loss)) return loss;
    throw Error(ErrorKind::failed_check,
                concat("the loss is not finite at ", stage_ == Stage::timing ? "step " : "warm-up step ",
                       samples() + 1, "; lower the learning rate, or scale the input"));
  }

  Steps* steps_;
  DeviceStopwatch<const AnyBackend> watch_;
  PreparedSteps* work_;
  Communicator* communicator_;
  Stage stage_;
  bool is_scale_fixed_;
  Index tries_left_;
  double skipped_seconds_ = 0;
};

class StepLoop {
 public:
  /// Without a communicator, this rank is alone.
  StepLoop(AnyBackend device, PreparedSteps& work, const RunOptions& options, Communicator* communicator)
      : device_(std::move(device)),
        work_(&work),
        options_(&options),
        communicator_(communicator),
        ranks_(communicator != nullptr ? communicator->ranks() : Ranks()) {}

  void warm_up() {
    const double limit = options_->warmup ? unlimited : options_->max_seconds.value_or(usual_seconds) / 10;
    const Steps steps = run(Stage::warming_up, options_->warmup.value_or(10), limit);
    // Ten tiny steps wake neither the clocks nor the caches. Inference changes nothing, so it can go on, and
    // a GPU must, since its clock falls only once it is hot.
    const double settle_seconds = highest_of(ranks_, device_.info().settle_seconds);
    const double least = std::min(limit, std::max(settle_seconds, work_->trains() ? 0 : 0.1));
    if (!options_->warmup && steps.wall_seconds < least) run(Stage::warming_up, RunOptions::max_steps, least);
  }

  Steps timed() {
    return run(Stage::timing, options_->steps.value_or(100),
               options_->max_seconds.value_or(options_->steps ? unlimited : usual_seconds));
  }

  /// A step that is not timed. The host waits for it as for one that is.
  Index another() {
    work_->run(Stage::timing);
    device_.synchronize();
    return 1;
  }

 private:
  static constexpr double usual_seconds = 60;
  static constexpr double unlimited = std::numeric_limits<double>::max();

  Steps run(Stage stage, Index count, double limit) {
    Steps steps;
    steps.seconds.reserve(to_size(count));
    StepWork work(steps, device_, *work_, *options_, communicator_, stage, count);
    work.run({.max_samples = count, .deadline = limit}, [&](Index done, double seconds_left) {
      if (!options_->on_progress) return;
      options_->on_progress({stage, done, count, seconds_left, work_->items(), steps.seconds,
                             steps.losses.empty() ? std::nullopt : std::optional(steps.losses.back())});
    });
    steps.clocks = work.clocks();
    if (steps.skipped > 0) steps.cpu_seconds.reset();
    return steps;
  }

  AnyBackend device_;
  PreparedSteps* work_;
  const RunOptions* options_;
  Communicator* communicator_;
  Ranks ranks_;
};

}  // namespace flopwatch::detail
