#pragma once

// The losses, the loss scale and the optimizers.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/kernels/gpu/loss/device.hpp"
#include "flopwatch/kernels/gpu/optimizer/device.hpp"
#include "flopwatch/ops/loss.hpp"
#include "flopwatch/ops/optimizer.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
class UpdateKernels {
 public:
  UpdateKernels(const Launcher<Target>& launch, DType dtype) : launch_(launch), dtype_(dtype) {}

  [[nodiscard]] Kernel make(const SoftmaxCrossEntropy& op) const {
    const Rows rows = Rows::over(dtype_, op.rows, op.classes, launch_.processors);
    return named(op.rows * size_of(DType::f32), [=, launch = launch_](const Arguments& given) {
      auto* const losses = static_cast<float*>(given.workspace);
      launch(rows.blocks(launch.warp_width),
             CrossEntropy{rows, given.get<void>("x"), given.get<std::int32_t>("labels"),
                          given.get<float>("scale"), losses, given.get<void>("dx")});
      launch(1, Total{losses, op.rows, static_cast<float>(op.rows), given.get<float>("loss")});
    });
  }

  [[nodiscard]] Kernel make(const MeanAbsoluteError& op) const {
    const Index blocks = strided(op.count).blocks;
    return named(blocks * size_of(DType::f32), [=, launch = launch_, dtype = dtype_](const Arguments& given) {
      auto* const losses = static_cast<float*>(given.workspace);
      launch(blocks, AbsoluteError{dtype, op.count, blocks, given.get<void>("x"), given.get<void>("labels"),
                                   given.get<float>("scale"), losses, given.get<void>("dx")});
      launch(1, Total{losses, blocks, static_cast<float>(op.count), given.get<float>("loss")});
    });
  }

  [[nodiscard]] Kernel make(const Accumulate& op) const {
    return named(0, [=, all = strided(op.count), launch = launch_](const Arguments& given) {
      launch(all.blocks,
             AddWeighted{all, static_cast<float>(op.weight), given.get<void>("x"), given.get<void>("total")});
    });
  }

  [[nodiscard]] Kernel make(const LossScale& op) const {
    const Strided all = strided(op.count);
    return named(all.blocks * size_of(DType::f32), [=, launch = launch_](const Arguments& given) {
      auto* const found = static_cast<float*>(given.workspace);
      launch(all.blocks, FindOverflow{all, given.get<void>("gradient"), found});
      launch(1, Rescale{found, all.blocks, op.interval, LossScale::least, LossScale::most,
                        given.get<float>("scale"), given.get<std::int64_t>("clean"),
                        given.get<std::int64_t>("skipped"), given.get<float>("unscale")});
    });
  }

  [[nodiscard]] Kernel make(const Sgd& op) const {
    const Descent descent{strided(op.count), static_cast<float>(op.weight_decay)};
    return named(0, [=, launch = launch_](const Arguments& given) {
      launch(descent.all.blocks,
             SgdStep{bound(descent, given), static_cast<float>(op.momentum), given.get<void>("velocity")});
    });
  }

  [[nodiscard]] Kernel make(const Adam& op) const {
    Descent descent{strided(op.count)};
    (op.decoupled ? descent.decoupled_decay : descent.weight_decay) = static_cast<float>(op.weight_decay);
    using Runtime = typename Target::Runtime;
    const std::shared_ptr<void> tickets(Runtime::allocate(sizeof(unsigned)), Runtime::release);
    Runtime::fill(*launch_.stream, tickets.get(), 0, sizeof(unsigned));
    return named(0, [=, launch = launch_](const Arguments& given) {
      launch(descent.all.blocks,
             AdamStep{bound(descent, given), decay(op.beta1), decay(op.beta2), static_cast<float>(op.epsilon),
                      given.get<void>("first_moment"), given.get<void>("second_moment"),
                      given.get<std::int64_t>("steps"), static_cast<unsigned*>(tickets.get())});
    });
  }

 private:
  [[nodiscard]] Strided strided(Index count) const {
    return {dtype_, count, std::min(divide_up(count, 4 * Index{block_threads}), 24 * launch_.processors)};
  }

  static Descent bound(Descent descent, const Arguments& given) {
    descent.unscale = given.get<float>("unscale");
    descent.gradient = given.get<void>("gradient");
    descent.learning_rate = given.get<float>("learning_rate");
    descent.parameters = given.get<void>("parameters");
    return descent;
  }

  static Decay decay(double beta) {
    return {static_cast<float>(beta), static_cast<float>(1 - beta),
            static_cast<float>(std::log(std::max(beta, 1e-30)))};
  }

  Launcher<Target> launch_;
  DType dtype_;
};

}  // namespace flopwatch::detail::gpu
