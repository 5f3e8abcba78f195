#pragma once

// The linear maps of Winograd's convolution, on the six points 0, ±near, ±far and infinity. They serve 4
// outputs of a filter of 3, and 2 outputs of a filter of 5:
//
//   outputs = Collect(Evaluate(filter) * Spread(inputs))
//   gradient of the filter = Collect(Evaluate(gradient of the outputs) * Spread(inputs))

#include <algorithm>
#include <array>
#include <cstddef>

#include "flopwatch/core/shape.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

namespace flopwatch::detail::cpu::winograd {

inline constexpr std::size_t side = 6;
inline constexpr Index points = side * side;

// These round several times less than the usual 1 and 2, and their powers are exact.
inline constexpr float near_point = 0.625F;
inline constexpr float far_point = 1.5F;
inline constexpr std::array near_powers{1.0F, near_point, 0.390625F, 0.244140625F, 0.152587890625F};
inline constexpr std::array far_powers{1.0F, far_point, 2.25F, 3.375F, 5.0625F};

/// The values at the points of the polynomial with N coefficients.
template <std::size_t N>
struct Evaluate {
  static constexpr std::size_t inputs = N;
  static constexpr std::size_t outputs = side;

  template <class V>
  [[gnu::always_inline]] static void apply(const std::array<V, N>& in, std::array<V, side>& out) {
    std::array<V, 2> inner{in[0], near_point * in[1]};  // The even terms, and the odd ones.
    std::array<V, 2> outer{in[0], far_point * in[1]};
    FLOPWATCH_UNROLL_BY(6)
    for (std::size_t i = 2; i < N; ++i) {
      inner[i % 2] += near_powers[i] * in[i];
      outer[i % 2] += far_powers[i] * in[i];
    }
    out = {in[0],    inner[0] + inner[1], inner[0] - inner[1], outer[0] + outer[1], outer[0] - outer[1],
           in[N - 1]};
  }
};

/// The transpose of Evaluate.
template <std::size_t N>
struct Collect {
  static constexpr std::size_t inputs = side;
  static constexpr std::size_t outputs = N;

  template <class V>
  [[gnu::always_inline]] static void apply(const std::array<V, side>& in, std::array<V, N>& out) {
    const std::array<V, 2> inner{in[1] + in[2], in[1] - in[2]};
    const std::array<V, 2> outer{in[3] + in[4], in[3] - in[4]};
    FLOPWATCH_UNROLL_BY(6)
    for (std::size_t i = 0; i < N; ++i) {
      out[i] = (near_powers[i] * inner[i % 2]) + (far_powers[i] * outer[i % 2]);
    }
    out[0] += in[0];
    out[N - 1] += in[5];
  }
};

/// For each point, the sum of the inputs weighted by the coefficients of its Lagrange polynomial.
struct Spread {
  static constexpr std::size_t inputs = side;
  static constexpr std::size_t outputs = side;

  template <class V>
  [[gnu::always_inline]] static void apply(const std::array<V, side>& in, std::array<V, side>& out) {
    constexpr float a = near_powers[2];
    constexpr float b = far_powers[2];
    constexpr float near_scale = 1 / (2 * a * (a - b));
    constexpr float far_scale = 1 / (2 * b * (b - a));
    const V near_even = near_scale * (in[4] - (b * in[2]));
    const V near_odd = (near_scale * near_point) * (in[3] - (b * in[1]));
    const V far_even = far_scale * (in[4] - (a * in[2]));
    const V far_odd = (far_scale * far_point) * (in[3] - (a * in[1]));
    out = {in[0] + ((1 / (a * b)) * (in[4] - ((a + b) * in[2]))),
           near_even + near_odd,
           near_even - near_odd,
           far_even + far_odd,
           far_even - far_odd,
           in[5] + ((a * b) * in[1]) - ((a + b) * in[3])};
  }
};

/// Where each element of a square has its channels, row by row. A smaller square uses the first of each.
template <class T>
using Square = std::array<std::array<T*, side>, side>;

/// A square of `size` x `size` whose elements lie `pitch` apart.
template <class T>
Square<T> evenly_spaced(T* first, Index pitch, std::size_t size = side) {
  Square<T> square{};
  for (std::size_t i = 0; i < size * size; ++i)
    square[i / size][i % size] = first + (static_cast<Index>(i) * pitch);
  return square;
}

/// Applies a map down the columns of a square and then along its rows, for `count` channels.
template <class Map, class V>
[[gnu::always_inline]] inline void transform_vectors(const Square<const float>& from, const Square<float>& to,
                                                     Index count) {
  constexpr std::size_t width = sizeof(V) / sizeof(float);
  constexpr Index chunk = 128;
  // NOLINTBEGIN(*-member-init): each is written before it is read
  std::array<std::array<std::array<V, Map::inputs>, chunk / width>, Map::outputs> between;
  std::array<V, Map::inputs> in;
  std::array<V, Map::outputs> out;
  // NOLINTEND(*-member-init)
  for (Index first = 0; first < count; first += chunk) {
    const std::size_t vectors = to_size(std::min(chunk, count - first)) / width;
    for (std::size_t j = 0; j < Map::inputs; ++j) {
      for (std::size_t v = 0; v < vectors; ++v) {
        FLOPWATCH_UNROLL_BY(6)
        for (std::size_t i = 0; i < Map::inputs; ++i) {
          __builtin_memcpy(&in[i], from[i][j] + first + (v * width), sizeof(V));
        }
        Map::apply(in, out);
        FLOPWATCH_UNROLL_BY(6)
        for (std::size_t i = 0; i < Map::outputs; ++i) between[i][v][j] = out[i];
      }
    }
    for (std::size_t i = 0; i < Map::outputs; ++i) {
      const std::array<float*, side> row = to[i];
      for (std::size_t v = 0; v < vectors; ++v) {
        Map::apply(between[i][v], out);
        FLOPWATCH_UNROLL_BY(6)
        for (std::size_t j = 0; j < Map::outputs; ++j) {
          __builtin_memcpy(row[j] + first + (v * width), &out[j], sizeof(V));
        }
      }
    }
  }
}

template <class Map>
[[gnu::target("avx2,fma"), gnu::noinline]] void transform_avx2(const Square<const float>& from,
                                                               const Square<float>& to, Index count) {
  transform_vectors<Map, Lanes>(from, to, count);
}

template <class Map>
[[gnu::target("avx512f"), gnu::noinline]] void transform_avx512(const Square<const float>& from,
                                                                const Square<float>& to, Index count) {
  transform_vectors<Map, WideLanes>(from, to, count);
}

/// `count` is a multiple of 8.
template <class Map>
void transform(const Square<const float>& from, const Square<float>& to, Index count) {
  (count % (2 * lanes) == 0 && has_avx512() ? transform_avx512<Map> : transform_avx2<Map>)(from, to, count);
}

using Transform = void (*)(const Square<const float>&, const Square<float>&, Index);

}  // namespace flopwatch::detail::cpu::winograd
