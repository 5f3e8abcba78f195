#include <Eigen/Core>

#include "flopwatch/core/random.hpp"
#include "flopwatch/ops/common/linear_algebra.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::reference_gemm {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Of small whole numbers, whose sums are exact in any order.
Matrix drawn(detail::Random& random, Index rows, Index columns) {
  Matrix matrix(rows, columns);
  for (Index i = 0; i < matrix.size(); ++i) matrix.data()[i] = static_cast<double>(random.between(-9, 9));
  return matrix;
}

TEST_CASE("the references' GEMM agrees with Eigen's across its tiles and blocks") {
  detail::Random random(1);
  for (const Index m : {1, 4, 7, 259}) {
    for (const Index n : {1, 8, 13, 265}) {
      for (const Index k : {1, 5, 257}) {
        INFO(m << 'x' << n << 'x' << k);
        Matrix a = drawn(random, m, k);
        Matrix b = drawn(random, n, k);
        Matrix c = drawn(random, m, n);
        const Matrix expected = c + a.lazyProduct(b.transpose());
        detail::multiply_add(m, n, k, {a.data(), k}, {b.data(), 1, k}, {c.data(), n});
        CHECK(c == expected);
        CHECK(detail::dot(a.data(), b.data(), k) == a.row(0).dot(b.row(0)));
      }
    }
  }
}

}  // namespace flopwatch::test::reference_gemm
