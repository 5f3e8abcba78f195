#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/flat_operands.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// total += weight x x
///
/// Operands: x, total.
struct Accumulate {
  Index count = 0;
  double weight = 1;
  std::optional<DType> dtype{};

  using BuiltIn = Accumulate;
  static constexpr std::string_view kind = "accumulate";

  [[nodiscard]] Operands operands() const {
    detail::require_between("weight", weight, 0, 1);
    return {detail::flat_operand("x", count, dtype),
            detail::flat_operand("total", count, dtype, {}, Access::update)};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"count", count}, {"weight", weight}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'e', &count, 1024}}, 16); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

template <class S>
void Accumulate::reference(const Arguments& arguments) const {
  const S* const x = arguments.get<S>("x");
  S* const total = arguments.get<S>("total");
  for (Index i = 0; i < count; ++i) total[i] = static_cast<S>(total[i] + (weight * x[i]));
}

}  // namespace flopwatch
