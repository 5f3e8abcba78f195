#pragma once

#include <string>
#include <string_view>

#include "flopwatch/core/dtype_names.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

/// What a result's `dtype` names: an element type, or f32 with TF32 products.
struct Precision {
  DType dtype = DType::f32;
  Math math = Math::ieee;
};

inline Precision parse_precision(std::string_view text) {
  const std::string name = canonical_dtype_name(text);
  if (name == "tf32") return {DType::f32, Math::tf32};
  for (const DType dtype : {DType::f32, DType::f64, DType::f16, DType::bf16}) {
    if (name == name_of(dtype)) return {dtype};
  }
  bad_input(in_quotes(text), " is not one of f32, f64, tf32, f16, bf16");
}

}  // namespace flopwatch::detail
