#pragma once

// Conversions between element types, in host memory.

#include <type_traits>
#include <utility>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/shape.hpp"

namespace flopwatch::detail {

template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<To> || std::is_class_v<From>) {
    return static_cast<To>(static_cast<float>(value));
  } else {
    if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
      if (!std::in_range<To>(value))
        bad_input("the value ", value, " does not fit in ", name_of(dtype_of<To>));
    }
    return static_cast<To>(value);
  }
}

/// Copies `count` elements of type `from` into an array of To.
template <class To>
void convert_to(const void* source, DType from, To* target, Index count) {
  visit_dtype(from, [&]<class From>(From) {
    for (Index i = 0; i < count; ++i) target[i] = convert_element<To>(static_cast<const From*>(source)[i]);
  });
}

[[gnu::noinline]] inline void convert_from_double(const double* source, void* target, DType to, Index count) {
  visit_dtype(to, [&]<class To>(To) {
    for (Index i = 0; i < count; ++i) static_cast<To*>(target)[i] = convert_element<To>(source[i]);
  });
}

}  // namespace flopwatch::detail
