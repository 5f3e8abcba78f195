#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "flopwatch/ops/adam.hpp"
#include "flopwatch/ops/loss_scale.hpp"
#include "flopwatch/ops/sgd.hpp"

namespace flopwatch {

enum class OptimizerKind : std::uint8_t { sgd, adam, adamw };

template <>
struct detail::EnumNames<OptimizerKind> {
  static constexpr std::array<std::string_view, 3> names{"sgd", "adam", "adamw"};
};

struct Optimizer {
  OptimizerKind kind = OptimizerKind::sgd;
  /// Unset: 0.01 for SGD and 0.001 for the others, times the network's `learning_rate_factor`.
  std::optional<double> learning_rate{};
  double momentum = 0;                   ///< SGD only.
  std::optional<double> weight_decay{};  ///< Unset: 0.01 for AdamW, and else 0.
  double beta1 = 0.9;                    ///< Adam and AdamW only, as are the next two.
  double beta2 = 0.999;
  double epsilon = 1e-8;
};

/// Multiplies the loss before the backward pass, so that small gradients survive in f16. A step whose
/// gradient overflows makes no update. bf16 has the range of f32, and needs none.
struct LossScaling {
  std::optional<bool> enabled{};  ///< Unset: for f16, and wherever `fixed` is set.
  /// Unset, the scale starts at 32768, halves at each overflow, and doubles after 2000 steps without one.
  std::optional<double> fixed{};
};

namespace detail {

inline constexpr double first_dynamic_scale = 32768;
inline constexpr Index scale_growth_interval = 2000;

inline bool is_scaled(const LossScaling& scaling, DType dtype) {
  if (!scaling.fixed) return scaling.enabled.value_or(dtype == DType::f16);
  if (!scaling.enabled.value_or(true)) bad_input("loss scaling is off and has a fixed scale; leave one out");
  require_between("the loss scale", *scaling.fixed, LossScale::least, LossScale::most);
  return true;
}

inline double checked_learning_rate(double rate) {
  require_between("the learning rate", rate, 0, 1e30);
  return rate;
}

inline double learning_rate_of(const Optimizer& optimizer, double factor = 1) {
  return checked_learning_rate(
      optimizer.learning_rate.value_or(factor * (optimizer.kind == OptimizerKind::sgd ? 0.01 : 0.001)));
}

inline double usual_weight_decay(OptimizerKind kind) { return kind == OptimizerKind::adamw ? 0.01 : 0; }

inline Op update_op(const Optimizer& optimizer, Index count, DType dtype, bool scaled) {
  const double decay = optimizer.weight_decay.value_or(usual_weight_decay(optimizer.kind));
  if (optimizer.kind == OptimizerKind::sgd) return Op(Sgd{count, optimizer.momentum, decay, scaled}, dtype);
  if (optimizer.momentum != 0) bad_input("momentum belongs to SGD; leave it out with Adam");
  return Op(Adam{count, optimizer.beta1, optimizer.beta2, optimizer.epsilon, decay,
                 optimizer.kind == OptimizerKind::adamw, scaled},
            dtype);
}

}  // namespace detail
}  // namespace flopwatch
