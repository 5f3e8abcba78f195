#pragma once

// The instruction sets that this processor runs, and how to compile a loop for one of them.

#include <array>
#include <cstdint>

// HIP's pass for the device sees the host's macros, but not its builtins.
#if defined(__GNUC__) && (defined(__x86_64__) || defined(__i386__)) && !defined(__HIP_DEVICE_COMPILE__)
#define FLOPWATCH_ASKS_X86 1
#else
#define FLOPWATCH_ASKS_X86 0
#endif

#if defined(__GNUC__) && defined(__aarch64__) && !defined(__HIP_DEVICE_COMPILE__) && !defined(__CUDA_ARCH__)
#define FLOPWATCH_ASKS_ARM 1
#else
#define FLOPWATCH_ASKS_ARM 0
#endif

// Arm's `sdot` on the vector registers of these numbers. It is encoded here, since GNU's assembler refuses
// the name unless the whole program is compiled for Armv8.2.
#define FLOPWATCH_SDOT(sums, left, right) \
  ".inst 0x4e809400 + " sums " + 32 * " left " + 65536 * " right "\n\t"

#if FLOPWATCH_ASKS_ARM && defined(__linux__)
#include <sys/auxv.h>
#endif

// On Windows, g++ aligns the stack to 16 bytes and may still spill AVX registers with aligned moves (its bug
// 54412). So it gets only the loops for the program's own target.
#if defined(__x86_64__) && defined(__GNUC__) && (defined(__clang__) || !defined(_WIN32))
#include <xmmintrin.h>
#define FLOPWATCH_X86 1
#else
#define FLOPWATCH_X86 0
#endif

// Clang cannot vectorize a loop that a sanitizer has instrumented, and would warn of each.
#if defined(__clang__)
#if __has_feature(address_sanitizer) || __has_feature(undefined_behavior_sanitizer)
#define FLOPWATCH_INSTRUMENTED
#endif
#endif

// Promises that the next loop's iterations are independent. An output may still be the very array of an
// input.
#if defined(_OPENMP) && !defined(FLOPWATCH_INSTRUMENTED)
#define FLOPWATCH_SIMD _Pragma("omp simd")
#else
#define FLOPWATCH_SIMD
#endif

namespace flopwatch::detail {

#if FLOPWATCH_ASKS_X86 && defined(__x86_64__)
/// Returns EAX, EBX, ECX and EDX.
inline std::array<std::uint32_t, 4> cpuid(std::uint32_t leaf, std::uint32_t subleaf) {
  std::array<std::uint32_t, 4> words{leaf, 0, subleaf, 0};
  asm("cpuid" : "+a"(words[0]), "=b"(words[1]), "+c"(words[2]), "=d"(words[3]));
  return words;
}
#endif

/// Whether this processor runs AVX2 and FMA code, whatever flags the program was compiled with.
inline bool has_avx2_fma() {
#if FLOPWATCH_ASKS_X86
  static const bool supported = [] {
    __builtin_cpu_init();  // The caller may be a static initialiser that runs before the compiler's own.
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  }();
  return supported;
#else
  return false;
#endif
}

inline bool has_avx() {
#if FLOPWATCH_ASKS_X86
  return has_avx2_fma() || __builtin_cpu_supports("avx");
#else
  return false;
#endif
}

/// As has_avx2_fma, for the foundation of AVX-512.
inline bool has_avx512() {
#if FLOPWATCH_ASKS_X86
  return has_avx2_fma() && __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

/// With the extensions for bytes, words and narrower vectors, which only the Xeon Phi lacks.
inline bool has_avx512_core() {
#if FLOPWATCH_ASKS_X86
  return has_avx512() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
#else
  return false;
#endif
}

inline bool has_avx512_vnni() {
#if FLOPWATCH_ASKS_X86
  return has_avx512() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

inline bool has_neon_dot() {
#if FLOPWATCH_ASKS_ARM && defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif FLOPWATCH_ASKS_ARM && defined(__linux__)
  return (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

#if FLOPWATCH_X86
template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void run_with_avx2(const Body& body) {
  body();
}

template <class Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma"), gnu::flatten]] void run_with_avx512(
    const Body& body) {
  body();
}
#endif

/// Calls `body`, which is compiled with all that it calls for AVX-512, for AVX2, and for the program's own
/// target.
template <class Body>
void vectorized(const Body& body) {
#if FLOPWATCH_X86
  if (has_avx512_core()) {
    run_with_avx512(body);
    return;
  }
  if (has_avx2_fma()) {
    run_with_avx2(body);
    return;
  }
#endif
  body();
}

}  // namespace flopwatch::detail
