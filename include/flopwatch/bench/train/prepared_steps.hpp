#pragma once

// A model with what a run repeats: one plan, or the plans of an epoch.

#include <algorithm>
#include <atomic>
#include <optional>
#include <span>
#include <string>

#include "flopwatch/bench/train/options.hpp"
#include "flopwatch/models/epoch.hpp"
#include "flopwatch/models/model.hpp"

namespace flopwatch::detail {

class PreparedSteps {
 public:
  PreparedSteps(ModelCore& model, Mode mode, Index batch, const RunOptions& options)
      : model_(&model),
        stop_(options.ranks.size() == 1 ? options.stop : nullptr),
        trains_(mode == Mode::training),
        items_(options.table ? options.table->rows : batch * options.ranks.size()) {
    if (const std::optional<Table> table = own_table(options)) {
      plans_ = epoch_.emplace(model, *table, batch, options.seed).plans();
    } else {
      plans_ = {&plan_.emplace(model.plan(mode, batch)), 1};
    }
  }
  PreparedSteps(const PreparedSteps&) = delete;
  PreparedSteps& operator=(const PreparedSteps&) = delete;
  ~PreparedSteps() = default;

  [[nodiscard]] bool trains() const { return trains_; }
  /// Of all ranks.
  [[nodiscard]] Index items() const { return items_; }
  [[nodiscard]] Plan& first_plan() const { return plans_.front(); }

  [[nodiscard]] double roof_flops() const {
    return epoch_ ? epoch_->roof_flops() : first_plan().roof_flops();
  }

  /// Enqueues a step or an epoch. False if it was stopped on the way.
  bool run(Stage stage) {
    if (epoch_) return epoch_->run(stop_, steps_of_each(stage));
    first_plan().run();
    return true;
  }

  [[nodiscard]] double loss() const { return epoch_ ? epoch_->loss() : first_plan().loss(); }

  /// The updates that one run should make, and how many have been skipped since this was last asked.
  [[nodiscard]] Index updates(Stage stage) const {
    return epoch_ ? epoch_->updates(steps_of_each(stage)) : 1;
  }
  Index newly_skipped() {
    const Index before = skipped_;
    if (trains_ && model_->scales_loss()) skipped_ = model_->skipped_steps();
    return skipped_ - before;
  }

  /// What preparing has found.
  void describe(Result& result) const {
    Verdicts verdicts{.check = Check{.passed = true}};
    for (const Plan& plan : plans_)
      add_verdicts(verdicts, {plan.check(), plan.warnings(), plan.has_fallback(), plan.rejected_kernels()});
    set_verdicts(result, verdicts);
  }

 private:
  static Index steps_of_each(Stage stage) { return stage == Stage::timing ? largest_index : 1; }

  ModelCore* model_;
  const std::atomic<bool>* stop_;  ///< Ranks stop only where they agree to, between epochs.
  bool trains_;
  Index items_;
  Index skipped_ = 0;
  std::optional<Plan> plan_;
  std::optional<Epoch> epoch_;
  std::span<Plan> plans_;
};

}  // namespace flopwatch::detail
