#pragma once

// An AMD GPU for your own kernels. It needs only the HIP runtime, and any C++ compiler.

#include <type_traits>

#include "flopwatch/backends/gpu/device.hpp"
#include "flopwatch/backends/hip/runtime.hpp"
#include "flopwatch/device/tensor.hpp"

// Declared here, since not every release of HIP has all three, nor can every compiler read their headers.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
struct __half;
struct hip_bfloat16;
struct __hip_bfloat16;
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace flopwatch {

// clang-format off
template <> struct DTypeOf<__half> : std::integral_constant<DType, DType::f16> {};
template <> struct DTypeOf<hip_bfloat16> : std::integral_constant<DType, DType::bf16> {};
template <> struct DTypeOf<__hip_bfloat16> : std::integral_constant<DType, DType::bf16> {};
// clang-format on

using HipOptions = GpuOptions<hipStream_t>;

/// Memory, a stream and a clock, but no kernels. `Hip` has all of its members.
using HipDevice = detail::gpu::Device<detail::hip::Runtime>;

static_assert(Backend<HipDevice>);

}  // namespace flopwatch
