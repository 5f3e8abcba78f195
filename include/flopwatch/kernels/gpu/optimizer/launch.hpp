#pragma once

// The optimizers and the loss scale.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/kernels/gpu/optimizer/device.hpp"
#include "flopwatch/ops/accumulate.hpp"
#include "flopwatch/ops/adam.hpp"
#include "flopwatch/ops/loss_scale.hpp"
#include "flopwatch/ops/sgd.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
Strided strided(const Launcher<Target>& launch, DType dtype, Index count) {
  return {kernel_type(dtype), count,
          std::min(divide_up(count, 4 * Index{block_threads}), 24 * launch.processors)};
}

inline Descent bound(Descent descent, const Arguments& given) {
  descent.unscale = given.get<float>("unscale");
  descent.gradient = given.get<void>("gradient");
  descent.learning_rate = given.get<float>("learning_rate");
  descent.parameters = given.get<void>("parameters");
  return descent;
}

inline Decay decay(double beta) {
  return {static_cast<float>(beta), static_cast<float>(1 - beta),
          static_cast<float>(std::log(std::max(beta, 1e-30)))};
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Accumulate& op) {
  const DType dtype = float_type(op.dtype);
  return named(0, [=, all = strided(launch, dtype, op.count)](const Arguments& given) {
    launch(all.blocks,
           AddWeighted{all, static_cast<float>(op.weight), given.get<void>("x"), given.get<void>("total")});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const LossScale& op) {
  const DType dtype = float_type(op.dtype);
  const Strided all = strided(launch, dtype, op.count);
  return named(all.blocks * size_of(DType::f32), [=](const Arguments& given) {
    auto* const found = static_cast<float*>(given.workspace);
    launch(all.blocks, FindOverflow{all, given.get<void>("gradient"), found});
    launch(1, Rescale{found, all.blocks, op.interval, LossScale::least, LossScale::most,
                      given.get<float>("scale"), given.get<std::int64_t>("clean"),
                      given.get<std::int64_t>("skipped"), given.get<float>("unscale")});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Sgd& op) {
  const DType dtype = float_type(op.dtype);
  const Descent descent{strided(launch, dtype, op.count), static_cast<float>(op.weight_decay)};
  return named(0, [=](const Arguments& given) {
    launch(descent.all.blocks,
           SgdStep{bound(descent, given), static_cast<float>(op.momentum), given.get<void>("velocity")});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Adam& op) {
  const DType dtype = float_type(op.dtype);
  Descent descent{strided(launch, dtype, op.count)};
  (op.decoupled ? descent.decoupled_decay : descent.weight_decay) = static_cast<float>(op.weight_decay);
  using Runtime = typename Target::Runtime;
  const std::shared_ptr<void> tickets(Runtime::allocate(sizeof(unsigned)), Runtime::release);
  Runtime::fill(*launch.stream, tickets.get(), 0, sizeof(unsigned));
  return named(0, [=](const Arguments& given) {
    launch(descent.all.blocks,
           AdamStep{bound(descent, given), decay(op.beta1), decay(op.beta2), static_cast<float>(op.epsilon),
                    given.get<void>("first_moment"), given.get<void>("second_moment"),
                    given.get<std::int64_t>("steps"), static_cast<unsigned*>(tickets.get())});
  });
}

}  // namespace flopwatch::detail::gpu
