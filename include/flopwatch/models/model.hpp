#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/models/footprint.hpp"
#include "flopwatch/models/fuse.hpp"
#include "flopwatch/models/gradient_buckets.hpp"
#include "flopwatch/models/plan.hpp"
#include "flopwatch/models/with_math.hpp"

namespace flopwatch {

struct ModelOptions {
  Optimizer optimizer{};
  std::uint64_t seed = 1;  ///< For the weights, the synthetic data and the checks.
  bool fuse = true;
  const std::atomic<bool>* stop{};  ///< Raised while a plan is made, it throws ErrorKind::stopped.
  std::function<void(Index done, Index total)> on_kernel{};  ///< Called as a plan's kernels are chosen.
  Math math = Math::ieee;                                    ///< Of every matmul and convolution.
  LossScaling loss_scale{};
  AutotuneCache autotune_cache{};  ///< Where the choices of kernels are remembered. By default they are not.
};

namespace detail {

inline std::string workload_name(const Network& network, Mode mode) {
  return concat(network.name(), mode == Mode::training ? " training" : " inference");
}

/// A step's program, fused as far as `supports` allows.
FLOPWATCH_API Lowered lower_step(const Network& network, DType dtype, Mode mode, Index batch,
                                 const ModelOptions& options, const std::function<bool(const Op&)>& supports,
                                 const EpochPart& part = {});

/// Gives `lower(batch)`, or throws if `device` cannot run it or hold it. Allocates nothing.
FLOPWATCH_API Lowered admit_program(const AnyBackend& device, const std::string& name, Index batch,
                                    Index held_bytes, const std::function<Lowered(Index)>& lower);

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
  FLOPWATCH_API ModelCore(const AnyBackend& device, Network network, DType dtype, ModelOptions options,
                          Communicator* communicator = nullptr);

  // A copy would share the state, which is not what a copy suggests.
  ModelCore(const ModelCore&) = delete;
  ModelCore& operator=(const ModelCore&) = delete;
  ModelCore(ModelCore&&) = default;
  ModelCore& operator=(ModelCore&&) = default;
  ~ModelCore() = default;

  [[nodiscard]] FLOPWATCH_API Plan plan(Mode mode, Index batch, const EpochPart& part = {});

  /// Chooses the program's kernels, and allocates the state that it needs.
  FLOPWATCH_API Verdicts prepare(Program& program, Mode mode);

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

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/models/model_impl.hpp"
#endif
