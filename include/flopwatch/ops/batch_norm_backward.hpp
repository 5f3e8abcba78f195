#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// The gradients of a BatchNorm in training, from the statistics that it wrote. With the `activation` that
/// followed it, relu or relu6, dy is that activation's gradient. Where it was flat is told from x, which
/// saves reading its output.
///
/// Operands: x, dy, gamma, [beta], mean, inverse_deviation, dx, dgamma, dbeta.
struct BatchNormBackward {
  Index rows = 0;
  Index channels = 0;
  Activation activation = Activation::none;
  std::optional<DType> dtype{};

  using BuiltIn = BatchNormBackward;
  static constexpr std::string_view kind = "batch-norm-backward";

  [[nodiscard]] Operands operands() const {
    const detail::ChannelOperands make(rows, channels, dtype);
    Operands all{make.input("x"),
                 make.input("dy"),
                 make.vector("gamma", Access::read, detail::near_one),
                 make.vector("mean"),
                 make.vector("inverse_deviation", Access::read, detail::near_one),
                 make.output("dx", "dy"),
                 make.vector("dgamma", Access::write),
                 make.vector("dbeta", Access::write)};
    all[1].values = {-0.5, 1};  // With a mean of 0, the terms that correct for the statistics would vanish.
    all[5].terms = rows;
    if (activation > Activation::relu6) detail::bad_input("its activation must be relu or relu6");
    if (activation != Activation::none)
      all.insert(all.begin() + 3,
                 make.vector("beta", Access::read, {-1, activation == Activation::relu6 ? 7.0 : 1.0}));
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"rows", rows}, {"channels", channels}, {"activation", activation}, {"dtype", dtype}};
  }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) { slicer.cut({{'c', &channels, 4}}, 16 * rows); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

namespace detail {

/// The x strictly between which a channel's activation has a slope of 1. Every backend rounds these steps
/// alike, so that none puts an element on another side of a bend.
template <class S>
[[gnu::noinline]] std::pair<S, S> sloped_range(Activation activation, S gamma, S beta, S mean,
                                               S inverse_deviation) {
  constexpr S most = std::numeric_limits<S>::max();
  if (activation == Activation::none) return {-most, most};
  const S scale = gamma * inverse_deviation;
  const bool capped = activation == Activation::relu6;
  if (scale == 0) return {beta > 0 && (beta < 6 || !capped) ? -most : most, most};
  const S zero = mean - (beta / scale);
  const S endless = scale > 0 ? most : -most;
  const S six = capped ? mean + ((6 - beta) / scale) : endless;
  return scale > 0 ? std::pair(zero, six) : std::pair(six, zero);
}

/// For each channel, the values of x between which the activation has a slope. Empty without an activation.
template <class S, ReferenceArguments A>
std::vector<std::pair<double, double>> sloped_ranges(const BatchNormBackward& op, const A& arguments) {
  std::vector<std::pair<double, double>> ranges;
  for (Index c = 0; c < op.channels && op.activation != Activation::none; ++c) {
    const auto range_in = [&]<class Wide>(Wide) -> std::pair<double, double> {
      const auto own = [&](std::string_view name) {
        return static_cast<Wide>(reading<S>(arguments, name)[c]);
      };
      return sloped_range(op.activation, own("gamma"), own("beta"), own("mean"), own("inverse_deviation"));
    };
    ranges.push_back(op.dtype == DType::f64 ? range_in(double{}) : range_in(float{}));
  }
  return ranges;
}

}  // namespace detail

template <class S, detail::ReferenceArguments A>
void BatchNormBackward::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto dy = detail::reading<S>(arguments, "dy");
  const auto gamma = detail::reading<S>(arguments, "gamma");
  const auto mean = detail::reading<S>(arguments, "mean");
  const auto inverse_deviation = detail::reading<S>(arguments, "inverse_deviation");
  const std::vector<std::pair<double, double>> sloped = detail::sloped_ranges<S>(*this, arguments);
  const auto slope = [&](Index i, Index c) -> double {
    const bool flat = !sloped.empty() &&
                      (x[i] <= sloped[detail::to_size(c)].first || x[i] >= sloped[detail::to_size(c)].second);
    return flat ? 0 : dy[i];
  };
  const auto normal = [&](Index i, Index c) { return (double{x[i]} - mean[c]) * inverse_deviation[c]; };
  const std::vector<double> plain = detail::channel_means(rows, channels, slope);
  const std::vector<double> weighted =
      detail::channel_means(rows, channels, [&](Index i, Index c) { return slope(i, c) * normal(i, c); });
  const auto dx = detail::writing<S>(arguments, "dx");
  for (Index r = 0, i = 0; r < rows; ++r) {
    for (Index c = 0; c < channels; ++c, ++i) {
      const double centred =
          slope(i, c) - plain[detail::to_size(c)] - (normal(i, c) * weighted[detail::to_size(c)]);
      dx[i] = static_cast<S>(centred * gamma[c] * inverse_deviation[c]);
    }
  }
  for (Index c = 0; c < channels; ++c) {
    detail::writing<S>(arguments, "dgamma")[c] =
        static_cast<S>(weighted[detail::to_size(c)] * static_cast<double>(rows));
    detail::writing<S>(arguments, "dbeta")[c] =
        static_cast<S>(plain[detail::to_size(c)] * static_cast<double>(rows));
  }
}

}  // namespace flopwatch
