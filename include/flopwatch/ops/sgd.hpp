#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/flat_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// velocity = momentum x velocity + gradient + weight_decay x parameters; parameters -= learning_rate x
/// velocity
///
/// Operands: gradient, learning_rate, [unscale], parameters, and with momentum, velocity.
struct Sgd {
  Index count = 0;
  double momentum = 0;
  double weight_decay = 0;
  bool scaled = false;
  std::optional<DType> dtype{};

  using BuiltIn = Sgd;
  static constexpr std::string_view kind = "sgd";

  [[nodiscard]] Operands operands() const {
    detail::require_between("momentum", momentum, 0, 1);
    Operands all = detail::optimizer_operands(count, weight_decay, scaled, dtype);
    if (momentum > 0) all.push_back(detail::flat_operand("velocity", count, dtype, {}, Access::update));
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"count", count},
            {"momentum", momentum},
            {"weight_decay", weight_decay},
            {"scaled", scaled},
            {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'e', &count, 1024}}, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Sgd::reference(const Arguments& arguments) const {
  const double unscale = scaled ? *arguments.get<S>("unscale") : 1;
  if (unscale == 0) return;
  const S* const gradient = arguments.get<S>("gradient");
  const double rate = *arguments.get<S>("learning_rate");
  S* const parameters = arguments.get<S>("parameters");
  S* const velocity = arguments.get<S>("velocity");
  for (Index i = 0; i < count; ++i) {
    double step = (unscale * gradient[i]) + (weight_decay * parameters[i]);
    if (velocity != nullptr) {
      step += momentum * velocity[i];
      velocity[i] = static_cast<S>(step);
    }
    parameters[i] = static_cast<S>(parameters[i] - (rate * step));
  }
}

}  // namespace flopwatch
