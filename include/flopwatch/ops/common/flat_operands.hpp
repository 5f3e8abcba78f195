#pragma once

// The operands of an op on `count` elements, each by itself.

#include <optional>
#include <string_view>

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

inline Operand flat_operand(std::string_view name, Index count, const std::optional<DType>& dtype,
                            ValueRange values = {}, Access access = Access::read) {
  require_positive("count", count);
  return {.name = name,
          .shape = {count},
          .dtype = float_type(dtype),
          .access = access,
          .axes = "e",
          .values = values};
}

inline Operand flat_output(std::string_view name, Index count, const std::optional<DType>& dtype,
                           std::string_view may_replace) {
  Operand output = flat_operand(name, count, dtype, {}, Access::write);
  output.may_replace = may_replace;
  return output;
}

/// The first operands of an update by PyTorch's rules. What changes between steps is a tensor on the device.
/// A `scaled` update multiplies the gradient by `unscale`, and changes nothing if that is 0.
inline Operands optimizer_operands(Index count, double weight_decay, bool scaled,
                                   const std::optional<DType>& dtype) {
  require_between("weight_decay", weight_decay, 0, 1);
  Operands all{flat_operand("gradient", count, dtype),
               {.name = "learning_rate",
                .dtype = accumulator_of(float_type(dtype)),
                .values = {0.25, 0.5},
                .timed_values = ValueRange{1e-3, 2e-3}},
               flat_operand("parameters", count, dtype, {}, Access::update)};
  if (scaled) all.insert(all.begin() + 2, {.name = "unscale", .dtype = all[1].dtype, .values = {0.25, 0.5}});
  return all;
}

}  // namespace flopwatch::detail
