#include <exception>
#include <flopwatch/measure.hpp>
#include <iostream>

namespace fw = flopwatch;

int main() try {
  int x = 1;
  std::cout << fw::measure("x", {}, [&] { fw::do_not_optimize(x); }) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
