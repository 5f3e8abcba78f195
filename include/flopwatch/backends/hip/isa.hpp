#pragma once

// What the shared kernels need of an AMD GPU, and how they are launched. This file needs `clang -x hip`.

#include <hip/hip_runtime.h>

#include <array>
#include <cstdint>
#include <type_traits>

#include "flopwatch/backends/hip/runtime.hpp"
#include "flopwatch/kernels/gpu/units.hpp"

namespace flopwatch::detail::hip {

template <class T, int N>
using Vector __attribute__((ext_vector_type(N))) = T;

// A target is told by the instructions that the compiler has for it. That also serves the generic targets,
// and those that borrow from another family, as gfx1170 has gfx12's. The host's pass would claim them all.
#ifdef __HIP_DEVICE_COMPILE__
#define FLOPWATCH_HAS(instruction) __has_builtin(__builtin_amdgcn_##instruction)
#else
#define FLOPWATCH_HAS(instruction) 0
#endif

#if FLOPWATCH_HAS(fdot2)
#define FLOPWATCH_F16_DOT 1
#else
#define FLOPWATCH_F16_DOT 0
#endif

/// Short steps keep a large tile within the 128 registers that leave room for a second wave.
template <class T>
using VectorUnit =
    gpu::FmaUnit<T, sizeof(T) == 4 || (std::is_same_v<T, Half> && FLOPWATCH_F16_DOT != 0) ? 2 : 1, 2>;

// Each target's matrix instructions, for the types that it has them for. Other targets and types get
// VectorUnit.
#if FLOPWATCH_HAS(mfma_f32_16x16x16f16)

#if FLOPWATCH_HAS(mfma_f32_16x16x32_f16)
template <class T>
using BestUnit = std::conditional_t<sizeof(T) == 2, gpu::WideCdnaUnit<T>, gpu::CdnaUnit<T>>;
#elif defined(__gfx908__)  // The compiler has the builtin for bf16 here too, and then cannot use it.
template <class T>
using BestUnit = std::conditional_t<std::is_same_v<T, BFloat16>, VectorUnit<T>, gpu::CdnaUnit<T>>;
#else
template <class T>
using BestUnit = gpu::CdnaUnit<T>;
#endif

template <class T, class Sums, class Words>
FLOPWATCH_DEVICE Sums matrix_product(const Words& a, const Words& b, Sums sums) {
  using gpu::same_bits;
  if constexpr (sizeof(Words) == 16) {
#if FLOPWATCH_HAS(mfma_f32_16x16x32_f16)
    using Factor = Vector<std::conditional_t<std::is_same_v<T, Half>, _Float16, __bf16>, 8>;
    if constexpr (std::is_same_v<T, Half>) {
      return __builtin_amdgcn_mfma_f32_16x16x32_f16(same_bits<Factor>(a), same_bits<Factor>(b), sums, 0, 0,
                                                    0);
    } else {
      return __builtin_amdgcn_mfma_f32_16x16x32_bf16(same_bits<Factor>(a), same_bits<Factor>(b), sums, 0, 0,
                                                     0);
    }
#endif
  } else if constexpr (std::is_same_v<T, gpu::Tf32>) {
    using Factor = Vector<float, 2>;
    return __builtin_amdgcn_mfma_f32_16x16x8_xf32(same_bits<Factor>(a), same_bits<Factor>(b), sums, 0, 0, 0);
  } else if constexpr (std::is_same_v<T, Half>) {
    using Factor = Vector<_Float16, 4>;
    return __builtin_amdgcn_mfma_f32_16x16x16f16(same_bits<Factor>(a), same_bits<Factor>(b), sums, 0, 0, 0);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    using Factor = Vector<short, 4>;
    return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(same_bits<Factor>(a), same_bits<Factor>(b), sums, 0, 0,
                                                     0);
  } else {
    return __builtin_amdgcn_mfma_f32_16x16x4f32(same_bits<float>(a), same_bits<float>(b), sums, 0, 0, 0);
  }
}

// Some compilers offer gfx125x the instructions of gfx120x, and those the instructions of gfx11, in vain.
#elif FLOPWATCH_HAS(wmma_f32_16x16x16_f16_w32_gfx12) && !FLOPWATCH_HAS(wmma_f32_16x16x32_f16)

template <class T>
using BestUnit = std::conditional_t<sizeof(T) == 2, gpu::Rdna4Unit<T>, VectorUnit<T>>;

template <class T, class Sums, class Words>
FLOPWATCH_DEVICE Sums matrix_product(const Words& a, const Words& b, Sums sums) {
  using gpu::same_bits;
  using Factor = Vector<std::conditional_t<std::is_same_v<T, Half>, _Float16, short>, 8>;
  if constexpr (std::is_same_v<T, Half>) {
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(same_bits<Factor>(a), same_bits<Factor>(b), sums);
  } else {
    return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(same_bits<Factor>(a), same_bits<Factor>(b),
                                                             sums);
  }
}

#elif FLOPWATCH_HAS(wmma_f32_16x16x16_f16_w32) && defined(__GFX11__)

template <class T>
using BestUnit = std::conditional_t<sizeof(T) == 2, gpu::Rdna3Unit<T>, VectorUnit<T>>;

template <class T, class Sums, class Words>
FLOPWATCH_DEVICE Sums matrix_product(const Words& a, const Words& b, Sums sums) {
  using gpu::same_bits;
  using Factor = Vector<std::conditional_t<std::is_same_v<T, Half>, _Float16, short>, 16>;
  if constexpr (std::is_same_v<T, Half>) {
    return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(same_bits<Factor>(a), same_bits<Factor>(b), sums);
  } else {
    return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(same_bits<Factor>(a), same_bits<Factor>(b), sums);
  }
}

#else

template <class T>
using BestUnit = VectorUnit<T>;

template <class T, class Sums, class Words>
FLOPWATCH_DEVICE Sums matrix_product(const Words& a, const Words& b, Sums sums) = delete;

#endif

// The compiler has this builtin for gfx950 and gfx9-4-generic too, which lack the instruction.
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
using Tf32Unit = gpu::WideCdnaUnit<gpu::Tf32>;
#else
using Tf32Unit = gpu::NoUnit<gpu::Tf32>;
#endif

/// A struct, not an alias, so that a kernel has the same name on the host and on each target.
template <class T>
struct Unit : std::conditional_t<std::is_same_v<T, gpu::Tf32>, Tf32Unit, BestUnit<T>> {};

struct Isa {
  static constexpr bool has_f16_dot = FLOPWATCH_F16_DOT != 0;

#if FLOPWATCH_F16_DOT
  FLOPWATCH_DEVICE static float dot_f16(std::uint32_t a, std::uint32_t b, float sum) {
    return __builtin_amdgcn_fdot2(gpu::same_bits<Vector<_Float16, 2>>(a),
                                  gpu::same_bits<Vector<_Float16, 2>>(b), sum, false);
  }
#endif

  FLOPWATCH_DEVICE static int thread() { return static_cast<int>(__builtin_amdgcn_workitem_id_x()); }
  FLOPWATCH_DEVICE static int block() {
    return static_cast<int>((__builtin_amdgcn_workgroup_id_y() * gpu::AmdGrid::row_blocks) +
                            __builtin_amdgcn_workgroup_id_x());
  }
  FLOPWATCH_DEVICE static int warp_width() { return warpSize; }
  FLOPWATCH_DEVICE static float shuffle_xor(float value, int mask) { return __shfl_xor(value, mask); }

  /// What __syncthreads does. That of HIP 5 calls a function which newer device libraries lack.
  FLOPWATCH_DEVICE static void sync() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  }

  FLOPWATCH_DEVICE static bool is_last_to_arrive(unsigned* tickets, unsigned count) {
    return __builtin_amdgcn_atomic_inc32(tickets, count - 1, __ATOMIC_ACQ_REL, "agent") == count - 1;
  }

  /// An L1 of 16 or 32 KB holds one or two blocks' pieces, so a plain load does as well.
  FLOPWATCH_DEVICE static gpu::Chunk load_past_l1(const gpu::Chunk* chunk) { return *chunk; }

  /// There is no instruction for it.
  FLOPWATCH_DEVICE static void prefetch(const void* /*address*/) {}

  FLOPWATCH_DEVICE static std::uint32_t and_or(std::uint32_t word, std::uint32_t mask, std::uint32_t bits) {
    return (word & mask) | bits;
  }
  FLOPWATCH_DEVICE static gpu::Words<2> zip_halves(std::uint32_t first, std::uint32_t second) {
    return {{{(first & 0xffffU) | (second << 16U), (first >> 16U) | (second & 0xffff0000U)}}};
  }

  FLOPWATCH_DEVICE static gpu::Floats<2> from_f16(std::uint32_t word) {
    const auto pair = gpu::same_bits<Vector<_Float16, 2>>(word);
    return {{static_cast<float>(pair[0]), static_cast<float>(pair[1])}};
  }
  FLOPWATCH_DEVICE static std::uint32_t to_f16(float low, float high) {
    return gpu::same_bits<std::uint32_t>(
        Vector<_Float16, 2>{static_cast<_Float16>(low), static_cast<_Float16>(high)});
  }
  FLOPWATCH_DEVICE static std::uint32_t to_bf16(float low, float high) {
    return gpu::rounded_to_bf16(low) | (gpu::rounded_to_bf16(high) << 16U);
  }

  /// Rounds to nearest, since the matrix units would cut the bits off.
  FLOPWATCH_DEVICE static std::uint32_t to_tf32(std::uint32_t word) { return gpu::rounded_to_tf32(word); }

  /// a - b in each half. The differences must be exact, since bf16 has no instruction and is cut off.
  template <class T>
  FLOPWATCH_DEVICE static std::uint32_t subtract_pairs(std::uint32_t a, std::uint32_t b) {
    using gpu::same_bits;
    if constexpr (std::is_same_v<T, Half>) {
      return same_bits<std::uint32_t>(same_bits<Vector<_Float16, 2>>(a) - same_bits<Vector<_Float16, 2>>(b));
    } else {
      const gpu::Floats<2> left = gpu::widen_word<Isa, T>(a);
      const gpu::Floats<2> right = gpu::widen_word<Isa, T>(b);
      return (same_bits<std::uint32_t>(left[0] - right[0]) >> 16U) |
             same_bits<std::uint32_t>(left[1] - right[1]);
    }
  }

  template <class T, int N, int Step>
  FLOPWATCH_DEVICE static void multiply_16x16(gpu::Floats<N>& sums, const gpu::Words<Step>& a,
                                              const gpu::Words<Step>& b) {
    sums = gpu::same_bits<gpu::Floats<N>>(matrix_product<T>(a, b, gpu::same_bits<Vector<float, N>>(sums)));
  }
};

#undef FLOPWATCH_F16_DOT
#undef FLOPWATCH_HAS

/// The second bound counts waves on each SIMD, of which a block has one on 64 lanes.
template <class K>
__global__ void __launch_bounds__(gpu::block_threads,
                                  gpu::resident_blocks<K> > 0 ? gpu::resident_blocks<K> : 1)
    entry(const K kernel, const int blocks) {
  __shared__ typename K::Shared shared;
  if (Isa::block() >= blocks) return;
  if constexpr (gpu::Prefetches<K, Isa>) kernel.template prefetch<Isa>();
  kernel.template run<Isa>(shared);
}

struct Target {
  using Runtime = hip::Runtime;

  template <class T, class Visitor>
  static void with_unit(const Visitor& visitor) {
    visitor(Unit<T>{});
  }

  template <class K>
  static void launch(hipStream_t stream, int blocks, K kernel) {
    const gpu::AmdGrid grid(blocks, gpu::block_threads);
    std::array<void*, 2> parameters{&kernel, &blocks};
    require(hipLaunchKernel(reinterpret_cast<const void*>(entry<K>), dim3(grid.columns, grid.rows),
                            dim3(gpu::block_threads), parameters.data(), 0, stream),
            "hipLaunchKernel");
  }
};

}  // namespace flopwatch::detail::hip
