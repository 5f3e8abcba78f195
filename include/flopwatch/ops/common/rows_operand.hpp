#pragma once

#include <optional>
#include <string_view>

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

inline Operand rows_operand(std::string_view name, Index rows, Index width, const std::optional<DType>& dtype,
                            Access access = Access::read) {
  require_positive("rows", rows);
  require_positive("a width", width);
  return {.name = name, .shape = {rows, width}, .dtype = float_type(dtype), .access = access, .axes = "rc"};
}

}  // namespace flopwatch::detail
