#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

namespace detail {

inline Operand per_row(const Operand& x, std::string_view name, Access access, ValueRange values = {}) {
  return {.name = name,
          .shape = {x.shape[0]},
          .dtype = accumulator_of(x.dtype),
          .access = access,
          .axes = "r",
          .values = values,
          .terms = x.shape[1]};
}

}  // namespace detail

/// y = gamma x (x - mean) / sqrt(variance + epsilon) + beta, with the mean and the variance of each row.
///
/// Operands: x, gamma, beta, y, mean, inverse_deviation.
struct LayerNorm {
  Index rows = 0;
  Index channels = 0;
  double epsilon = 1e-5;
  std::optional<DType> dtype{};

  using BuiltIn = LayerNorm;
  static constexpr std::string_view kind = "layer-norm";

  [[nodiscard]] Operands operands() const {
    const detail::ChannelOperands make(rows, channels, dtype);
    detail::require_between("epsilon", epsilon, 1e-30, 1);
    const Operand x = make.input("x");
    Operands all{x,
                 make.vector("gamma", Access::read, detail::near_one),
                 make.vector("beta"),
                 make.output("y", "x"),
                 detail::per_row(x, "mean", Access::write),
                 detail::per_row(x, "inverse_deviation", Access::write)};
    all[0].values = {-1, 2};  // A mean of 0 would hide a kernel that ignores it.
    all[3].terms = channels;
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"rows", rows}, {"channels", channels}, {"epsilon", epsilon}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::normalized; }

  [[nodiscard]] HardCases hard_cases() const {
    return detail::variance_cases("x", epsilon, detail::float_type(dtype));
  }

  void slice(Slicer& slicer) { slicer.cut({{'r', &rows, 4}}, 16 * channels); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

/// The gradient of a LayerNorm's input, or with `parameters`, those of gamma and beta.
///
/// Operands: x, dy, mean, inverse_deviation, and then gamma, dx or else dgamma, dbeta.
struct LayerNormBackward {
  Index rows = 0;
  Index channels = 0;
  bool parameters = false;
  std::optional<DType> dtype{};

  using BuiltIn = LayerNormBackward;
  static constexpr std::string_view kind = "layer-norm-backward";

  [[nodiscard]] Operands operands() const {
    const detail::ChannelOperands make(rows, channels, dtype);
    const Operand x = make.input("x");
    // With a mean of 0 in dy, the terms that correct for the statistics would vanish.
    Operands all{x, detail::input_like(x, "dy", {-0.5, 1}), detail::per_row(x, "mean", Access::read),
                 detail::per_row(x, "inverse_deviation", Access::read, detail::near_one)};
    if (parameters) {
      all.insert(all.end(), {make.vector("dgamma", Access::write), make.vector("dbeta", Access::write)});
      return all;
    }
    all.insert(all.end(), {make.vector("gamma", Access::read, detail::near_one), make.output("dx", "dy")});
    all.back().terms = channels;
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"rows", rows}, {"channels", channels}, {"parameters", parameters}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) {
    if (parameters) {
      slicer.cut({{'c', &channels, 4}}, 16 * rows);
    } else {
      slicer.cut({{'r', &rows, 4}}, 16 * channels);
    }
  }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void LayerNorm::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto gamma = detail::reading<S>(arguments, "gamma");
  const auto beta = detail::reading<S>(arguments, "beta");
  const auto y = detail::writing<S>(arguments, "y");
  const auto count = static_cast<double>(channels);
  for (Index r = 0, row = 0; r < rows; ++r, row += channels) {
    const double mean = detail::sum_of(channels, [&](Index c) { return x[row + c]; }) / count;
    const double variance =
        detail::sum_of(channels, [&](Index c) { return (x[row + c] - mean) * (x[row + c] - mean); }) / count;
    const double inverse = 1 / std::sqrt(variance + epsilon);
    detail::writing<S>(arguments, "mean")[r] = static_cast<S>(mean);
    detail::writing<S>(arguments, "inverse_deviation")[r] = static_cast<S>(inverse);
    for (Index c = 0; c < channels; ++c)
      y[row + c] = static_cast<S>(((x[row + c] - mean) * inverse * gamma[c]) + beta[c]);
  }
}

template <class S, detail::ReferenceArguments A>
void LayerNormBackward::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto dy = detail::reading<S>(arguments, "dy");
  const auto mean = detail::reading<S>(arguments, "mean");
  const auto inverse = detail::reading<S>(arguments, "inverse_deviation");
  const auto gamma = detail::reading<S>(arguments, "gamma");
  const auto dx = detail::writing<S>(arguments, "dx");
  const auto normal = [&](Index r, Index c) {
    return (double{x[(r * channels) + c]} - mean[r]) * inverse[r];
  };
  const auto slope = [&](Index r, Index c) -> double { return dy[(r * channels) + c]; };
  if (parameters) {
    for (Index c = 0; c < channels; ++c) {
      detail::writing<S>(arguments, "dgamma")[c] =
          static_cast<S>(detail::sum_of(rows, [&](Index r) { return slope(r, c) * normal(r, c); }));
      detail::writing<S>(arguments, "dbeta")[c] =
          static_cast<S>(detail::sum_of(rows, [&](Index r) { return slope(r, c); }));
    }
    return;
  }
  const auto count = static_cast<double>(channels);
  for (Index r = 0; r < rows; ++r) {
    const double plain = detail::sum_of(channels, [&](Index c) { return slope(r, c) * gamma[c]; }) / count;
    const double weighted =
        detail::sum_of(channels, [&](Index c) { return slope(r, c) * gamma[c] * normal(r, c); }) / count;
    for (Index c = 0; c < channels; ++c)
      dx[(r * channels) + c] =
          static_cast<S>(((slope(r, c) * gamma[c]) - plain - (normal(r, c) * weighted)) * inverse[r]);
  }
}

}  // namespace flopwatch
