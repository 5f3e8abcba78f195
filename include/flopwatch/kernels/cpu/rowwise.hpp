#pragma once

// Layer norm and softmax. A row is read from memory once, and its further passes find it in the cache.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>

#include "flopwatch/kernels/cpu/channel_sums.hpp"
#include "flopwatch/ops/layer_norm.hpp"
#include "flopwatch/ops/softmax.hpp"

namespace flopwatch::detail::cpu {

/// Combines `term(c)` for each c below `width`, in a fixed order and in as many lanes as two vectors have.
template <class Term, class Combine>
float reduce_row(Index width, float start, Term term, Combine combine) {
  constexpr Index ways = 2 * lanes;
  std::array<float, ways> storage{};
  storage.fill(start);
  float* const parts = storage.data();
  Index c = 0;
  for (; c + ways <= width; c += ways) {
    FLOPWATCH_SIMD
    for (Index i = 0; i < ways; ++i) parts[i] = combine(parts[i], term(c + i));
  }
  for (; c < width; ++c) parts[c % ways] = combine(parts[c % ways], term(c));
  FLOPWATCH_SIMD
  for (Index i = 0; i < lanes; ++i) parts[i] = combine(parts[i], parts[i + lanes]);
  return combine(combine(combine(parts[0], parts[1]), combine(parts[2], parts[3])),
                 combine(combine(parts[4], parts[5]), combine(parts[6], parts[7])));
}

/// A long row is summed in blocks, since an f32 sum of millions of terms loses the small ones.
template <class Term>
float sum_row(Index width, Term term) {
  constexpr Index block = Index{1} << 16;
  double total = 0;
  for (Index first = 0; first < width; first += block) {
    total += reduce_row(
        std::min(block, width - first), 0, [=](Index c) { return term(first + c); },
        [](float a, float b) { return a + b; });
  }
  return static_cast<float>(total);
}

/// `bind(arguments)` gives a function, which is called as `(row, a, b, y)` on each row of the three named
/// operands.
template <class Bind>
Kernel row_kernel(int threads, Index rows, Index width, const std::array<std::string_view, 3>& names,
                  Bind bind) {
  const Index stride = round_up(width, 16);
  const auto run = [=](const Arguments& arguments) {
    const Stored a(arguments, names[0]);
    const Stored b(arguments, names[1]);
    const Stored y(arguments, names[2]);
    const auto body = bind(arguments);
    for_rows(threads, rows, width, [&](Span span, Index part) {
      float* const buffer = static_cast<float*>(arguments.workspace) + (2 * part * stride);
      for (Index row = span.begin; row < span.end; ++row) {
        float* const values = y.place(row * width, buffer);
        body(row, a.read(row * width, width, buffer), b.read(row * width, width, buffer + stride), values);
        y.write(row * width, width, values);
      }
    });
  };
  return {"flopwatch", run, product({part_count(threads, rows, width), 2, stride, size_of(DType::f32)})};
}

template <std::same_as<LayerNorm> D>
Kernel make_kernel(const D& op, int threads) {
  return row_kernel(threads, op.rows, op.channels, {"x", "", "y"},
                    [n = op.channels, epsilon = static_cast<float>(op.epsilon)](const Arguments& arguments) {
                      const float* const gamma = arguments.get<float>("gamma");
                      const float* const beta = arguments.get<float>("beta");
                      auto* const means = arguments.get<float>("mean");
                      auto* const inverses = arguments.get<float>("inverse_deviation");
                      return [=](Index row, const float* x, const float*, float* y) {
                        const float mean = sum_row(n, [=](Index c) { return x[c]; }) / static_cast<float>(n);
                        const float squares =
                            sum_row(n, [=](Index c) { return (x[c] - mean) * (x[c] - mean); });
                        const float inverse = 1 / std::sqrt((squares / static_cast<float>(n)) + epsilon);
                        FLOPWATCH_SIMD
                        for (Index c = 0; c < n; ++c) y[c] = ((x[c] - mean) * inverse * gamma[c]) + beta[c];
                        means[row] = mean;
                        inverses[row] = inverse;
                      };
                    });
}

template <std::same_as<LayerNormBackward> D>
Kernel norm_parameters_kernel(const D& op, int threads) {
  Kernel kernel{.name = "flopwatch"};
  const ChannelSums channel_sums(kernel, threads, op.rows, op.channels);
  kernel.run = [=](const Arguments& arguments) {
    const float* const mean = arguments.get<float>("mean");
    const float* const inverse = arguments.get<float>("inverse_deviation");
    const double* const sums = channel_sums(
        arguments.workspace, {arguments, "dy"}, {arguments, "x"},
        [](float dy, float, Index, Index) { return dy; },
        [=](float dy, float x, Index row, Index) { return dy * (x - mean[row]) * inverse[row]; });
    const auto rounded = [](double sum) { return static_cast<float>(sum); };
    std::transform(sums, sums + op.channels, arguments.get<float>("dbeta"), rounded);
    std::transform(sums + op.channels, sums + (2 * op.channels), arguments.get<float>("dgamma"), rounded);
  };
  return kernel;
}

template <std::same_as<LayerNormBackward> D>
Kernel make_kernel(const D& op, int threads) {
  if (op.parameters) return norm_parameters_kernel(op, threads);
  return row_kernel(
      threads, op.rows, op.channels, {"dy", "x", "dx"}, [n = op.channels](const Arguments& arguments) {
        const float* const gamma = arguments.get<float>("gamma");
        const float* const means = arguments.get<float>("mean");
        const float* const inverses = arguments.get<float>("inverse_deviation");
        return [=](Index row, const float* dy, const float* x, float* dx) {
          const float mean = means[row];
          const float inverse = inverses[row];
          const float level = sum_row(n, [=](Index c) { return dy[c] * gamma[c]; }) / static_cast<float>(n);
          const float tilt = sum_row(n, [=](Index c) { return dy[c] * gamma[c] * (x[c] - mean); }) * inverse *
                             inverse / static_cast<float>(n);
          FLOPWATCH_SIMD
          for (Index c = 0; c < n; ++c)
            dx[c] = ((dy[c] * gamma[c]) - level - ((x[c] - mean) * tilt)) * inverse;
        };
      });
}

template <class Counts>
void softmax_row(Index n, float scale, const float* x, float* y, Counts counts) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  const float largest = reduce_row(
      n, lowest, [=](Index c) { return select(counts(c), x[c], lowest); },
      [](float a, float b) { return select(b > a, b, a); });
  FLOPWATCH_SIMD
  for (Index c = 0; c < n; ++c) y[c] = select(counts(c), exponential(scale * (x[c] - largest)), 0);
  const float total = sum_row(n, [=](Index c) { return y[c]; });
  const float factor = total == 0 ? 0 : 1 / total;
  FLOPWATCH_SIMD
  for (Index c = 0; c < n; ++c) y[c] *= factor;
}

template <std::same_as<Softmax> D>
Kernel make_kernel(const D& op, int threads) {
  const Index n = op.width;
  const auto scale = static_cast<float>(op.scale);
  if (op.backward) {
    return row_kernel(threads, op.batch * op.rows, n, {"dy", "y", "dx"}, [=](const Arguments&) {
      return [=](Index, const float* dy, const float* y, float* dx) {
        const float shared = sum_row(n, [=](Index c) { return dy[c] * y[c]; });
        FLOPWATCH_SIMD
        for (Index c = 0; c < n; ++c) dx[c] = scale * y[c] * (dy[c] - shared);
      };
    });
  }
  return row_kernel(threads, op.batch * op.rows, n, {"x", "", "y"}, [=](const Arguments& arguments) {
    return [=, masks = arguments.get<std::int32_t>("mask")](Index row, const float* x, const float*,
                                                            float* y) {
      if (masks == nullptr) {
        softmax_row(n, scale, x, y, [](Index) { return true; });
      } else {
        softmax_row(n, scale, x, y, [mask = masks + (row / op.rows * n)](Index c) { return mask[c] != 0; });
      }
    };
  });
}

}  // namespace flopwatch::detail::cpu
