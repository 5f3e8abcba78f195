#pragma once

// What the reference of a user's op gets: any operand as double, and an integer one also in its own type.

#include <array>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <limits>
#include <type_traits>
#include <vector>

#include "flopwatch/core/convert.hpp"
#include "flopwatch/core/nan.hpp"
#include "flopwatch/ops/arguments.hpp"

namespace flopwatch::detail {

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is final
class ReferenceOperands final : private TypedOperands {
 public:
  /// In `given`, floating-point operands are arrays of double, and integer ones have their own type.
  explicit ReferenceOperands(const Arguments& given) : given_(given) {}

  /// The result lasts as long as this object.
  [[nodiscard]] Arguments arguments() {
    Arguments all = given_;
    all.typed = this;
    return all;
  }

  /// Stores each integer output that was written as double.
  void store_integers() const {
    for (std::size_t i = 0; i < given_.operands->size(); ++i) {
      const Operand& operand = (*given_.operands)[i];
      if (operand.access == Access::read) continue;
      visit_dtype(operand.dtype, [&]<class T>(T) {
        if constexpr (std::is_integral_v<T>) {
          T* target = static_cast<T*>(given_.pointers[i]);
          for (const double value : widened_[i]) *target++ = to_integer<T>(value, operand);
        }
      });
    }
  }

 private:
  template <std::integral T>
  static T to_integer(double value, const Operand& operand) {
    const double end = std::ldexp(1.0, std::numeric_limits<T>::digits);
    if (!is_finite(value) || value >= end || value < static_cast<double>(std::numeric_limits<T>::min()))
      bad_input("the reference wrote ", value, " to ", operand.name, ", which holds ",
                name_of(operand.dtype));
    return static_cast<T>(value);
  }

  void* address(std::size_t position, DType asked) override {
    const Operand& operand = (*given_.operands)[position];
    const DType held = is_floating(operand.dtype) ? DType::f64 : operand.dtype;
    if (asked == held) return given_.pointers[position];
    if (asked != DType::f64)
      bad_input("the reference takes ", operand.name, " as ", name_of(asked), "; take it as double");
    std::vector<double>& values = widened_[position];
    if (values.empty()) {
      values.resize(to_size(stored_elements(operand)));
      convert_to(given_.pointers[position], held, values.data(), std::ssize(values));
    }
    return values.data();
  }

  Arguments given_;
  std::array<std::vector<double>, max_operands> widened_;
};

}  // namespace flopwatch::detail
