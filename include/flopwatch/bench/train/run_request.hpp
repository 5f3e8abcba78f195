#pragma once

// What the options of a run come to: its batch, and the settings that its result carries.

#include <algorithm>
#include <optional>

#include "flopwatch/bench/train/describe.hpp"
#include "flopwatch/bench/train/given_input.hpp"
#include "flopwatch/bench/train/options.hpp"
#include "flopwatch/bench/train/step_counts.hpp"

namespace flopwatch::detail {

inline Index batch_of(const Network& network, Mode mode, const RunOptions& options) {
  if (options.tensors.input != nullptr)
    return given_batch(network, *options.tensors.input, options.batch, options.ranks.size());
  const Index usual = usual_batch(network, mode);
  const std::optional<Table> table = own_table(options);
  return options.batch.value_or(table ? std::min(usual, table->rows) : usual);
}

inline Settings run_settings(const Network& network, Mode mode, const RunOptions& options) {
  Settings settings = network.options().settings;
  if (options.ranks.size() > 1) settings["ranks"] = concat(options.ranks.size());
  if (!options.fuse) settings["fuse"] = "false";
  if (mode != Mode::training) return settings;
  const Optimizer& optimizer = options.optimizer;
  if (optimizer.kind != OptimizerKind::sgd) settings["optimizer"] = enum_name(optimizer.kind);
  if (optimizer.momentum != 0) settings["momentum"] = concat(optimizer.momentum);
  if (optimizer.weight_decay && *optimizer.weight_decay != usual_weight_decay(optimizer.kind))
    settings["weight_decay"] = concat(*optimizer.weight_decay);
  const LossScaling& scaling = options.loss_scale;
  if (scaling.enabled) settings["loss_scale"] = *scaling.enabled ? "dynamic" : "none";
  if (scaling.fixed) settings["loss_scale"] = concat(*scaling.fixed);
  if (options.table) settings["rows"] = concat(options.table->rows);
  if (options.table && options.table->full_batch) settings["full_batch"] = "true";
  return settings;
}

}  // namespace flopwatch::detail
