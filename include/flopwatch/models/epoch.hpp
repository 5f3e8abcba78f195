#pragma once

// Training over a table that stays on the device. Each step copies its rows from the table, within the
// device, so that the step itself keeps its addresses and can be one graph.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/models/model.hpp"
#include "flopwatch/models/table.hpp"

namespace flopwatch::detail {

/// Some steps in a row that are alike.
struct EpochCut {
  Index batch = 0;
  Index steps = 1;
  EpochPart part{};
};

/// `batch` is at most the table's rows.
inline std::vector<EpochCut> cut_epoch(const Table& table, Index batch) {
  const auto part = [&](Index rows, bool is_last) {
    return EpochPart{static_cast<double>(rows) / static_cast<double>(table.rows), table.full_batch,
                     is_last || !table.full_batch};
  };
  const Index rest = table.rows % batch;
  const Index last = rest == 0 && table.full_batch ? batch : rest;
  std::vector<EpochCut> cuts;
  if (last < table.rows) cuts.push_back({batch, (table.rows - last) / batch, part(batch, false)});
  if (last > 0) cuts.push_back({last, 1, part(last, true)});
  return cuts;
}

inline Index item_bytes(const Feed& feed) {
  return feed.value.count() / feed.value.shape[0] * size_of(feed.value.dtype);
}

inline Index table_bytes(const Table& table, const std::vector<Feed>& feeds) {
  Index bytes = 0;
  for (const Feed& feed : feeds) bytes = sum({bytes, product({table.rows, item_bytes(feed)})});
  return bytes;
}

class Epoch {
 public:
  /// The table holds synthetic data. The model must have no training plan yet.
  Epoch(ModelCore& model, const Table& table, Index batch, std::uint64_t seed)
      : state_(model.state()), cuts_(cut_epoch(table, batch)) {
    for (const EpochCut& cut : cuts_) plans_.push_back(model.plan(Mode::training, cut.batch, cut.part));
    for (const Feed& feed : plans_.front().ends_.feeds) {
      columns_.push_back(state_->device().allocate(product({table.rows, item_bytes(feed)})));
      upload_synthetic(state_->device(), columns_.back().get(), feed, table.rows, seed, model.rank());
    }
  }

  [[nodiscard]] std::span<Plan> plans() { return plans_; }

  [[nodiscard]] double roof_flops() const {
    double flops = 0;
    for (std::size_t i = 0; i < cuts_.size(); ++i)
      flops += static_cast<double>(cuts_[i].steps) * plans_[i].roof_flops();
    return flops;
  }

  [[nodiscard]] Index updates(Index most_steps) const {
    Index count = 0;
    for (const EpochCut& cut : cuts_) count += cut.part.updates ? std::min(cut.steps, most_steps) : 0;
    return count;
  }

  /// Enqueues an epoch, with at most `most_steps` of each plan. False if `stop` cut it short.
  bool run(const std::atomic<bool>* stop, Index most_steps = largest_index) {
    const AnyBackend& device = state_->device();
    const DType type = state_->layout().dtype();
    device.fill(state_->scalar(Scalar::epoch_loss), 0, size_of(type));
    if (const std::optional<Value>& total = plans_.front().ends_.gradient_total)
      device.fill(plans_.front().executable_.address(total->slot), 0, total->count() * size_of(type));
    Index row = 0;
    for (std::size_t i = 0; i < cuts_.size(); ++i) {
      for (Index step = 0; step < std::min(cuts_[i].steps, most_steps); ++step, row += cuts_[i].batch) {
        if (is_raised(stop)) return false;
        take_rows(plans_[i], row);
        plans_[i].run();
      }
    }
    return true;
  }

  /// The mean over the rows of the last epoch. It waits for the device.
  [[nodiscard]] double loss() const { return state_->read(Scalar::epoch_loss, state_->layout().dtype()); }

 private:
  void take_rows(const Plan& plan, Index first) const {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Feed& feed = plan.ends_.feeds[i];
      if (!state_->device().copy(plan.executable_.address(feed.value.slot),
                                 offset_by(columns_[i].get(), first * item_bytes(feed)),
                                 feed.value.shape[0] * item_bytes(feed)))
        cannot_run("training by epochs needs a backend with a `copy` member");
    }
  }

  std::shared_ptr<State> state_;
  std::vector<EpochCut> cuts_;
  std::vector<Plan> plans_;
  std::vector<DeviceMemory> columns_;
};

}  // namespace flopwatch::detail
