#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/common/activation.hpp"
#include "flopwatch/ops/common/channel_operands.hpp"
#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"
#include "flopwatch/ops/reference_arguments.hpp"

namespace flopwatch {

/// y = activation(gamma x (x - mean) / sqrt(variance + epsilon) + beta + residual)
///
/// Training uses the batch's statistics, and moves the running ones toward them by `momentum`, with the
/// unbiased variance. Inference uses the running ones.
///
/// Operands: x, gamma, beta, [residual], running_mean, running_variance, y; in training also mean,
/// inverse_deviation.
struct BatchNorm {
  Index rows = 0;
  Index channels = 0;
  bool training = false;
  double epsilon = 1e-5;
  double momentum = 0.1;
  bool residual = false;
  Activation activation = Activation::none;
  std::optional<DType> dtype{};

  using BuiltIn = BatchNorm;
  static constexpr std::string_view kind = "batch-norm";

  [[nodiscard]] Operands operands() const {
    const detail::ChannelOperands make(rows, channels, dtype);
    detail::require_between("epsilon", epsilon, 1e-30, 1);
    detail::require_between("momentum", momentum, 0, 1);
    if (training && rows < 2)
      detail::bad_input("training needs at least 2 values per channel; use a larger batch");
    const Access running = training ? Access::update : Access::read;
    Operands all{make.input("x"), make.vector("gamma", Access::read, detail::near_one), make.vector("beta")};
    all.front().values = {-1, 2};  // A mean of 0 would hide a kernel that ignores it.
    if (residual) all.push_back(make.input("residual"));
    all.push_back(make.vector("running_mean", running));
    all.push_back(make.vector("running_variance", running, detail::near_one));
    all.push_back(make.output("y", "x"));
    if (training) {
      all.back().terms = rows;
      all.push_back(make.vector("mean", Access::write));
      all.push_back(make.vector("inverse_deviation", Access::write));
    }
    return all;
  }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"rows", rows},         {"channels", channels}, {"training", training},     {"epsilon", epsilon},
            {"momentum", momentum}, {"residual", residual}, {"activation", activation}, {"dtype", dtype}};
  }

  [[nodiscard]] ErrorScale error_scale() const {
    return training ? ErrorScale::normalized : ErrorScale::unit;
  }

  [[nodiscard]] HardCases hard_cases() const {
    if (!training) return {{"near-zero variance", {{"running_variance", {0, epsilon}}}}};
    return detail::variance_cases("x", epsilon, detail::float_type(dtype));
  }

  void slice(Slicer& slicer) { slicer.cut({{'c', &channels, 4}}, 16 * rows); }

  template <class S = double, detail::ReferenceArguments A>
  void reference(const A& arguments) const;
};

template <class S, detail::ReferenceArguments A>
void BatchNorm::reference(const A& arguments) const {
  const auto x = detail::reading<S>(arguments, "x");
  const auto running_mean = detail::reading<S>(arguments, "running_mean");
  const auto running_variance = detail::reading<S>(arguments, "running_variance");
  std::vector<double> mean =
      detail::channel_means(1, channels, [&](Index, Index c) -> double { return running_mean[c]; });
  std::vector<double> variance =
      detail::channel_means(1, channels, [&](Index, Index c) -> double { return running_variance[c]; });
  if (training) {
    mean = detail::channel_means(rows, channels, [&](Index i, Index) -> double { return x[i]; });
    variance = detail::channel_means(rows, channels, [&](Index i, Index c) {
      const double distance = x[i] - mean[detail::to_size(c)];
      return distance * distance;
    });
  }
  std::vector<double> scale(mean.size());
  for (Index c = 0; c < channels; ++c) {
    const auto write = [&](std::string_view name, double value) {
      detail::writing<S>(arguments, name)[c] = static_cast<S>(value);
    };
    const double inverse_deviation = 1 / std::sqrt(variance[detail::to_size(c)] + epsilon);
    scale[detail::to_size(c)] = detail::reading<S>(arguments, "gamma")[c] * inverse_deviation;
    if (!training) continue;
    const double unbiased =
        variance[detail::to_size(c)] * static_cast<double>(rows) / static_cast<double>(rows - 1);
    write("running_mean", ((1 - momentum) * running_mean[c]) + (momentum * mean[detail::to_size(c)]));
    write("running_variance", ((1 - momentum) * running_variance[c]) + (momentum * unbiased));
    write("mean", mean[detail::to_size(c)]);
    write("inverse_deviation", inverse_deviation);
  }
  const auto beta = detail::reading<S>(arguments, "beta");
  const auto added = detail::reading<S>(arguments, "residual");
  const auto y = detail::writing<S>(arguments, "y");
  for (Index r = 0, i = 0; r < rows; ++r) {
    for (Index c = 0; c < channels; ++c, ++i) {
      const double normal = ((x[i] - mean[detail::to_size(c)]) * scale[detail::to_size(c)]) + beta[c];
      y[i] = static_cast<S>(detail::activate(activation, residual ? normal + added[i] : normal));
    }
  }
}

}  // namespace flopwatch
