#pragma once

// What the programs here share. They must not depend on the other tests' helpers, which change.

#include <exception>
#include <iostream>
#include <stdexcept>

inline void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

inline int status_of(void (*program)()) try {
  program();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "not as in 0.1: " << error.what() << '\n';
  return 1;
}
