#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <string>

#include "flopwatch/ops/common/linear_algebra.hpp"

namespace flopwatch::detail::reference {

inline std::string eigen_version() {
#ifdef EIGEN_PATCH_VERSION  // From Eigen 5 on, the world version stays at 3 and is no part of the number.
  return concat(EIGEN_MAJOR_VERSION, '.', EIGEN_MINOR_VERSION, '.', EIGEN_PATCH_VERSION);
#else
  return concat(EIGEN_WORLD_VERSION, '.', EIGEN_MAJOR_VERSION, '.', EIGEN_MINOR_VERSION);
#endif
}

template <class S>
using Matrix = Eigen::Matrix<S, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class S>
void copy_block(MatrixView<S> source, Index rows, Index columns, Matrix<S>& block) {
  block.resize(rows, columns);
  S* next = block.data();
  for (Index r = 0; r < rows; ++r) {
    for (Index c = 0; c < columns; ++c) *next++ = source(r, c);
  }
}

/// c += a b. Copying blocks keeps the scratch small, and needs only one of Eigen's products compiled.
template <class S>
void eigen_multiply_add(Index m, Index n, Index k, MatrixView<S> a, MatrixView<S> b, MatrixView<S> c) {
  constexpr Index side = 512;
  Matrix<S> left;
  Matrix<S> right;
  Matrix<S> sums;
  for (Index i = 0; i < m; i += side) {
    for (Index j = 0; j < n; j += side) {
      const Index rows = std::min(side, m - i);
      const Index columns = std::min(side, n - j);
      sums.setZero(rows, columns);
      for (Index p = 0; p < k; p += side) {
        copy_block(a.from(i, p), rows, std::min(side, k - p), left);
        copy_block(b.from(p, j), std::min(side, k - p), columns, right);
        sums.noalias() += left * right;
      }
      const S* next = sums.data();
      for (Index r = 0; r < rows; ++r) {
        for (Index q = 0; q < columns; ++q) c(i + r, j + q) += *next++;
      }
    }
  }
}

}  // namespace flopwatch::detail::reference
