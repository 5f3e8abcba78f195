#pragma once

// What the shared kernels need of an NVIDIA GPU, and how they are launched. This file needs nvcc.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>
#include <utility>

#include "flopwatch/backends/cuda/runtime.hpp"
#include "flopwatch/kernels/gpu/units.hpp"

namespace flopwatch::detail::cuda {

#ifdef __CUDA_ARCH__
#define FLOPWATCH_CUDA_TARGET __CUDA_ARCH__
#else
#define FLOPWATCH_CUDA_TARGET 0
#endif

/// A struct, not an alias, so that a kernel has the same name on the host and on each target.
template <class T>
struct Unit
    : std::conditional_t<FLOPWATCH_CUDA_TARGET >= (std::is_same_v<T, Half> ? 750 : 800) &&
                             !std::is_same_v<T, float>,
                         gpu::TensorCoreUnit<T>,
                         std::conditional_t<std::is_same_v<T, gpu::Tf32>, gpu::NoUnit<T>, gpu::FmaUnit<T>>> {
  /// A large tile fits in 128 registers only with the deeper matrix instructions.
  static constexpr int resident = FLOPWATCH_CUDA_TARGET >= 800 && !std::is_same_v<T, float> ? 2 : 1;
};

struct Isa {
  static constexpr bool has_f16_dot = false;

  FLOPWATCH_DEVICE static int thread() { return static_cast<int>(threadIdx.x); }
  FLOPWATCH_DEVICE static int block() { return static_cast<int>(blockIdx.x); }
  FLOPWATCH_DEVICE static int warp_width() { return 32; }
  FLOPWATCH_DEVICE static void sync() { __syncthreads(); }
  FLOPWATCH_DEVICE static float shuffle_xor(float value, int mask) {
    return __shfl_xor_sync(~0U, value, mask);
  }

  FLOPWATCH_DEVICE static bool is_last_to_arrive(unsigned* tickets, unsigned count) {
    __threadfence();
    return atomicInc(tickets, count - 1) == count - 1;
  }

  FLOPWATCH_DEVICE static gpu::Chunk load_past_l1(const gpu::Chunk* chunk) {
    gpu::Chunk words{};
    asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(__cvta_generic_to_global(chunk)));
    return words;
  }

  FLOPWATCH_DEVICE static void prefetch(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
  }

  /// (word & mask) | bits. Left to itself, the compiler spends an instruction on each constant.
  FLOPWATCH_DEVICE static std::uint32_t and_or(std::uint32_t word, std::uint32_t mask, std::uint32_t bits) {
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(word) : "r"(mask), "r"(bits));
    return word;
  }

  /// The low halves of two words, and their high halves.
  FLOPWATCH_DEVICE static gpu::Words<2> zip_halves(std::uint32_t first, std::uint32_t second) {
    return {{{__byte_perm(first, second, 0x5410), __byte_perm(first, second, 0x7632)}}};
  }

  FLOPWATCH_DEVICE static gpu::Floats<2> from_f16(std::uint32_t word) {
    const float2 pair = __half22float2(reinterpret_cast<const __half2&>(word));
    return {{pair.x, pair.y}};
  }
  FLOPWATCH_DEVICE static std::uint32_t to_f16(float low, float high) {
    const __half2 pair = __floats2half2_rn(low, high);
    return reinterpret_cast<const std::uint32_t&>(pair);
  }
  FLOPWATCH_DEVICE static std::uint32_t to_bf16(float low, float high) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    return reinterpret_cast<const std::uint32_t&>(pair);
  }

#if FLOPWATCH_CUDA_TARGET >= 750
  /// Lanes 8i to 8i + 7 name the rows of block i in shared memory. Lane 4g + t gets word t of row g of each.
  FLOPWATCH_DEVICE static gpu::Chunk load_blocks(const gpu::Chunk* row) {
    gpu::Chunk words{};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(static_cast<std::uint32_t>(__cvta_generic_to_shared(row)))
                 : "memory");
    return words;
  }

  /// The same, but lane 4g + t gets element g of rows 2t and 2t + 1.
  FLOPWATCH_DEVICE static gpu::Chunk load_blocks_transposed(const gpu::Chunk* row) {
    gpu::Chunk words{};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(static_cast<std::uint32_t>(__cvta_generic_to_shared(row)))
                 : "memory");
    return words;
  }

  /// Starts to copy a chunk to shared memory, or zeros unless it `exists`.
  FLOPWATCH_DEVICE static void start_copy(gpu::Chunk* target, const gpu::Chunk* source, bool exists) {
#if FLOPWATCH_CUDA_TARGET >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(static_cast<std::uint32_t>(__cvta_generic_to_shared(target))),
                   "l"(__cvta_generic_to_global(source)), "r"(exists ? 16 : 0)
                 : "memory");
#else
    *target = exists ? *source : gpu::Chunk{};
#endif
  }

  /// Waits for this thread's copies.
  FLOPWATCH_DEVICE static void wait_for_copies() {
#if FLOPWATCH_CUDA_TARGET >= 800
    asm volatile("cp.async.wait_all;" : : : "memory");
#endif
  }

  /// One instruction, which gives 0 in place of a subnormal.
  FLOPWATCH_DEVICE static float exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }

  /// a - b in each half, for a type that the matrix units take. Before sm_90, bf16 has only a multiply-add.
  template <class T>
  FLOPWATCH_DEVICE static std::uint32_t subtract_pairs(std::uint32_t a, std::uint32_t b) {
    std::uint32_t difference = 0;
    if constexpr (std::is_same_v<T, Half>) {
      asm("sub.f16x2 %0, %1, %2;" : "=r"(difference) : "r"(a), "r"(b));
    } else {
      asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(difference) : "r"(b), "r"(0xbf80bf80U), "r"(a));
    }
    return difference;
  }
#endif

#if FLOPWATCH_CUDA_TARGET >= 800
  FLOPWATCH_DEVICE static std::uint32_t to_tf32(std::uint32_t word) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(__uint_as_float(word)));
    return word;
  }

  // clang-format off
#define FLOPWATCH_MMA(shape, type)                                                                            \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                                         \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                       \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                                            \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  // clang-format on

  template <class T>
  FLOPWATCH_DEVICE static void multiply_16x8(gpu::Floats<4>& sums, const gpu::Chunk& a,
                                             const gpu::Words<2>& b) {
    if constexpr (std::is_same_v<T, Half>) {
      FLOPWATCH_MMA("m16n8k16", "f16");
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      FLOPWATCH_MMA("m16n8k16", "bf16");
    } else {
      FLOPWATCH_MMA("m16n8k8", "tf32");
    }
  }
#undef FLOPWATCH_MMA
#elif FLOPWATCH_CUDA_TARGET >= 750
  /// Turing's instruction is half as deep.
  template <std::same_as<Half> T>
  FLOPWATCH_DEVICE static void multiply_16x8(gpu::Floats<4>& sums, const gpu::Chunk& a,
                                             const gpu::Words<2>& b) {
    FLOPWATCH_UNROLL
    for (int i = 0; i < 2; ++i) {
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
          "%3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(a[2 * i]), "r"(a[(2 * i) + 1]), "r"(b[i]));
    }
  }
#endif
};

/// From this architecture on, a kernel's blocks may start while the kernel before it is still running.
inline constexpr int overlapping_architecture = 90;

/// A block that starts early may only prefetch, until the kernel before it is done.
template <class K>
__global__ void __launch_bounds__(gpu::block_threads, gpu::resident_blocks<K>) entry(const K kernel) {
  __shared__ typename K::Shared shared;
#if FLOPWATCH_CUDA_TARGET >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  if constexpr (gpu::Prefetches<K, Isa>) kernel.template prefetch<Isa>();
#if FLOPWATCH_CUDA_TARGET >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
  kernel.template run<Isa>(shared);
}

#undef FLOPWATCH_CUDA_TARGET

/// Whether the code that the current device has for K waits for the kernel before it. Code for an older
/// architecture runs on a newer one too, and does not.
template <class K>
bool may_overlap() {
  thread_local std::pair<int, bool> known{-1, false};
  if (const int device = Runtime::current_device(); device != known.first) {
    cudaFuncAttributes attributes{};
    require(cudaFuncGetAttributes(&attributes, entry<K>), "cudaFuncGetAttributes");
    known = {device, attributes.ptxVersion >= overlapping_architecture};
  }
  return known.second;
}

struct Target {
  using Runtime = cuda::Runtime;

  template <class T, class Visitor>
  static void with_unit(const Visitor& visitor) {
    visitor(Unit<T>{});
  }

  template <class K>
  static void launch(cudaStream_t stream, int blocks, K kernel) {
    cudaLaunchAttribute overlap{};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{.gridDim = dim3(static_cast<unsigned>(blocks)),
                                    .blockDim = dim3(gpu::block_threads),
                                    .dynamicSmemBytes = 0,
                                    .stream = stream,
                                    .attrs = &overlap,
                                    .numAttrs = may_overlap<K>() ? 1U : 0U};
    void* parameter = &kernel;
    require(cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(entry<K>), &parameter),
            "cudaLaunchKernelExC");
  }
};

}  // namespace flopwatch::detail::cuda
