#pragma once

// Questions about any op whose answer matters only for a GEMM or a convolution.

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

/// Whether the op is a sum of products of its first two operands.
inline bool is_product(const Op& op) { return op.data().product.has_value(); }

/// Null for any other op.
inline const Epilogue* epilogue_of(const Op& op) {
  const std::optional<ProductForm>& product = op.data().product;
  return product ? &product->epilogue : nullptr;
}

inline Math math_of(const Op& op) { return op.data().product.value_or(ProductForm{}).math; }

inline bool wants_tf32(const Op& op) { return math_of(op) == Math::tf32; }

/// Returns the type and mode whose roof the op is held against, for a kernel that may state its own type.
inline std::pair<DType, Math> arithmetic_of(const Op& op, std::optional<DType> stated) {
  return stated ? std::pair(*stated, Math::ieee) : std::pair(op.dtype(), math_of(op));
}

/// The same op, with its weights declared constant if `operand` names them.
inline Op with_constant(const Op& op, std::string_view operand) {
  return is_product(op) ? op.data().with_constant(op, operand) : op;
}

/// The FLOPs that a direct kernel cannot skip: all but those of a convolution's taps on padding.
inline std::optional<double> needed_flops(const Op& op) {
  const std::optional<Index> flops = op.flops();
  return flops ? std::optional(static_cast<double>(*flops) * op.data().needed_share) : std::nullopt;
}

/// Those that are held against the compute roof, for a kernel that may state its own.
inline double roof_flops(const Op& op, std::optional<Index> stated) {
  return std::min(needed_flops(op).value_or(0), static_cast<double>(stated.value_or(largest_index)));
}

}  // namespace flopwatch::detail
