// The unit of compile time: a small program on a header-only library that most C++ programmers know.

#include <Eigen/Dense>
#include <iostream>

int main() {
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(64, 64);
  const Eigen::MatrixXf b = Eigen::MatrixXf::Random(64, 64);
  std::cout << (a * b).sum() << '\n';
}
