#pragma once

// Launches the shared kernels on one stream. A Target is a vendor's Runtime together with the compiler that
// builds kernels for it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

#include "flopwatch/core/kernel_type.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/gpu/units.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail::gpu {

/// What a product multiplies in.
enum class Precision : std::uint8_t { f32, tf32, f16, bf16 };

inline constexpr std::array precisions{Precision::f32, Precision::tf32, Precision::f16, Precision::bf16};

constexpr Precision precision_of(DType dtype, bool tf32) {
  return by_kernel_type(dtype, tf32 ? Precision::tf32 : Precision::f32, Precision::f16, Precision::bf16);
}

inline Precision precision_of(const Op& op) { return precision_of(op.dtype(), wants_tf32(op)); }

constexpr std::string_view precision_text(Precision precision) {
  return std::array{"f32", "tf32", "f16", "bf16"}[static_cast<std::size_t>(precision)];
}

constexpr std::string_view unit_text(UnitKind kind) {
  return std::array{"none", "fma", "dot", "matrix"}[static_cast<std::size_t>(kind)];
}

constexpr Index chunk_elements(DType dtype) { return 16 / size_of(dtype); }

/// Calls `visitor` with a value of the element type.
template <class Visitor>
void with_element(DType dtype, const Visitor& visitor) {
  switch (kernel_type(dtype)) {
    case KernelType::f32: visitor(float{}); break;
    case KernelType::f16: visitor(Half{}); break;
    case KernelType::bf16: visitor(BFloat16{}); break;
  }
}

inline Kernel named(Index workspace_bytes, std::function<void(const Arguments&)> run) {
  return {.name = "flopwatch", .run = std::move(run), .workspace_bytes = workspace_bytes};
}

template <class Target>
struct Launcher {
  const typename Target::Runtime::Stream* stream = nullptr;
  Index processors = 1;
  Index warp_width = 32;
  std::array<CompiledUnit, precisions.size()> units{};

  template <class K>
  void operator()(Index blocks, const K& kernel) const {
    if (blocks > 0) Target::launch(*stream, countable(blocks), kernel);
  }

  [[nodiscard]] UnitKind unit(Precision precision) const {
    return units[static_cast<std::size_t>(precision)].kind;
  }

  [[nodiscard]] bool has_tensor_cores(Precision precision) const {
    return units[static_cast<std::size_t>(precision)].tensor_core;
  }

  /// Calls `visitor` with a value of the unit that multiplies in that precision.
  template <class Visitor>
  static void with_unit(Precision precision, const Visitor& visitor) {
    switch (precision) {
      case Precision::f32: Target::template with_unit<float>(visitor); break;
      case Precision::tf32: Target::template with_unit<Tf32>(visitor); break;
      case Precision::f16: Target::template with_unit<Half>(visitor); break;
      case Precision::bf16: Target::template with_unit<BFloat16>(visitor); break;
    }
  }

  /// The same for a kernel that exists only in f16 and bf16, so that no other is compiled.
  template <class Visitor>
  static void with_16_bit_unit(KernelType dtype, const Visitor& visitor) {
    switch (dtype) {
      case KernelType::f32: cannot_run("this kernel takes only 16-bit types");
      case KernelType::f16: Target::template with_unit<Half>(visitor); break;
      case KernelType::bf16: Target::template with_unit<BFloat16>(visitor); break;
    }
  }
};

}  // namespace flopwatch::detail::gpu
