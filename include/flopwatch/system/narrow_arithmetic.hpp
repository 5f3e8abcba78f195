#pragma once

// The x86 instructions that multiply 16-bit and 8-bit elements. Compilers differ in which of them
// __builtin_cpu_supports knows, so these read the processor's own bits.

#include <cstdint>

#include "flopwatch/system/instruction_sets.hpp"

#if defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace flopwatch::detail {

struct NarrowArithmetic {
  bool avx_vnni = false;
  bool avx512_bf16 = false;
  bool avx512_fp16 = false;
  bool amx_int8 = false;
  bool amx_bf16 = false;
  bool amx_fp16 = false;
};

#if FLOPWATCH_ASKS_X86 && defined(__x86_64__)

inline NarrowArithmetic read_narrow_arithmetic() {
  if (!has_avx2_fma()) return {};  // A processor that has them also has CPUID's leaf 7.
  const std::uint32_t edx = cpuid(7, 0)[3];
  const std::uint32_t more = cpuid(7, 0)[0] >= 1 ? cpuid(7, 1)[0] : 0;
  const auto has = [](std::uint32_t word, unsigned bit) { return ((word >> bit) & 1U) != 0; };
  return {.avx_vnni = has(more, 4),
          .avx512_bf16 = has_avx512() && has(more, 5),
          .avx512_fp16 = has_avx512() && has(edx, 23),
          .amx_int8 = has(edx, 24) && has(edx, 25),
          .amx_bf16 = has(edx, 24) && has(edx, 22),
          .amx_fp16 = has(edx, 24) && has(more, 21)};
}

/// A hypervisor takes microseconds to answer CPUID, so it is asked once.
inline const NarrowArithmetic& narrow_arithmetic() {
  static const NarrowArithmetic known = read_narrow_arithmetic();
  return known;
}

/// Asks Linux to let this process use AMX's tiles, as every library that uses them does.
inline bool may_use_tiles() {
#if defined(__linux__)
  constexpr long request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr long tile_data = 18;               // XFEATURE_XTILEDATA
  return ::syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

#endif

}  // namespace flopwatch::detail
