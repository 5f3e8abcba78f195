#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/rows_operand.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// Cuts each row short, or pads it with zeros.
///
/// Operands: x, y.
struct Crop {
  Index rows = 0;
  Index in_width = 0;
  Index out_width = 0;
  std::optional<DType> dtype{};

  using BuiltIn = Crop;
  static constexpr std::string_view kind = "crop";

  [[nodiscard]] Operands operands() const {
    Operands all{detail::rows_operand("x", rows, in_width, dtype),
                 detail::rows_operand("y", rows, out_width, dtype, Access::write)};
    all.front().used = detail::product({rows, std::min(in_width, out_width)});
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"rows", rows}, {"in_width", in_width}, {"out_width", out_width}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'r', &rows, 3}}, 16 * std::max(in_width, out_width)); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void Crop::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto y = detail::writing<S>(arguments, "y");
  for (Index r = 0, i = 0; r < rows; ++r) {
    for (Index c = 0; c < out_width; ++c) y[i++] = c < in_width ? x[(r * in_width) + c] : 0;
  }
}

}  // namespace flopwatch
