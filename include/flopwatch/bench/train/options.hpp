#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/core/progress.hpp"
#include "flopwatch/core/ranks.hpp"
#include "flopwatch/core/sensor.hpp"
#include "flopwatch/models/network.hpp"
#include "flopwatch/models/optimizer.hpp"
#include "flopwatch/models/table.hpp"

namespace flopwatch {

/// Tensors that go into a run or come out of it, with PyTorch's names and layouts. Each is optional. A run
/// that fails or is interrupted hands out none.
struct RunTensors {
  const NamedTensors* weights{};  ///< In place of random ones.
  const NamedTensors* input{};    ///< In place of a synthetic batch: "input", and for training "labels".
  NamedTensors* output{};         ///< Gets "output", of the last timed step.
  NamedTensors* final_weights{};  ///< Gets the weights after the last timed step.
};

struct RunOptions {
  /// Unset: that of the given input; else the network's default for training, and 1 for inference.
  std::optional<Index> batch{};
  /// Timed steps, at most `max_steps`. Unset: 100, or as many as fit in 60 seconds.
  std::optional<Index> steps{};
  /// Steps before those. Unset: 10, or as many as fit in a tenth of the time limit.
  std::optional<Index> warmup{};
  /// Ends the timed steps early, after at least one.
  std::optional<double> max_seconds{};
  Optimizer optimizer{};
  std::uint64_t seed = 1;
  bool fuse = true;
  bool profile = false;  ///< Fills Result::profile, from further steps after the timed ones.
  RunTensors tensors{};
  bool roofline = true;             ///< The first result on a device then takes about a second longer.
  Math math = Math::ieee;           ///< Of every matmul and convolution.
  const std::atomic<bool>* stop{};  ///< Raise it to end after the step in progress.
  std::function<void(const Progress&)> on_progress{};
  LossScaling loss_scale{};
  /// Trains by epochs. A timed step is then an epoch, and a step of the warm-up a batch or two.
  std::optional<Table> table{};
  EnergyOptions energy{};  ///< The sensor is read during further steps after the timed ones.
  /// Each of them runs `batch`. The given input, the output and a table's rows are those of all together.
  Ranks ranks{};
  bool one_rank_baseline =
      true;  ///< Last of all, rank 0 times a few steps alone, for the scaling efficiency.
  AutotuneCache autotune_cache{};  ///< Where the choices of kernels are remembered. By default they are not.

  static constexpr Index max_steps = 100'000;
};

namespace detail {

/// This rank's part.
inline std::optional<Table> own_table(const RunOptions& options) {
  if (!options.table) return std::nullopt;
  return Table{options.table->rows / options.ranks.size(), options.table->full_batch};
}

inline void validate_run(const RunOptions& options) {
  const auto require_steps = [](std::string_view name, Index count, Index least) {
    if (count < least || count > RunOptions::max_steps)
      bad_input(name, " is ", count, "; it must be from ", least, " to ", RunOptions::max_steps);
  };
  require_steps(options.table ? "the number of epochs" : "the number of steps", options.steps.value_or(1), 1);
  require_steps("the number of warm-up steps", options.warmup.value_or(0), 0);
  require_between("the time limit in seconds", options.max_seconds.value_or(1), 1e-9, 1e9);
  learning_rate_of(options.optimizer);
  validate_options(options.energy);
  if (!options.table) return;
  require_between("the number of rows", static_cast<double>(options.table->rows), 1, 1e12);
  if (options.table->rows % options.ranks.size() != 0) {
    bad_input(options.ranks.size(), " ranks cannot share ", options.table->rows, " rows evenly; use ",
              round_up(options.table->rows, options.ranks.size()), " rows");
  }
  if (options.tensors.input != nullptr || options.tensors.output != nullptr)
    bad_input("training by epochs is on a synthetic table; it takes no input and gives no output");
}

}  // namespace detail
}  // namespace flopwatch
