// A program whose Eigen aligns its memory differently from the compiled library's, as it does under
// -march=native. It is compiled without optimisation, so that it has its own copy of each of Eigen's
// functions.

#define EIGEN_MAX_ALIGN_BYTES 64  // NOLINT(readability-identifier-naming)

#include <Eigen/Core>

#include "flopwatch/backends/reference.hpp"
#include "flopwatch/microbenchmark.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::own_eigen {

TEST_CASE("the reference backend runs beside a program's own build of Eigen") {
  const Eigen::MatrixXf ones = Eigen::MatrixXf::Ones(32, 32);
  const Eigen::MatrixXf product = ones * ones;
  CHECK(product(0, 0) == 32);
  const BenchmarkOptions brief{.measure = {.max_seconds = 0.01}, .roofline = false};
  CHECK(benchmark<float>(Reference(), Matmul{400, 400, 400}, brief).status == Status::ok);
}

}  // namespace flopwatch::test::own_eigen
