#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "flopwatch/models/model.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

FLOPWATCH_API Lowered lower_step(const Network& network, DType dtype, Mode mode, Index batch,
                                 const ModelOptions& options, const std::function<bool(const Op&)>& supports,
                                 const EpochPart& part) {
  Lowered lowered = in_context(
      [&] { return concat(printable(workload_name(network, mode)), ", batch ", batch); },
      [&] {
        require_math(options.math, dtype);
        return NetworkLowerer(network, dtype, mode, batch).step(options.optimizer, options.loss_scale, part);
      });
  if (options.math != Math::ieee) {
    for (Call& call : lowered.program.calls) call.op = with_math(call.op, options.math);
  }
  if (options.fuse) Fuser(lowered.program, supports).run();
  return lowered;
}

FLOPWATCH_API Lowered admit_program(const AnyBackend& device, const std::string& name, Index batch,
                                    Index held_bytes, const std::function<Lowered(Index)>& lower) {
  Lowered lowered = lower(batch);
  for (const Call& call : lowered.program.calls) require_support(device, call.op);
  const DeviceInfo info = device.info();
  require_fit(
      concat(printable(name), ", batch ", batch), batch, device.free_bytes(), held_bytes, [&](Index items) {
        return estimate_footprint(items == batch ? lowered.program : lower(items).program, info, held_bytes);
      });
  return lowered;
}

FLOPWATCH_API ModelCore::ModelCore(const AnyBackend& device, Network network, DType dtype,
                                   ModelOptions options, Communicator* communicator)
    : communicator_(communicator),
      dtype_(dtype),
      options_(std::move(options)),
      learning_rate_(learning_rate_of(options_.optimizer, network.options().learning_rate_factor)) {
  const Index need = StateLayout(network, dtype).weight_bytes();
  if (const std::optional<Index> free = device.free_bytes(); free && need > *free) {
    cannot_run(printable(network.name()), " needs ", format_bytes(need), " for its weights; ",
               format_bytes(*free), " are free");
  }
  state_ = std::make_shared<State>(device, std::move(network), dtype, options_.seed);
}

FLOPWATCH_API Plan ModelCore::plan(Mode mode, Index batch, const EpochPart& part) {
  Lowered lowered =
      admit_step(state_->device(), state_->network(), dtype_, mode, batch, options_, held_bytes(mode), part);
  Verdicts verdicts = prepare(lowered.program, mode);
  if (communicator_ != nullptr && mode == Mode::training)
    add_gradient_means(lowered, part, state_->layout(), *communicator_);
  return {state_, std::move(lowered), std::move(verdicts), options_.seed, rank()};
}

FLOPWATCH_API Verdicts ModelCore::prepare(Program& program, Mode mode) {
  Search search{.stop = options_.stop, .choices = options_.autotune_cache};
  search.check.seed = options_.seed;
  search.spare_bytes =
      spare_bytes(state_->device(), estimate_footprint(program, state_->device().info()), held_bytes(mode));
  Verdicts verdicts = kernels_.assign(state_->device(), program, search, options_.on_kernel);
  state_->allocate_weights();
  if (mode == Mode::training) state_->reserve(Region::gradients, state_->layout().trained_bytes());
  if (state_->reserve(Region::optimizer, region_bytes(program, Region::optimizer))) {
    const double scale = scales_loss() ? options_.loss_scale.fixed.value_or(first_dynamic_scale) : 1;
    set_scalar(Scalar::loss_scale, scale);
    set_scalar(Scalar::gradient_scale, scale);
    set_learning_rate(learning_rate_);
    Random keys(options_.seed, "keys");
    keys.skip(rank());
    const Index counter = keys.between(0, Index{1} << 61);
    state_->device().upload(state_->scalar(Scalar::random_counter), &counter, sizeof counter);
  }
  return verdicts;
}

}  // namespace flopwatch::detail
