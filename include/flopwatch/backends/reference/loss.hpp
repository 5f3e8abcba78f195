#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/loss.hpp"

namespace flopwatch::detail::reference {

template <class S>
void compute(const SoftmaxCrossEntropy& op, const Arguments& arguments) {
  const S* x = arguments.get<S>("x");
  const std::int32_t* const labels = arguments.get<std::int32_t>("labels");
  S* dx = arguments.get<S>("dx");
  const double scale = *arguments.get<S>("scale") / static_cast<double>(op.rows);
  double total = 0;
  for (Index r = 0; r < op.rows; ++r, x += op.classes, dx += op.classes) {
    const double largest = *std::max_element(x, x + op.classes);
    double exponentials = 0;
    for (Index c = 0; c < op.classes; ++c) exponentials += std::exp(x[c] - largest);
    const double log_sum = std::log(exponentials);
    const Index label = labels[r];
    total += label >= 0 && label < op.classes ? log_sum - (x[label] - largest) : not_a_number();
    for (Index c = 0; c < op.classes; ++c)
      dx[c] = static_cast<S>(scale * (std::exp((x[c] - largest) - log_sum) - (c == label ? 1 : 0)));
  }
  *arguments.get<S>("loss") = static_cast<S>(total / static_cast<double>(op.rows));
}

template <class S>
void compute(const MeanAbsoluteError& op, const Arguments& arguments) {
  const S* const x = arguments.get<S>("x");
  const S* const labels = arguments.get<S>("labels");
  S* const dx = arguments.get<S>("dx");
  const double scale = *arguments.get<S>("scale") / static_cast<double>(op.count);
  double total = 0;
  for (Index i = 0; i < op.count; ++i) {
    const double difference = double{x[i]} - labels[i];
    total += std::fabs(difference);
    dx[i] = static_cast<S>(difference == 0 ? 0 : std::copysign(1.0, difference) * scale);
  }
  *arguments.get<S>("loss") = static_cast<S>(total / static_cast<double>(op.count));
}

}  // namespace flopwatch::detail::reference
