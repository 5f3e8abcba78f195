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
#include "flopwatch/kernels/cpu/row_sums.hpp"
#include "flopwatch/ops/layer_norm.hpp"
#include "flopwatch/ops/softmax.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// `bind(arguments)` gives a function, which is called as `(band, a, b, y)` on each band of rows of the three
/// named operands.
template <class Bind>
Kernel band_kernel(int threads, const PieceGrid& grid, const std::array<std::string_view, 3>& names,
                   Bind bind) {
  const Index stride = round_up(grid.band_elements(), 16);
  const auto run = [=](const Arguments& arguments) {
    const PassOperands operands({arguments, names[0]}, {arguments, names[1]}, {arguments, names[2]},
                                grid.rows() * grid.channels());
    const auto body = bind(arguments);
    const auto map_bands = [&]<LoopElement T>(T, Span bands, Index part) {
      float* const buffer = static_cast<float*>(arguments.workspace) + (2 * part * stride);
      for (Index number = bands.begin; number < bands.end; ++number) {
        const Piece band = grid.band(number);
        operands.map<T>(band.first, band.count, buffer, buffer + stride,
                        [&](const T* a, const T* b, float* y) { body(band, a, b, y); });
      }
      operands.finish();
    };
    for_typed_rows(threads, grid.bands(), grid.band_elements(), operands.is_bf16(), map_bands);
  };
  const Index parts = part_count(threads, grid.bands(), grid.band_elements());
  return {"flopwatch", run, product({parts, 2, stride, size_of(DType::f32)})};
}

/// The same for a function that is called as `(row, a, b, y)` on each row.
template <class Bind>
Kernel row_kernel(int threads, Index rows, Index width, const std::array<std::string_view, 3>& names,
                  Bind bind) {
  return band_kernel(threads, {rows, width}, names, [=](const Arguments& arguments) {
    return [width, body = bind(arguments)]<LoopElement T>(Piece band, const T* a, const T* b, float* y) {
      for (Index i = 0, row = band.row; i < band.count; i += width, ++row)
        body(row, a + i, b == nullptr ? nullptr : b + i, y + i);
    };
  });
}

template <std::same_as<LayerNorm> D>
Kernel make_kernel(const D& op, int threads) {
  const auto bind = [n = op.channels, epsilon = static_cast<float>(op.epsilon)](const Arguments& arguments) {
    const float* const gamma = arguments.get<float>("gamma");
    const float* const beta = arguments.get<float>("beta");
    auto* const means = arguments.get<float>("mean");
    auto* const inverses = arguments.get<float>("inverse_deviation");
    return [=]<LoopElement T>(Index row, const T* x, const T*, float* y) {
      const float mean = sum_row<T>(n, [=](Index c) { return value_of(x[c]); }) / static_cast<float>(n);
      const auto centred = [=](Index c) { return value_of(x[c]) - mean; };
      const float squares = sum_row<T>(n, [=](Index c) { return centred(c) * centred(c); });
      const float inverse = 1 / std::sqrt((squares / static_cast<float>(n)) + epsilon);
      FLOPWATCH_SIMD
      for (Index c = 0; c < n; ++c) y[c] = (centred(c) * inverse * gamma[c]) + beta[c];
      means[row] = mean;
      inverses[row] = inverse;
    };
  };
  return row_kernel(threads, op.rows, op.channels, {"x", "", "y"}, bind);
}

template <std::same_as<LayerNormBackward> D>
Kernel norm_parameters_kernel(const D& op, int threads) {
  Kernel kernel{.name = "flopwatch"};
  const ChannelSums channel_sums(kernel, threads, {op.rows, op.channels}, true);
  kernel.run = [=](const Arguments& arguments) {
    const float* const mean = arguments.get<float>("mean");
    const float* const inverse = arguments.get<float>("inverse_deviation");
    const ChannelSums::Sums sums = channel_sums(
        arguments.workspace, {arguments, "dy"}, {arguments, "x"},
        [](float dy, float, Index, Index) { return dy; },
        [=](float dy, float x, Index, Index row) { return dy * (x - mean[row]) * inverse[row]; });
    const auto rounded = [](double sum) { return static_cast<float>(sum); };
    std::transform(sums.first, sums.first + op.channels, arguments.get<float>("dbeta"), rounded);
    std::transform(sums.second, sums.second + op.channels, arguments.get<float>("dgamma"), rounded);
  };
  return kernel;
}

template <std::same_as<LayerNormBackward> D>
Kernel make_kernel(const D& op, int threads) {
  if (op.parameters) return norm_parameters_kernel(op, threads);
  const auto bind = [n = op.channels](const Arguments& arguments) {
    const float* const gamma = arguments.get<float>("gamma");
    const float* const means = arguments.get<float>("mean");
    const float* const inverses = arguments.get<float>("inverse_deviation");
    return [=]<LoopElement T>(Index row, const T* dy, const T* x, float* dx) {
      const float inverse = inverses[row];
      const auto scaled = [=](Index c) { return value_of(dy[c]) * gamma[c]; };
      const auto centred = [x, mean = means[row]](Index c) { return value_of(x[c]) - mean; };
      const float level = sum_row<T>(n, scaled) / static_cast<float>(n);
      const float tilt = sum_row<T>(n, [=](Index c) { return scaled(c) * centred(c); }) * inverse * inverse /
                         static_cast<float>(n);
      FLOPWATCH_SIMD
      for (Index c = 0; c < n; ++c) dx[c] = (scaled(c) - level - (centred(c) * tilt)) * inverse;
    };
  };
  return row_kernel(threads, op.rows, op.channels, {"dy", "x", "dx"}, bind);
}

/// In place. It stays out of line, to be compiled once for each target.
[[gnu::noinline]] inline void exponentiate(float* values, Index count) {
  vectorized([=] {
    FLOPWATCH_SIMD
    for (Index i = 0; i < count; ++i) values[i] = exponential(values[i]);
  });
}

/// The arguments of a row's exponentials. Those that do not count get one whose exponential is 0.
template <LoopElement T, class Counts>
void softmax_exponents(Index n, float scale, const T* x, float* exponents, Counts counts) {
  constexpr float lowest = std::numeric_limits<float>::lowest();
  const float largest = reduce_row<T>(
      n, lowest, [=](Index c) { return select(counts(c), value_of(x[c]), lowest); },
      [](float a, float b) { return b > a ? b : a; });
  FLOPWATCH_SIMD
  for (Index c = 0; c < n; ++c) exponents[c] = select(counts(c), scale * (value_of(x[c]) - largest), lowest);
}

template <std::same_as<Softmax> D>
Kernel make_kernel(const D& op, int threads) {
  const Index n = op.width;
  const auto scale = static_cast<float>(op.scale);
  if (op.backward) {
    return row_kernel(threads, op.batch * op.rows, n, {"dy", "y", "dx"}, [=](const Arguments&) {
      return [=]<LoopElement T>(Index, const T* dy, const T* y, float* dx) {
        const float shared = sum_row<T>(n, [=](Index c) { return value_of(dy[c]) * value_of(y[c]); });
        FLOPWATCH_SIMD
        for (Index c = 0; c < n; ++c) dx[c] = scale * value_of(y[c]) * (value_of(dy[c]) - shared);
      };
    });
  }
  return band_kernel(threads, {op.batch * op.rows, n}, {"x", "", "y"}, [=](const Arguments& arguments) {
    return [=, masks = arguments.get<std::int32_t>("mask")]<LoopElement T>(Piece band, const T* x, const T*,
                                                                           float* y) {
      for (Index i = 0, row = band.row; i < band.count; i += n, ++row) {
        if (masks == nullptr) {
          softmax_exponents(n, scale, x + i, y + i, [](Index) { return true; });
        } else {
          softmax_exponents(n, scale, x + i, y + i,
                            [mask = masks + (row / op.rows * n)](Index c) { return mask[c] != 0; });
        }
      }
      exponentiate(y, band.count);
      for (Index i = 0, row = band.row; i < band.count; i += n, ++row) {
        const float total = sum_row(n, [=](Index c) { return y[i + c]; });
        const float factor = 1 / total;
        FLOPWATCH_SIMD
        for (Index c = i; c < i + n; ++c) y[c] *= factor;
        if (masks == nullptr || (total > 0 && !has_nan_bits(total))) continue;
        // The row is NaN, but a column that does not count still gets 0.
        for (Index c = 0; c < n; ++c) y[i + c] = select(masks[(row / op.rows * n) + c] != 0, y[i + c], 0);
      }
    };
  });
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
