#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/hard_case.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// y = silu(gate) x up, where each row of x holds the gate and then up.
///
/// Operands: x [rows, 2, channels], y [rows, channels].
struct SiluGate {
  Index rows = 0;
  Index channels = 0;
  std::optional<DType> dtype{};

  using BuiltIn = SiluGate;
  static constexpr std::string_view kind = "silu-gate";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("rows", rows);
    detail::require_positive("channels", channels);
    const DType type = detail::float_type(dtype);
    return {{.name = "x", .shape = {rows, 2, channels}, .dtype = type, .axes = "rhc", .values = {-4, 4}},
            {"y", {rows, channels}, type, Access::write, "rc"}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() { return {{"rows", rows}, {"channels", channels}, {"dtype", dtype}}; }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  /// The products stay within the range of f16.
  [[nodiscard]] static HardCases hard_cases() {
    return {{"saturating", {{"x", {0x1p-12, 200}, HardPattern::magnitudes}}}};
  }

  void slice(Slicer& slicer) { slicer.cut({{'c', &channels, 4}}, 16 * rows); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void SiluGate::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto y = detail::writing<S>(arguments, "y");
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0, i = 2 * r * channels; c < channels; ++c, ++i)
      y[(r * channels) + c] = static_cast<S>(x[i] / (1 + std::exp(-double{x[i]})) * x[i + channels]);
  }
}

}  // namespace flopwatch
