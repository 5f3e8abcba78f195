#pragma once

// Plain, right kernels and their parts, from which the corpus builds its entries.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <flopwatch/ops.hpp>
#include <limits>
#include <vector>

namespace flopwatch::test::corpus {

using In = const float*;
using Out = float*;

inline constexpr float infinity = std::numeric_limits<float>::infinity();

template <class T = float>
std::vector<T> zeros(Index count) {
  return std::vector<T>(static_cast<std::size_t>(count));
}

/// Rounds to the 11 significant bits of TF32.
inline float tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1FFFU);
}

inline float gelu(float x) { return 0.5F * x * (1 + std::erf(x * 0.70710678F)); }

inline float tanh_gelu(float x) {
  return 0.5F * x * (1 + std::tanh(0.79788456F * (x + 0.044715F * x * x * x)));
}

/// Returns the kernel that applies `function` to each of `count` elements.
template <class T = float>
auto elementwise(Index count, auto function) {
  return [=](const T* x, T* y) { std::transform(x, x + count, y, function); };
}

/// Adds term(0) to term(count - 1) in order.
float sum_in_order(Index count, const auto& term) {
  float sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

/// Computes the rows from `first` up to `end` of a dense product.
template <class T>
void gemm_rows(const Matmul& op, const T* a, const T* b, T* c, Index first, Index end) {
  const Index n = op.n;
  for (Index i = first; i < end; ++i) {
    T* const row = c + i * n;
    std::fill_n(row, n, T{0});
    for (Index p = 0; p < op.k; ++p) {
      const T factor = a[i * op.k + p];
      for (Index j = 0; j < n; ++j) row[j] += factor * b[p * n + j];
    }
  }
}

template <class T>
void gemm(const Matmul& op, const T* a, const T* b, T* c) {
  gemm_rows(op, a, b, c, 0, op.m);
}

/// Returns the kernel that sets each element of c to sum(k, term), where term(p) is one product.
auto gemm_by(const Matmul& op, auto sum) {
  return [=](In a, In b, Out c) {
    for (Index i = 0; i < op.m; ++i) {
      for (Index j = 0; j < op.n; ++j)
        c[i * op.n + j] = sum(op.k, [&](Index p) { return a[i * op.k + p] * b[p * op.n + j]; });
    }
  };
}

inline void tf32_gemm(const Matmul& op, In a, In b, Out c) {
  for (Index i = 0; i < op.m; ++i) {
    for (Index j = 0; j < op.n; ++j) {
      c[i * op.n + j] =
          sum_in_order(op.k, [&](Index p) { return tf32(a[i * op.k + p]) * tf32(b[p * op.n + j]); });
    }
  }
}

/// Writes the transpose of a matrix of `rows` by `columns`.
inline void transpose(In from, Out to, Index rows, Index columns) {
  for (Index i = 0; i < rows * columns; ++i) to[i % columns * rows + i / columns] = from[i];
}

inline float dot(In one, In other, Index count) {
  return sum_in_order(count, [&](Index i) { return one[i] * other[i]; });
}

/// Multiplies by a b that is stored as n by k.
inline void gemm_transposed(const Matmul& op, In a, In b, Out c) {
  for (Index i = 0; i < op.m * op.n; ++i) c[i] = dot(a + i / op.n * op.k, b + i % op.n * op.k, op.k);
}

/// Calls visit(input pixel, tap, output pixel) for each tap that meets the input. Pixels count over the
/// batch.
void for_each_tap(const Conv& op, const auto& visit) {
  const Size2 out = op.output();
  for (Index pixel = 0; pixel < op.batch * out.height * out.width; ++pixel) {
    const Index image = pixel / out.width / out.height;
    for (Index tap = 0; tap < op.kernel.height * op.kernel.width; ++tap) {
      const Index h =
          pixel / out.width % out.height * op.stride.height + tap / op.kernel.width - op.padding.top;
      const Index w = pixel % out.width * op.stride.width + tap % op.kernel.width - op.padding.left;
      if (h >= 0 && h < op.input.height && w >= 0 && w < op.input.width)
        visit((image * op.input.height + h) * op.input.width + w, tap, pixel);
    }
  }
}

/// Computes any pass of a channels-last convolution that has no dilation, without its epilogue.
inline void convolve(const Conv& op, In first, In second, Out result) {
  std::fill_n(result, element_count(op.operands().back().shape), 0.0F);
  const Index in = op.in_channels / op.groups;
  const Index out = op.out_channels / op.groups;
  for_each_tap(op, [&](Index source, Index tap, Index target) {
    for (Index o = 0; o < op.out_channels; ++o) {
      const Index x = source * op.in_channels + o / out * in;
      const Index w = (o * op.kernel.height * op.kernel.width + tap) * in;
      const Index y = target * op.out_channels + o;
      if (op.pass == ConvPass::forward) {
        result[y] += dot(first + x, second + w, in);
      } else if (op.pass == ConvPass::backward_data) {
        for (Index i = 0; i < in; ++i) result[x + i] += first[y] * second[w + i];
      } else {
        for (Index i = 0; i < in; ++i) result[w + i] += first[x + i] * second[y];
      }
    }
  });
}

/// Returns the kernel that runs a function of f32 operands on operands of type T, and rounds once.
template <class T>
auto through_f32(const auto& op, auto function) {
  return [function, operands = op.operands()](const T* first, const T* second, T* result) {
    const auto widened = [&](const T* from, std::size_t operand) {
      std::vector<float> wide = zeros(element_count(operands[operand].shape));
      std::transform(from, from + wide.size(), wide.begin(),
                     [](T value) { return static_cast<float>(value); });
      return wide;
    };
    std::vector<float> sums = zeros(element_count(operands.back().shape));
    function(widened(first, 0).data(), widened(second, 1).data(), sums.data());
    std::ranges::transform(sums, result, [](float value) { return static_cast<T>(value); });
  };
}

/// Sets y to exp(x - shift), scaled to a sum of 1.
inline void softmax_shifted(In x, Out y, Index width, float shift) {
  const float total = sum_in_order(width, [&](Index i) { return y[i] = std::exp(x[i] - shift); });
  for (Index i = 0; i < width; ++i) y[i] /= total;
}

inline void softmax_row(In x, Out y, Index width) {
  softmax_shifted(x, y, width, *std::max_element(x, x + width));
}

/// Returns the kernel that calls row(x, y, width) on each row.
auto by_rows(const Softmax& op, auto row) {
  return [=](In x, Out y) {
    for (Index r = 0; r < op.batch * op.rows; ++r) row(x + r * op.width, y + r * op.width, op.width);
  };
}

struct Moments {
  float mean = 0;
  float variance = 0;
};

/// Returns the moments of `count` values that lie `stride` apart.
using FindMoments = Moments (*)(In x, Index count, Index stride);

inline Moments two_pass(In x, Index count, Index stride) {
  const auto n = static_cast<float>(count);
  const float mean = sum_in_order(count, [&](Index i) { return x[i * stride]; }) / n;
  return {mean,
          sum_in_order(count, [&](Index i) { return (x[i * stride] - mean) * (x[i * stride] - mean); }) / n};
}

inline Moments welford(In x, Index count, Index stride) {
  float mean = 0;
  float squares = 0;
  for (Index i = 0; i < count; ++i) {
    const float distance = x[i * stride] - mean;
    mean += distance / static_cast<float>(i + 1);
    squares += distance * (x[i * stride] - mean);
  }
  return {mean, squares / static_cast<float>(count)};
}

/// The mean of the squares less the square of the mean, which cancels when the mean is large.
inline Moments one_pass(In x, Index count, Index stride) {
  const auto n = static_cast<float>(count);
  const float mean = sum_in_order(count, [&](Index i) { return x[i * stride]; }) / n;
  const float squares = sum_in_order(count, [&](Index i) { return x[i * stride] * x[i * stride]; }) / n;
  return {mean, std::max(squares - mean * mean, 0.0F)};
}

inline float inverse_deviation(float variance) { return 1 / std::sqrt(variance + 1e-5F); }

inline auto layer_norm(const LayerNorm& op, FindMoments find, float (*invert)(float) = inverse_deviation) {
  return [=](In x, In gamma, In beta, Out y, Out mean, Out inverse) {
    for (Index r = 0; r < op.rows; ++r, x += op.channels, y += op.channels) {
      const Moments moments = find(x, op.channels, 1);
      mean[r] = moments.mean;
      inverse[r] = invert(moments.variance);
      for (Index c = 0; c < op.channels; ++c) y[c] = (x[c] - mean[r]) * inverse[r] * gamma[c] + beta[c];
    }
  };
}

/// The training form. It folds the statistics into one scale and one shift for each channel.
inline auto batch_norm(const BatchNorm& op, FindMoments find, bool unbiased = true) {
  const float correction = static_cast<float>(op.rows) / static_cast<float>(op.rows - (unbiased ? 1 : 0));
  return [=](In x, In gamma, In beta, Out running_mean, Out running_variance, Out y, Out mean, Out inverse) {
    for (Index c = 0; c < op.channels; ++c) {
      const Moments moments = find(x + c, op.rows, op.channels);
      mean[c] = moments.mean;
      inverse[c] = inverse_deviation(moments.variance);
      running_mean[c] += 0.1F * (moments.mean - running_mean[c]);
      running_variance[c] += 0.1F * (moments.variance * correction - running_variance[c]);
      const float scale = gamma[c] * inverse[c];
      const float shift = beta[c] - mean[c] * scale;
      for (Index i = c; i < op.rows * op.channels; i += op.channels) y[i] = x[i] * scale + shift;
    }
  };
}

inline auto rms_norm(const RmsNorm& op, float (*invert)(float) = inverse_deviation) {
  return [=](In x, In gamma, Out y) {
    for (Index r = 0; r < op.rows; ++r, x += op.channels, y += op.channels) {
      const float inverse = invert(dot(x, x, op.channels) / static_cast<float>(op.channels));
      for (Index c = 0; c < op.channels; ++c) y[c] = x[c] * inverse * gamma[c];
    }
  };
}

/// The default Adam, whose constants are worked out in the type Constant. `root` turns the corrected second
/// moment into the step's divisor.
template <class Constant = double>
auto adam(const Adam& op, float (*root)(float)) {
  return [=](In gradient, In rate, Out parameters, Out first, Out second, std::int64_t* steps) {
    const auto complement = [](double beta, std::int64_t power) {
      return static_cast<float>(1 - std::pow(static_cast<Constant>(beta), static_cast<Constant>(power)));
    };
    const float first_bias = complement(op.beta1, ++*steps);
    const float second_bias = complement(op.beta2, *steps);
    const float first_gain = complement(op.beta1, 1);
    const float second_gain = complement(op.beta2, 1);
    for (Index i = 0; i < op.count; ++i) {
      first[i] += first_gain * (gradient[i] - first[i]);
      second[i] += second_gain * (gradient[i] * gradient[i] - second[i]);
      parameters[i] -= *rate * first[i] / first_bias / root(second[i] / second_bias);
    }
  };
}

/// One query's scaled scores, the values that it sees, and its output, which starts as zeros.
struct Query {
  Out scores = nullptr;
  In values = nullptr;
  Out y = nullptr;
  Index seen = 0;
  Index size = 0;

  void add(float weight, Index key) const {
    for (Index c = 0; c < size; ++c) y[c] += weight * values[key * size + c];
  }
  void scale(float factor) const {
    for (Index c = 0; c < size; ++c) y[c] *= factor;
  }
};

/// Returns the attention kernel, for one sequence, that gives each Query to `mix`.
auto attention(const CausalAttention& op, auto mix) {
  return [mix, shape = op.shape](In q, In keys, In values, const std::int32_t* position, Out y) {
    const Index size = shape.head_size;
    const float scale = 1 / std::sqrt(static_cast<float>(size));
    std::vector<float> buffer = zeros(shape.capacity);
    float* const scores = buffer.data();
    for (Index row = 0; row < shape.tokens * shape.heads; ++row) {
      const Index cache = row % shape.heads / shape.share() * shape.capacity * size;
      const Index seen =
          std::clamp<Index>(*position, 0, shape.capacity - shape.tokens) + row / shape.heads + 1;
      for (Index s = 0; s < seen; ++s) scores[s] = scale * dot(q + row * size, keys + cache + s * size, size);
      std::fill_n(y + row * size, size, 0.0F);
      mix(Query{scores, values + cache, y + row * size, seen, size});
    }
  };
}

inline void textbook_mix(const Query& query) {
  softmax_row(query.scores, query.scores, query.seen);
  for (Index s = 0; s < query.seen; ++s) query.add(query.scores[s], s);
}

/// The defaults are right.
struct Flash {
  float first_maximum = -infinity;
  Index blocks_with_maximum = std::numeric_limits<Index>::max();
  bool rescales_output = true;

  void operator()(const Query& query) const {
    constexpr Index block = 16;
    float largest = first_maximum;
    float total = 0;
    for (Index first = 0; first < query.seen; first += block) {
      const Index end = std::min(first + block, query.seen);
      if (first / block < blocks_with_maximum) {
        const float next = std::max(largest, *std::max_element(query.scores + first, query.scores + end));
        const float shrink = std::exp(largest - next);
        total *= shrink;
        if (rescales_output) query.scale(shrink);
        largest = next;
      }
      for (Index s = first; s < end; ++s) {
        const float weight = std::exp(query.scores[s] - largest);
        total += weight;
        query.add(weight, s);
      }
    }
    query.scale(1 / total);
  }
};

/// The defaults are right.
struct OnlineSoftmax {
  bool rescales = true;
  bool guards_infinity = true;

  void operator()(In x, Out y, Index width) const {
    float largest = -infinity;
    float total = 0;
    for (Index i = 0; i < width; ++i) {
      const float next = std::max(largest, x[i]);
      if (guards_infinity && next == -infinity) continue;
      total = total * (rescales ? std::exp(largest - next) : 1) + std::exp(x[i] - next);
      largest = next;
    }
    for (Index i = 0; i < width; ++i) y[i] = std::exp(x[i] - largest) / total;
  }
};

}  // namespace flopwatch::test::corpus
