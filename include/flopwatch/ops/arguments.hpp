#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "flopwatch/ops/operand.hpp"

namespace flopwatch {

/// The addresses for one run of an op, in the order of its operands.
struct Arguments {
  const Operands* operands = nullptr;
  std::array<void*, max_operands> pointers{};
  void* workspace = nullptr;

  /// The address of the operand called `name`, or null if this form of the op has none.
  template <class T>
  [[nodiscard]] T* get(std::string_view name) const {
    for (std::size_t i = 0; i < operands->size(); ++i) {
      if ((*operands)[i].name == name) return static_cast<T*>(pointers[i]);
    }
    return nullptr;
  }
};

}  // namespace flopwatch
