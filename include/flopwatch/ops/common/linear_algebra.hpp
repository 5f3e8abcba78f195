#pragma once

// The float64 loops that the references spend their time in. They are plain code, since a linear algebra
// library would double the time that a unit test takes to compile.

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "flopwatch/core/shape.hpp"
#include "flopwatch/system/instruction_sets.hpp"

namespace flopwatch::detail {

/// A matrix in memory, whose element (r, c) lies at r x row + c x column.
template <class S>
struct MatrixView {
  S* data = nullptr;
  Index row = 0;
  Index column = 1;

  S& operator()(Index r, Index c) const { return data[(r * row) + (c * column)]; }
  [[nodiscard]] MatrixView from(Index r, Index c) const { return {&(*this)(r, c), row, column}; }
  [[nodiscard]] MatrixView transposed() const { return {data, column, row}; }
};

/// A function that does c[m x n] += a[m x k] b[k x n].
template <class S>
using MultiplyAdd = void (*)(Index m, Index n, Index k, MatrixView<S> a, MatrixView<S> b, MatrixView<S> c);

using FourDoubles [[gnu::vector_size(4 * sizeof(double))]] = double;

/// Eight sums in vector registers.
struct EightSums {
  FourDoubles low{};
  FourDoubles high{};

  /// `left` is one number for all eight, or has one for each.
  [[gnu::always_inline]] void add(double left, const double* right) {
    const EightSums row = load(right);
    low += left * row.low;
    high += left * row.high;
  }
  [[gnu::always_inline]] void add(const double* left, const double* right) {
    low += load(left).low * load(right).low;
    high += load(left).high * load(right).high;
  }

  [[nodiscard]] double operator[](Index i) const { return i < 4 ? low[i] : high[i - 4]; }

 private:
  [[gnu::always_inline]] static EightSums load(const double* values) {
    EightSums loaded;
    std::memcpy(&loaded.low, values, sizeof(FourDoubles));
    std::memcpy(&loaded.high, values + 4, sizeof(FourDoubles));
    return loaded;
  }
};

/// A tile of sums that stays in registers.
struct ReferenceTile {
  static constexpr Index rows = 4;
  static constexpr Index columns = 8;

  std::array<EightSums, rows> sums{};

  /// `a` has `rows` values for each term, and `b` has `columns`.
  void add(Index terms, const double* a, const double* b) {
    std::array<EightSums, rows> own{};
    for (Index p = 0; p < terms; ++p, a += rows, b += columns) {
      own[0].add(a[0], b);
      own[1].add(a[1], b);
      own[2].add(a[2], b);
      own[3].add(a[3], b);
    }
    sums = own;
  }
};

/// Copies `count` rows of `terms` values into panels of `width` rows, each stored term by term. Rows past the
/// end are left as they are, since their sums are never used.
[[gnu::noinline]] inline void pack_panels(MatrixView<double> source, Index count, Index terms, Index width,
                                          double* panels) {
  for (Index r = 0; r < count; ++r) {
    double* const first = panels + (r / width * width * terms) + (r % width);
    for (Index p = 0; p < terms; ++p) first[p * width] = source(r, p);
  }
}

/// Multiplies packed panels, and adds the product to c.
inline void add_panels(Index m, Index n, Index k, const double* a, const double* b, MatrixView<double> c) {
  for (Index j = 0; j < n; j += ReferenceTile::columns) {
    for (Index i = 0; i < m; i += ReferenceTile::rows) {
      ReferenceTile tile;
      vectorized([&] { tile.add(k, a + (i * k), b + (j * k)); });
      for (Index r = 0; r < std::min(ReferenceTile::rows, m - i); ++r) {
        for (Index q = 0; q < std::min(ReferenceTile::columns, n - j); ++q)
          c(i + r, j + q) += tile.sums[to_size(r)][q];
      }
    }
  }
}

/// For a product with one row, column or term and a narrow b, as a depthwise convolution has. Packing would
/// cost more than it saves.
inline void multiply_add_thin(Index m, Index n, Index k, MatrixView<double> a, MatrixView<double> b,
                              MatrixView<double> c) {
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j) {
      double total = 0;
      for (Index p = 0; p < k; ++p) total += a(i, p) * b(p, j);
      c(i, j) += total;
    }
  }
}

inline void multiply_add(Index m, Index n, Index k, MatrixView<double> a, MatrixView<double> b,
                         MatrixView<double> c) {
  if (std::min({m, n, k}) == 1 && std::min(n, k) <= 64) {
    multiply_add_thin(m, n, k, a, b, c);
    return;
  }
  constexpr Index side = 256;
  const Index depth = std::min(side, k);
  const Index left_size = round_up(std::min(side, m), ReferenceTile::rows) * depth;
  std::vector<double> panels(
      to_size(left_size + (round_up(std::min(side, n), ReferenceTile::columns) * depth)));
  double* const left = panels.data();
  double* const right = left + left_size;
  for (Index p = 0; p < k; p += side) {
    const Index terms = std::min(side, k - p);
    for (Index j = 0; j < n; j += side) {
      pack_panels(b.from(p, j).transposed(), std::min(side, n - j), terms, ReferenceTile::columns, right);
      for (Index i = 0; i < m; i += side) {
        pack_panels(a.from(i, p), std::min(side, m - i), terms, ReferenceTile::rows, left);
        add_panels(std::min(side, m - i), std::min(side, n - j), terms, left, right, c.from(i, j));
      }
    }
  }
}

/// Returns the sum of left[i] x right[i].
inline double dot(const double* left, const double* right, Index count) {
  EightSums sums;
  Index i = 0;
  for (; i + 8 <= count; i += 8) sums.add(left + i, right + i);
  double total = 0;
  for (; i < count; ++i) total += left[i] * right[i];
  for (Index lane = 0; lane < 8; ++lane) total += sums[lane];
  return total;
}

/// total += weight x row, for an even `count`.
inline void add_scaled(double weight, const double* row, double* total, Index count) {
  for (Index i = 0; i < count; i += 2) {
    const std::array pair{total[i] + (weight * row[i]), total[i + 1] + (weight * row[i + 1])};
    std::memcpy(total + i, pair.data(), sizeof pair);
  }
}

}  // namespace flopwatch::detail
