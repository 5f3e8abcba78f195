#pragma once

// What the ops on [rows, channels] share. An image has a row for each pixel, and whatever has one value for
// each channel is in the accumulator's type.

#include <optional>
#include <string_view>
#include <vector>

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

inline constexpr ValueRange near_one{0.5, 1.5};

/// Makes the operands of an op on [rows, channels].
class ChannelOperands {
 public:
  ChannelOperands(Index rows, Index channels, const std::optional<DType>& dtype)
      : rows_(rows), channels_(channels), dtype_(float_type(dtype)) {
    require_positive("rows", rows);
    require_positive("channels", channels);
  }

  [[nodiscard]] Operand input(std::string_view name) const {
    return {.name = name, .shape = {rows_, channels_}, .dtype = dtype_, .axes = "rc"};
  }

  [[nodiscard]] Operand output(std::string_view name, std::string_view may_replace) const {
    return {.name = name,
            .shape = {rows_, channels_},
            .dtype = dtype_,
            .access = Access::write,
            .axes = "rc",
            .may_replace = may_replace};
  }

  [[nodiscard]] Operand vector(std::string_view name, Access access = Access::read,
                               ValueRange values = {}) const {
    return {.name = name,
            .shape = {channels_},
            .dtype = accumulator_of(dtype_),
            .access = access,
            .axes = "c",
            .values = values,
            .terms = rows_};
  }

 private:
  Index rows_;
  Index channels_;
  DType dtype_;
};

/// The mean over rows of `term(element, channel)`, for each channel.
template <class Term>
std::vector<double> channel_means(Index rows, Index channels, const Term& term) {
  std::vector<double> means(to_size(channels));
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < channels; ++c) means[to_size(c)] += term((r * channels) + c, c);
  }
  for (double& mean : means) mean /= static_cast<double>(rows);
  return means;
}

template <class Term>
double sum_of(Index count, const Term& term) {
  double total = 0;
  for (Index i = 0; i < count; ++i) total += term(i);
  return total;
}

}  // namespace flopwatch::detail
