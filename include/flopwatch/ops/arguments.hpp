#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "flopwatch/ops/operand.hpp"

namespace flopwatch {

namespace detail {

/// Gives an operand's elements in the type that is asked for.
class TypedOperands {
 public:
  [[nodiscard]] virtual void* address(std::size_t position, DType asked) = 0;

 protected:
  TypedOperands() = default;
  TypedOperands(const TypedOperands&) = default;
  TypedOperands& operator=(const TypedOperands&) = default;
  TypedOperands(TypedOperands&&) = default;
  TypedOperands& operator=(TypedOperands&&) = default;
  ~TypedOperands() = default;
};

}  // namespace detail

/// The addresses for one run of an op, in the order of its operands.
struct Arguments {
  const Operands* operands = nullptr;
  std::array<void*, max_operands> pointers{};
  void* workspace = nullptr;
  detail::TypedOperands* typed = nullptr;  ///< Set only for the reference of a user's op.

  /// The address of the operand called `name`, or null if this form of the op has none.
  template <class T>
  [[nodiscard]] T* get(std::string_view name) const {
    for (std::size_t i = 0; i < operands->size(); ++i) {
      if ((*operands)[i].name != name) continue;
      if constexpr (Element<T>) {
        if (typed != nullptr) return static_cast<T*>(typed->address(i, dtype_of<T>));
      }
      return static_cast<T*>(pointers[i]);
    }
    return nullptr;
  }
};

}  // namespace flopwatch
