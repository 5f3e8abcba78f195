#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/models/footprint.hpp"
#include "flopwatch/models/fuse.hpp"
#include "flopwatch/models/gradient_buckets.hpp"
#include "flopwatch/models/plan.hpp"

namespace flopwatch {

struct ModelOptions {
  Optimizer optimizer{};
  std::uint64_t seed = 1;  ///< For the weights, the synthetic data and the checks.
  bool fuse = true;
  const std::atomic<bool>* stop{};  ///< Raised while a plan is made, it throws ErrorKind::stopped.
  std::function<void(Index done, Index total)> on_kernel{};  ///< Called as a plan's kernels are chosen.
  Math math = Math::ieee;                                    ///< Of every matmul and convolution.
  LossScaling loss_scale{};
};

namespace detail {

inline std::string workload_name(const Network& network, Mode mode) {
  return concat(network.name(), mode == Mode::training ? " training" : " inference");
}

/// A step's program, fused as far as `supports` allows.
inline Lowered lower_step(const Network& network, DType dtype, Mode mode, Index batch,
                          const ModelOptions& options, const std::function<bool(const Op&)>& supports,
                          const EpochPart& part = {}) {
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

/// Gives `lower(batch)`, or throws if `device` cannot run it or hold it. Allocates nothing.
inline Lowered admit_program(const AnyBackend& device, const std::string& name, Index batch, Index held_bytes,
                             const std::function<Lowered(Index)>& lower) {
  Lowered lowered = lower(batch);
  for (const Call& call : lowered.program.calls) require_support(device, call.op);
  const DeviceInfo info = device.info();
  require_fit(
      concat(printable(name), ", batch ", batch), batch, device.free_bytes(), held_bytes, [&](Index items) {
        return estimate_footprint(items == batch ? lowered.program : lower(items).program, info, held_bytes);
      });
  return lowered;
}

inline Lowered admit_step(const AnyBackend& device, const Network& network, DType dtype, Mode mode,
                          Index batch, const ModelOptions& options, Index held_bytes = 0,
                          const EpochPart& part = {}) {
  return admit_program(device, workload_name(network, mode), batch, held_bytes, [&](Index items) {
    return lower_step(
        network, dtype, mode, items, options, [&](const Op& op) { return device.supports(op); }, part);
  });
}

/// All of a model that does not depend on the backend's type or the element type.
class ModelCore {
 public:
  /// With a communicator, a training step takes the mean of its ranks' gradients. It allocates nothing yet.
  ModelCore(const AnyBackend& device, Network network, DType dtype, ModelOptions options,
            Communicator* communicator = nullptr)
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

  // A copy would share the state, which is not what a copy suggests.
  ModelCore(const ModelCore&) = delete;
  ModelCore& operator=(const ModelCore&) = delete;
  ModelCore(ModelCore&&) = default;
  ModelCore& operator=(ModelCore&&) = default;
  ~ModelCore() = default;

  [[nodiscard]] Plan plan(Mode mode, Index batch, const EpochPart& part = {}) {
    Lowered lowered = admit_step(state_->device(), state_->network(), dtype_, mode, batch, options_,
                                 held_bytes(mode), part);
    Verdicts verdicts = prepare(lowered.program, mode);
    if (communicator_ != nullptr && mode == Mode::training)
      add_gradient_means(lowered, part, state_->layout(), *communicator_);
    return {state_, std::move(lowered), std::move(verdicts), options_.seed, rank()};
  }

  /// Chooses the program's kernels, and allocates the state that it needs.
  Verdicts prepare(Program& program, Mode mode) {
    Search search{.stop = options_.stop};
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

  void set_learning_rate(double rate) {
    learning_rate_ = checked_learning_rate(rate);
    if (state_->base(Region::optimizer) != nullptr) set_scalar(Scalar::learning_rate, rate);
  }

  [[nodiscard]] const std::shared_ptr<State>& state() const { return state_; }
  [[nodiscard]] int rank() const { return communicator_ != nullptr ? communicator_->ranks().rank() : 0; }

  [[nodiscard]] bool scales_loss() const { return is_scaled(options_.loss_scale, dtype_); }
  [[nodiscard]] double loss_scale() const {
    return state_->read(Scalar::loss_scale, state_->layout().dtype());
  }
  [[nodiscard]] Index skipped_steps() const {
    return static_cast<Index>(state_->read(Scalar::skipped_steps, DType::i64));
  }

  [[nodiscard]] NamedTensors gradients() const {
    const bool scaled = scales_loss() && state_->base(Region::optimizer) != nullptr;
    return state_->gradients(scaled ? state_->read(Scalar::gradient_scale, state_->layout().dtype()) : 1);
  }

 private:
  void set_scalar(Scalar which, double value) {
    upload_scalar(state_->device(), state_->scalar(which), state_->layout().dtype(), value);
  }

  [[nodiscard]] Index held_bytes(Mode mode) const {
    return mode == Mode::training ? state_->bytes()
                                  : std::min(state_->bytes(), state_->layout().weight_bytes());
  }

  Communicator* communicator_;
  DType dtype_;
  ModelOptions options_;
  double learning_rate_;
  std::shared_ptr<State> state_;
  KernelCache kernels_;
};

}  // namespace detail

/// A network's state on a backend, with activations of type T. The backend must outlive it and its plans.
template <Backend B, FloatElement T>
class Model {
 public:
  /// The weights start random.
  Model(B& device, Network network, ModelOptions options = {})
      : core_(device, std::move(network), dtype_of<T>, std::move(options)) {
    core_.state()->allocate_weights();
  }

  /// Fuses, chooses and checks the kernels, and plans the memory. All plans share this model's state.
  [[nodiscard]] Plan plan(Mode mode, Index batch) { return core_.plan(mode, batch); }

  /// These three use PyTorch's names and layouts. A load that throws changes nothing. The gradients are the
  /// last step's, without the loss scale. Those of a step that overflowed are not all finite.
  void load(const NamedTensors& weights) { core_.state()->load(weights); }
  [[nodiscard]] NamedTensors weights() const { return core_.state()->weights(); }
  [[nodiscard]] NamedTensors gradients() const { return core_.gradients(); }

  void set_learning_rate(double rate) { core_.set_learning_rate(rate); }

  /// What the next step multiplies its gradients by, and how many steps have made no update. Both wait for
  /// the device.
  [[nodiscard]] double loss_scale() const { return core_.loss_scale(); }
  [[nodiscard]] Index skipped_steps() const { return core_.skipped_steps(); }

 private:
  detail::ModelCore core_;
};

}  // namespace flopwatch
