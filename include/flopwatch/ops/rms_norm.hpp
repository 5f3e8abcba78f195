#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// y = gamma x / sqrt(mean(x^2) + epsilon) along each row.
///
/// Operands: x [rows, last_of, channels], gamma, y [rows, channels].
struct RmsNorm {
  Index rows = 0;
  Index channels = 0;
  double epsilon = 1e-5;
  Index last_of = 1;  ///< x has this many rows for each of y's, and only the last of them counts.
  std::optional<DType> dtype{};

  using BuiltIn = RmsNorm;
  static constexpr std::string_view kind = "rms-norm";

  [[nodiscard]] Operands operands() const {
    const detail::ChannelOperands make(rows, channels, dtype);
    detail::require_between("epsilon", epsilon, 1e-30, 1);
    detail::require_positive("last_of", last_of);
    const DType type = detail::float_type(dtype);
    return {{.name = "x",
             .shape = {rows, last_of, channels},
             .dtype = type,
             .axes = "rtc",
             .used = detail::product({rows, channels})},
            make.vector("gamma", Access::read, detail::near_one),
            {.name = "y",
             .shape = {rows, channels},
             .dtype = type,
             .access = Access::write,
             .axes = "rc",
             .terms = channels}};
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {
        {"rows", rows}, {"channels", channels}, {"epsilon", epsilon}, {"last_of", last_of}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  [[nodiscard]] HardCases hard_cases() const {
    HardCases cases = detail::epsilon_cases("x", epsilon);
    cases.push_back({"large", {{"x", {-detail::large_logit, detail::large_logit}}}});
    return cases;
  }

  void slice(Slicer& slicer) { slicer.cut({{'r', &rows, 4}}, 16 * last_of * channels); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void RmsNorm::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto gamma = detail::reading<S>(arguments, "gamma");
  const auto y = detail::writing<S>(arguments, "y");
  for (Index r = 0; r < rows; ++r) {
    const Index row = (((r + 1) * last_of) - 1) * channels;
    const double squares = detail::sum_of(channels, [&](Index c) { return double{x[row + c]} * x[row + c]; });
    const double root = std::sqrt((squares / static_cast<double>(channels)) + epsilon);
    for (Index c = 0; c < channels; ++c) y[(r * channels) + c] = static_cast<S>(x[row + c] / root * gamma[c]);
  }
}

}  // namespace flopwatch
