#include <exception>
#include <flopwatch/verify.hpp>
#include <iostream>

namespace fw = flopwatch;

int main() try {
  const auto kernel = [](const float* a, const float* b, float* c) {
    for (int i = 0; i < 64; ++i) {
      c[i] = 0;
      for (int k = 0; k < 8; ++k) c[i] += a[(i / 8 * 8) + k] * b[(k * 8) + (i % 8)];
    }
  };
  return fw::verify<float>(fw::Matmul{.m = 8, .n = 8, .k = 8}, kernel).passed ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
