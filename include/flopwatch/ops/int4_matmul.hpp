#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/common/linear_algebra.hpp"
#include "flopwatch/ops/common/sizes.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// c[m x n] = a[m x k] w' + residual, where w[n x k] = (code - zero) x scale. Codes and zeros have 4 bits,
/// and each `group` terms of a column share a zero and a scale.
///
/// The weights lie in panels of 16 columns, as every backend's kernels read them:
/// - codes, i32 [n / 16, k / 8, 16]: byte i of a word holds term i in its low half and term 4 + i in its
/// high.
/// - scales, f16 [n / 16, k / group, 16].
/// - zeros, u8 [n / 16, k / group, 8]: byte j holds column j in its low half and column 8 + j in its high.
///
/// Operands: a, codes, scales, zeros, [residual], c.
struct Int4Matmul {
  Index m = 0;
  Index n = 0;        ///< A multiple of 16.
  Index k = 0;        ///< A multiple of `group`.
  Index group = 128;  ///< 32, 64, 128 or 256.
  bool residual = false;
  /// Rounds a to 8 bits first. With t the largest magnitude in a group of one row, x stands for
  /// round(x (127 / t)) (t / 127), each step in f32 and halves away from 0. A group with t below 1e-30 is 0.
  bool int8 = false;
  std::optional<DType> dtype{};

  using BuiltIn = Int4Matmul;
  static constexpr std::string_view kind = "int4-matmul";
  static constexpr Index panel = 16;

  [[nodiscard]] Operands operands() const {
    detail::require_positive("m", m);
    detail::require_positive("n", n);
    detail::require_positive("k", k);
    if (group != 32 && group != 64 && group != 128 && group != 256)
      detail::bad_input("the group is ", group, "; it must be 32, 64, 128 or 256");
    if (n % panel != 0) detail::bad_input("n is ", n, "; 4-bit weights need a multiple of ", panel);
    if (k % group != 0) detail::bad_input("k is ", k, "; it must be a multiple of the group of ", group);
    const DType type = detail::float_type(dtype);
    const auto weights = [&](std::string_view name, Index terms, Index width, DType stored,
                             ValueRange values) {
      return Operand{.name = name,
                     .shape = {n / panel, k / terms, width},
                     .dtype = stored,
                     .axes = "pgj",
                     .values = values,
                     .weights = true};
    };
    Operands all{{"a", {m, k}, type, Access::read, "mk"},
                 weights("codes", 8, panel, DType::i32, {-0x1p31, 0x1p31 - 1}),
                 weights("scales", group, panel, DType::f16, {0.01, 0.1}),
                 weights("zeros", group, panel / 2, DType::u8, {0, 255})};
    if (residual) all.push_back({"residual", {m, n}, type, Access::read, "mn"});
    all.push_back({.name = "c",
                   .shape = {m, n},
                   .dtype = type,
                   .access = Access::write,
                   .axes = "mn",
                   .may_replace = residual ? "residual" : "",
                   .terms = k});
    return all;
  }

  [[nodiscard]] Index flops() const { return detail::product({2, m, n, k}); }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return {{"group", group}, {"residual", residual}, {"int8", int8}, {"dtype", dtype}};
  }

  [[nodiscard]] std::string problem() const { return detail::print_sizes(m, n, k); }
  void set_problem(std::string_view sizes) { detail::parse_sizes(sizes, m, n, k); }

  [[nodiscard]] static ErrorScale error_scale() { return ErrorScale::unit; }

  void slice(Slicer& slicer) {
    Index panels = n / panel;
    slicer.cut({{'m', &m, 8}, {'p', &panels, 4}}, panel * k);
    n = panels * panel;
    slicer.nest('n', {.outer = 'p', .inner = ' ', .inner_extent = panel});
  }

  [[nodiscard]] Index reference_scratch() const { return detail::product({m + 1, k}); }

  template <class S = double>
  void reference(const Arguments& arguments) const;
};

namespace detail {

/// Where each part of one 4-bit weight lies.
struct Int4Places {
  Index k = 0;
  Index group = 0;

  [[nodiscard]] constexpr Index code_word(Index column, Index term) const {
    return (((column / 16 * (k / 8)) + (term / 8)) * 16) + (column % 16);
  }
  [[nodiscard]] constexpr Index scale(Index column, Index term) const {
    return (((column / 16 * (k / group)) + (term / group)) * 16) + (column % 16);
  }
  [[nodiscard]] constexpr Index zero_byte(Index column, Index term) const {
    return (scale(column, term) / 16 * 8) + (column % 8);
  }
  static constexpr unsigned code_shift(Index term) {
    return static_cast<unsigned>((8 * (term % 4)) + (4 * (term / 4 % 2)));
  }
  static constexpr unsigned zero_shift(Index column) { return static_cast<unsigned>(4 * (column / 8 % 2)); }
};

/// Below this magnitude, a group of activations rounds to 0.
inline constexpr float least_int8_range = 1e-30F;

inline void round_to_int8(double* group, Index count) {
  float range = 0;
  for (Index i = 0; i < count; ++i) range = std::max(range, std::fabs(static_cast<float>(group[i])));
  const float inverse = range < least_int8_range ? 0 : 127 / range;
  for (Index i = 0; i < count; ++i)
    group[i] = double{std::round(static_cast<float>(group[i]) * inverse)} * (range / 127);
}

}  // namespace detail

template <class S>
void Int4Matmul::reference(const Arguments& arguments) const {
  std::vector<double> a(arguments.get<S>("a"), arguments.get<S>("a") + (m * k));
  for (Index first = 0; int8 && first < m * k; first += group) detail::round_to_int8(a.data() + first, group);
  const std::uint32_t* const codes = arguments.get<std::uint32_t>("codes");
  const std::uint8_t* const zeros = arguments.get<std::uint8_t>("zeros");
  const S* const scales = arguments.get<S>("scales");
  const S* const added = arguments.get<S>("residual");
  S* const c = arguments.get<S>("c");
  const detail::Int4Places places{k, group};
  std::vector<double> weights(detail::to_size(k));
  for (Index j = 0; j < n; ++j) {
    for (Index first = 0; first < k; first += group) {
      const double zero =
          (unsigned{zeros[places.zero_byte(j, first)]} >> detail::Int4Places::zero_shift(j)) & 15U;
      const double scale = scales[places.scale(j, first)];
      for (Index term = first; term < first + group; ++term)
        weights[detail::to_size(term)] =
            (((codes[places.code_word(j, term)] >> detail::Int4Places::code_shift(term)) & 15U) - zero) *
            scale;
    }
    for (Index i = 0; i < m; ++i) {
      const Index at = (i * n) + j;
      c[at] = static_cast<S>(detail::dot(a.data() + (i * k), weights.data(), k) + (residual ? added[at] : 0));
    }
  }
}

}  // namespace flopwatch
