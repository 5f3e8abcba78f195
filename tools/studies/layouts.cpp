// Two comparisons in a fresh process, for verdicts.py, which builds this in several layouts. It should print
// "same slower".

#include <array>
#include <cstddef>
#include <iostream>

#include "flopwatch/measure.hpp"

namespace {

/// Relaxes one row of 256 kB after another.
void relax(std::size_t rows) {
  static std::array<std::array<float, 2048>, 32> grid{};
  for (std::size_t row = 0; row < rows; ++row) {
    for (float& cell : grid[row % grid.size()]) cell = (0.998F * cell) + 0.002F;
    flopwatch::do_not_optimize(grid);
  }
}

/// Both sides must run these very instructions, so the compiler is kept from making copies.
void (*const volatile opaque_relax)(std::size_t) = relax;

}  // namespace

int main() try {
  const auto equal = flopwatch::compare([] { opaque_relax(100); }, [] { opaque_relax(100); });
  const auto longer = flopwatch::compare([] { opaque_relax(100); }, [] { opaque_relax(101); });
  std::cout << equal.verdict << ' ' << longer.verdict << '\n';
  return 0;
} catch (const flopwatch::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
