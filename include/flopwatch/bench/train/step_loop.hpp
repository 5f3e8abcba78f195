#pragma once

// Runs a plan step by step: the warm-up, then the timed steps. A step takes as long as its slowest rank, and
// every decision follows from figures that all ranks have.

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/bench/train/prepared_steps.hpp"
#include "flopwatch/core/agreement.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/models/communicator.hpp"
#include "flopwatch/system/float_flags.hpp"

namespace flopwatch::detail {

struct Steps {
  std::vector<double> seconds{};
  std::vector<double> busy_seconds{};  ///< This rank's own, without its exchanges.
  std::vector<double> end_to_end{};    ///< Wall times, on a GPU.
  ClockLog clocks{};
  std::vector<double> losses{};
  Index skipped = 0;        ///< Updates.
  double wall_seconds = 0;  ///< Without the time spent reporting progress.
  StopReason stopped = StopReason::count;
  FloatTrouble trouble{};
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
  static constexpr Index most_skipped = 64;  // More than the halvings from the highest scale to the lowest.
  static constexpr double unlimited = std::numeric_limits<double>::max();

  /// Counts only steps that make an update. Throws failed_check if a loss is not finite.
  Steps run(Stage stage, Index count, double limit) {
    Steps steps;
    steps.seconds.reserve(to_size(count));
    DeviceStopwatch watch(device_, false);  // A step that waits for its launches does so in real use too.
    // A fixed scale will not come to fit, so a skipped step is not made up for, in number or in time.
    const Index tries =
        count + (options_->loss_scale.fixed ? 0 : most_skipped + (count / scale_growth_interval));
    for (Index step = 1, tried = 0; step <= count && tried < tries; ++tried) {
      const bool interrupted =
          stop_agreed(ranks_, options_->stop);  // It also makes the ranks start together.
      if (interrupted || steps.wall_seconds >= limit) {
        steps.stopped = interrupted ? StopReason::interrupted : StopReason::time_limit;
        break;
      }
      const auto began = std::chrono::steady_clock::now();
      const FloatFlags flags;
      watch.start();
      const bool whole = work_->run(stage);
      const double own_seconds = watch.stop();
      steps.trouble = FloatFlags::trouble(steps.trouble);
      if (!whole) {
        steps.stopped = StopReason::interrupted;
        break;
      }
      const double end_to_end = highest_of(ranks_, seconds_since(began));
      const double seconds = highest_of(ranks_, own_seconds);
      const double exchanging = communicator_ != nullptr ? communicator_->take_seconds() : 0;
      const double loss = work_->trains() ? finite_loss(stage, step) : 0;
      const Index skipped = agreed_skips();
      steps.skipped += skipped;
      if (skipped > 0 && skipped == work_->updates(stage)) {  // Without the optimizer it was too short.
        if (options_->loss_scale.fixed) limit -= seconds;
        continue;
      }
      steps.seconds.push_back(seconds);
      steps.busy_seconds.push_back(own_seconds - exchanging);
      if (watch.is_queued()) steps.end_to_end.push_back(end_to_end);
      if (work_->trains()) steps.losses.push_back(loss);
      steps.wall_seconds += highest_of(ranks_, seconds_since(began));
      report(stage, steps, count, limit);
      ++step;
    }
    steps.clocks = watch.clocks();
    return steps;
  }

  void report(Stage stage, const Steps& steps, Index count, double limit) const {
    if (!options_->on_progress) return;
    const auto done = static_cast<Index>(steps.seconds.size());
    const double all_steps = steps.wall_seconds / static_cast<double>(done) * static_cast<double>(count);
    options_->on_progress({stage, done, count, std::max(std::min(all_steps, limit) - steps.wall_seconds, 0.0),
                           work_->items(), steps.seconds,
                           steps.losses.empty() ? std::nullopt : std::optional(steps.losses.back())});
  }

  /// Each rank decides on the same mean of the gradients.
  [[nodiscard]] Index agreed_skips() const {
    const auto own = static_cast<double>(work_->newly_skipped());
    if (for_any(ranks_, own != highest_of(ranks_, own)))
      throw Error(ErrorKind::failed_check,
                  "some ranks skipped an update that others made, so their gradients differ");
    return static_cast<Index>(own);
  }

  [[nodiscard]] double finite_loss(Stage stage, Index step) const {
    const double loss = mean_of(ranks_, work_->loss());
    if (is_finite(loss)) return loss;
    throw Error(ErrorKind::failed_check,
                concat("the loss is not finite at ", stage == Stage::timing ? "step " : "warm-up step ", step,
                       "; lower the learning rate, or scale the input"));
  }

  AnyBackend device_;
  PreparedSteps* work_;
  const RunOptions* options_;
  Communicator* communicator_;
  Ranks ranks_;
};

}  // namespace flopwatch::detail
