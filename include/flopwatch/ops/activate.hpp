#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/activation.hpp"
#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/common/flat_operands.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// y = activation(x). With Activation::none it is a copy.
///
/// Operands: x, y.
struct Activate {
  Index count = 0;
  Activation activation = Activation::none;
  std::optional<DType> dtype{};

  using BuiltIn = Activate;
  static constexpr std::string_view kind = "activate";

  [[nodiscard]] Operands operands() const {
    return {detail::flat_operand("x", count, dtype, detail::input_range(activation)),
            detail::flat_output("y", count, dtype, "x")};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"count", count}, {"activation", activation}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] HardCases hard_cases() const { return detail::activation_cases("x", activation); }

  void slice(Slicer& slicer) { slicer.cut({{'e', &count, 1024}}, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

/// dx = dy x the activation's derivative. `saved` is the forward input or output, as saves_input says.
///
/// Operands: dy, saved, dx.
struct ActivateBackward {
  Index count = 0;
  Activation activation = Activation::none;
  std::optional<DType> dtype{};

  using BuiltIn = ActivateBackward;
  static constexpr std::string_view kind = "activate-backward";

  [[nodiscard]] Operands operands() const {
    Operand saved = detail::flat_operand("saved", count, dtype, detail::saved_range(activation));
    if (activation == Activation::none) saved.used = 0;
    return {detail::flat_operand("dy", count, dtype), saved, detail::flat_output("dx", count, dtype, "dy")};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"count", count}, {"activation", activation}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] HardCases hard_cases() const {
    if (!saves_input(activation)) return {};
    return {detail::activation_cases("saved", activation).front()};
  }

  void slice(Slicer& slicer) { slicer.cut({{'e', &count, 1024}}, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Activate::reference(const Arguments& arguments) const {
  const S* const x = arguments.get<S>("x");
  S* const y = arguments.get<S>("y");
  for (Index i = 0; i < count; ++i) y[i] = static_cast<S>(detail::activate(activation, x[i]));
}

template <class S>
void ActivateBackward::reference(const Arguments& arguments) const {
  const S* const dy = arguments.get<S>("dy");
  const S* const saved = arguments.get<S>("saved");
  S* const dx = arguments.get<S>("dx");
  for (Index i = 0; i < count; ++i) dx[i] = static_cast<S>(dy[i] * detail::derivative(activation, saved[i]));
}

}  // namespace flopwatch
