#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// [batch, rows, columns, width] becomes [batch, columns, rows, width].
///
/// Operands: x, y.
struct Transpose {
  Index batch = 1;
  Index rows = 0;
  Index columns = 0;
  Index width = 1;
  std::optional<DType> dtype{};

  using BuiltIn = Transpose;
  static constexpr std::string_view kind = "transpose";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("the batch", batch);
    detail::require_positive("rows", rows);
    detail::require_positive("columns", columns);
    detail::require_positive("width", width);
    const DType type = detail::float_type(dtype);
    return {{"x", {batch, rows, columns, width}, type, Access::read, "nrcw"},
            {"y", {batch, columns, rows, width}, type, Access::write, "ncrw"}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"batch", batch}, {"rows", rows}, {"columns", columns}, {"width", width}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) {
    slicer.cut({{'n', &batch, 2}, {'r', &rows, 8}, {'c', &columns, 8}}, 16 * width);
  }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void Transpose::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto y = detail::writing<S>(arguments, "y");
  for (Index n = 0, i = 0; n < batch; ++n) {
    for (Index c = 0; c < columns; ++c) {
      for (Index r = 0; r < rows; ++r) {
        const Index from = ((((n * rows) + r) * columns) + c) * width;
        for (Index e = 0; e < width; ++e) y[i++] = x[from + e];
      }
    }
  }
}

}  // namespace flopwatch
