#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <numeric>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"
#include "flopwatch/ops/mean_absolute_error.hpp"
#include "flopwatch/ops/softmax_cross_entropy.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// `part_loss(arguments, rows, scale)` writes the gradient of those rows, and returns the sum of their
/// losses.
template <class PartLoss>
Kernel loss_kernel(int threads, Index rows, Index width, PartLoss part_loss) {
  const Index parts = part_count(threads, rows, width);
  return {.name = "flopwatch",
          .run =
              [=](const Arguments& arguments) {
                auto* const sums = static_cast<double*>(arguments.workspace);
                const float scale = *arguments.get<float>("scale") / static_cast<float>(rows);
                for_rows(threads, rows, width,
                         [&](Span span, Index part) { sums[part] = part_loss(arguments, span, scale); });
                *arguments.get<float>("loss") =
                    static_cast<float>(std::accumulate(sums, sums + parts, 0.0) / static_cast<double>(rows));
              },
          .workspace_bytes = parts * size_of(DType::f64)};
}

inline double cross_entropy_row(const float* x, Index classes, Index label, float scale, float* dx) {
  const float largest = *std::max_element(x, x + classes);
  FLOPWATCH_SIMD
  for (Index c = 0; c < classes; ++c) dx[c] = exponential(x[c] - largest);
  const double total = std::reduce(dx, dx + classes, 0.0);
  const auto factor = static_cast<float>(scale / total);
  FLOPWATCH_SIMD
  for (Index c = 0; c < classes; ++c) dx[c] *= factor;
  if (label < 0 || label >= classes) return not_a_number();
  dx[label] -= scale;
  return std::log(total) + (double{largest} - x[label]);
}

template <std::same_as<SoftmaxCrossEntropy> D>
Kernel make_kernel(const D& op, int threads) {
  return loss_kernel(threads, op.rows, op.classes,
                     [classes = op.classes](const Arguments& arguments, Span rows, float scale) {
                       const float* const x = arguments.get<float>("x");
                       const std::int32_t* const labels = arguments.get<std::int32_t>("labels");
                       auto* const dx = arguments.get<float>("dx");
                       double total = 0;
                       for (Index r = rows.begin; r < rows.end; ++r)
                         total += cross_entropy_row(x + (r * classes), classes, labels[r], scale,
                                                    dx + (r * classes));
                       return total;
                     });
}

template <std::same_as<MeanAbsoluteError> D>
Kernel make_kernel(const D& op, int threads) {
  return loss_kernel(threads, op.count, 1, [](const Arguments& arguments, Span span, float scale) {
    const float* const x = arguments.get<float>("x");
    const float* const labels = arguments.get<float>("labels");
    auto* const dx = arguments.get<float>("dx");
    FLOPWATCH_SIMD
    for (Index i = span.begin; i < span.end; ++i)
      dx[i] = select(x[i] > labels[i], scale, select(x[i] < labels[i], -scale, 0));
    return std::transform_reduce(x + span.begin, x + span.end, labels + span.begin, 0.0, std::plus<>(),
                                 [](float a, float b) -> double { return std::fabs(a - b); });
  });
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
