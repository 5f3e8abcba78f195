#pragma once

// The element types that tuned kernels and the vendors' libraries are called with. Each dispatch on one is a
// switch with no default, or a call of `by_kernel_type`, so a new one does not compile until it is handled
// everywhere.

#include <cstdint>
#include <optional>

#include "flopwatch/core/dtype.hpp"

namespace flopwatch::detail {

enum class KernelType : std::uint8_t { f32, f16, bf16 };

/// Returns nothing for a type that has no tuned kernels.
constexpr std::optional<KernelType> find_kernel_type(DType dtype) {
  switch (dtype) {
    case DType::f32: return KernelType::f32;
    case DType::f16: return KernelType::f16;
    case DType::bf16: return KernelType::bf16;
    case DType::f64:
    case DType::i64:
    case DType::i32:
    case DType::u8: break;
  }
  return std::nullopt;
}

constexpr bool is_kernel_type(DType dtype) { return find_kernel_type(dtype).has_value(); }

/// Throws for any other type, so that none is ever taken for one of these.
constexpr KernelType kernel_type(DType dtype) {
  const std::optional<KernelType> type = find_kernel_type(dtype);
  if (!type) cannot_run("this kernel takes f32, f16 and bf16, and not ", name_of(dtype));
  return *type;
}

/// Returns the value that is given for `dtype`, such as a library's name for it.
template <class T>
constexpr T by_kernel_type(DType dtype, T f32, T f16, T bf16) {
  switch (kernel_type(dtype)) {
    case KernelType::f16: return f16;
    case KernelType::bf16: return bf16;
    case KernelType::f32: break;
  }
  return f32;
}

}  // namespace flopwatch::detail
