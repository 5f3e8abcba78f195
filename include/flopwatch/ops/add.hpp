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

/// y = activation(a + b)
///
/// Operands: a, b, y.
struct Add {
  Index count = 0;
  Activation activation = Activation::none;
  std::optional<DType> dtype{};

  using BuiltIn = Add;
  static constexpr std::string_view kind = "add";

  [[nodiscard]] Operands operands() const {
    return {detail::flat_operand("a", count, dtype, detail::input_range(activation)),
            detail::flat_operand("b", count, dtype), detail::flat_output("y", count, dtype, "a")};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"count", count}, {"activation", activation}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] HardCases hard_cases() const { return detail::activation_cases("a", activation); }

  void slice(Slicer& slicer) { slicer.cut({{'e', &count, 1024}}, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Add::reference(const Arguments& arguments) const {
  const S* const a = arguments.get<S>("a");
  const S* const b = arguments.get<S>("b");
  S* const y = arguments.get<S>("y");
  for (Index i = 0; i < count; ++i) y[i] = static_cast<S>(detail::activate(activation, double{a[i]} + b[i]));
}

}  // namespace flopwatch
