#include <exception>
#include <flopwatch/backends/onednn.hpp>
#include <flopwatch/microbenchmark.hpp>
#include <iostream>

namespace fw = flopwatch;

int main() try {
  fw::Onednn device;
  std::cout << fw::benchmark<float>(device, fw::Matmul{.m = 256, .n = 256, .k = 256}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
