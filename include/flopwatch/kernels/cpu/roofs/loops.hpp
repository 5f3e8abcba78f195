#pragma once

// The innermost loops that measure a CPU's roofs. They are assembly, so that the program's own flags, -O0
// included, do not change what they read.

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "flopwatch/core/dtype.hpp"
#include "flopwatch/core/shape.hpp"
#include "flopwatch/kernels/cpu/roofs/tiles.hpp"
#include "flopwatch/system/cpu.hpp"
#include "flopwatch/system/narrow_arithmetic.hpp"

namespace flopwatch::detail {

struct PeakLoop {
  std::string_view name;
  Index flops_per_turn;
  void (*run)(Index turns);
};

/// Each turn moves `stream_turn_bytes` at each of the four places, and then goes `step` bytes on.
using StreamPlaces = std::array<std::byte*, 4>;
using StreamLoop = void (*)(const StreamPlaces& places, Index step, Index end);
inline constexpr Index stream_turn_bytes = 128;

struct StreamLoops {
  StreamLoop read = nullptr;
  StreamLoop update = nullptr;
};

// clang-format off
#if defined(__x86_64__) && FLOPWATCH_ASKS_X86

// Fourteen independent chains hide the latency of two pipes, which for bf16 is six cycles. An instruction that names
// one register throughout reads the same in AT&T's and in Intel's syntax.
inline constexpr Index peak_chains = 14;
#define FLOPWATCH_TWO(op, n) op " %" #n ", %" #n "\n\t"
#define FLOPWATCH_THREE(op, n) op " %" #n ", %" #n ", %" #n "\n\t"
#define FLOPWATCH_PEAK_LOOP(name, isa, bytes, form, even, odd)                                            \
  [[gnu::target(isa), gnu::noinline]] inline void name(Index turns) {                                     \
    using Vector [[gnu::vector_size(bytes)]] = float;                                                     \
    Vector a{}, b{}, c{}, d{}, e{}, f{}, g{}, h{}, i{}, j{}, k{}, l{}, m{}, n{};                          \
    asm volatile(".p2align 6\n.Lflopwatch_peak%=:\n\t"                                                    \
                 form(even, 0) form(odd, 1) form(even, 2) form(odd, 3) form(even, 4) form(odd, 5)         \
                 form(even, 6) form(odd, 7) form(even, 8) form(odd, 9) form(even, 10) form(odd, 11)       \
                 form(even, 12) form(odd, 13)                                                             \
                 "dec %14\n\tjg .Lflopwatch_peak%="                                                       \
                 : "+x"(a), "+x"(b), "+x"(c), "+x"(d), "+x"(e), "+x"(f), "+x"(g), "+x"(h), "+x"(i),       \
                   "+x"(j), "+x"(k), "+x"(l), "+x"(m), "+x"(n), "+r"(turns) : : "cc");                    \
  }

#define FLOPWATCH_LOAD(op, p, at) op " {" #at "(%" #p ",%1), %0|%0, [%" #p "+%1+" #at "]}\n\t"
#define FLOPWATCH_UPDATE(op, p, at) FLOPWATCH_LOAD(op, p, at) op " {%0, " #at "(%" #p ",%1)|[%" #p "+%1+" #at "], %0}\n\t"
#define FLOPWATCH_BY_64(move, op, p) move(op, p, 0) move(op, p, 64)
#define FLOPWATCH_BY_32(move, op, p) move(op, p, 0) move(op, p, 32) move(op, p, 64) move(op, p, 96)
#define FLOPWATCH_BY_16(move, op, p) move(op, p, 0) move(op, p, 16) move(op, p, 32) move(op, p, 48) \
                                     move(op, p, 64) move(op, p, 80) move(op, p, 96) move(op, p, 112)
#define FLOPWATCH_STREAM_LOOP(name, isa, bytes, move, op)                                                     \
  [[gnu::target(isa), gnu::noinline]] inline void name(const StreamPlaces& places, Index step, Index end) {   \
    using Vector [[gnu::vector_size(bytes)]] = float;                                                         \
    Vector value{};                                                                                           \
    Index at = 0;                                                                                             \
    asm volatile(".p2align 6\n.Lflopwatch_stream%=:\n\t"                                                      \
                 FLOPWATCH_BY_##bytes(move, op, 2) FLOPWATCH_BY_##bytes(move, op, 3)                          \
                 FLOPWATCH_BY_##bytes(move, op, 4) FLOPWATCH_BY_##bytes(move, op, 5)                          \
                 "add {%6, %1|%1, %6}\n\tcmp {%7, %1|%1, %7}\n\tjl .Lflopwatch_stream%="                      \
                 : "+x"(value), "+&r"(at)                                                                     \
                 : "r"(places[0]), "r"(places[1]), "r"(places[2]), "r"(places[3]), "r"(step), "r"(end)        \
                 : "cc", "memory");                                                                           \
  }

// NOLINTBEGIN(readability-isolate-declaration, misc-const-correctness)
FLOPWATCH_PEAK_LOOP(peak_avx512_f32, "avx512f", 64, FLOPWATCH_THREE, "vfmadd231ps", "vfmadd231ps")
FLOPWATCH_PEAK_LOOP(peak_avx512_f64, "avx512f", 64, FLOPWATCH_THREE, "vfmadd231pd", "vfmadd231pd")
FLOPWATCH_PEAK_LOOP(peak_fma_f32, "avx2,fma", 32, FLOPWATCH_THREE, "vfmadd231ps", "vfmadd231ps")
FLOPWATCH_PEAK_LOOP(peak_fma_f64, "avx2,fma", 32, FLOPWATCH_THREE, "vfmadd231pd", "vfmadd231pd")
FLOPWATCH_PEAK_LOOP(peak_avx_f32, "avx", 32, FLOPWATCH_THREE, "vmulps", "vaddps")
FLOPWATCH_PEAK_LOOP(peak_avx_f64, "avx", 32, FLOPWATCH_THREE, "vmulpd", "vaddpd")
FLOPWATCH_PEAK_LOOP(peak_sse2_f32, "sse2", 16, FLOPWATCH_TWO, "mulps", "addps")
FLOPWATCH_PEAK_LOOP(peak_sse2_f64, "sse2", 16, FLOPWATCH_TWO, "mulpd", "addpd")
FLOPWATCH_PEAK_LOOP(peak_vnni, "avx512f,avx512vnni", 64, FLOPWATCH_THREE, "vpdpbusd", "vpdpbusd")
FLOPWATCH_PEAK_LOOP(peak_avx_vnni, "avx2", 32, FLOPWATCH_THREE, "%{vex%} vpdpbusd", "%{vex%} vpdpbusd")
FLOPWATCH_PEAK_LOOP(peak_avx512_bf16, "avx512f", 64, FLOPWATCH_THREE, "vdpbf16ps", "vdpbf16ps")
FLOPWATCH_PEAK_LOOP(peak_avx512_f16, "avx512f", 64, FLOPWATCH_THREE, "vfmadd231ph", "vfmadd231ph")
FLOPWATCH_PEAK_LOOP(peak_avx2_bytes, "avx2", 32, FLOPWATCH_THREE, "vpmaddubsw", "vpaddw")
FLOPWATCH_STREAM_LOOP(read_avx512, "avx512f", 64, FLOPWATCH_LOAD, "vmovups")
FLOPWATCH_STREAM_LOOP(update_avx512, "avx512f", 64, FLOPWATCH_UPDATE, "vmovups")
FLOPWATCH_STREAM_LOOP(read_avx, "avx", 32, FLOPWATCH_LOAD, "vmovups")
FLOPWATCH_STREAM_LOOP(update_avx, "avx", 32, FLOPWATCH_UPDATE, "vmovups")
FLOPWATCH_STREAM_LOOP(read_sse2, "sse2", 16, FLOPWATCH_LOAD, "movups")
FLOPWATCH_STREAM_LOOP(update_sse2, "sse2", 16, FLOPWATCH_UPDATE, "movups")
// NOLINTEND(readability-isolate-declaration, misc-const-correctness)

#undef FLOPWATCH_TWO
#undef FLOPWATCH_THREE
#undef FLOPWATCH_PEAK_LOOP
#undef FLOPWATCH_LOAD
#undef FLOPWATCH_UPDATE
#undef FLOPWATCH_BY_64
#undef FLOPWATCH_BY_32
#undef FLOPWATCH_BY_16
#undef FLOPWATCH_STREAM_LOOP
// clang-format on

/// For f32 or f64. Wide vectors can lower the clock, so the next narrower ones are tried too.
inline std::vector<PeakLoop> peak_loops(DType dtype) {
  const bool wide = dtype == DType::f64;
  const auto lanes_in_a_turn = [&](Index vector_bytes) {
    return peak_chains * vector_bytes / size_of(dtype);
  };
  std::vector<PeakLoop> loops;
  if (has_avx512())
    loops.push_back({"avx512 fma", 2 * lanes_in_a_turn(64), wide ? peak_avx512_f64 : peak_avx512_f32});
  if (has_avx2_fma()) {
    loops.push_back({"avx2 fma", 2 * lanes_in_a_turn(32), wide ? peak_fma_f64 : peak_fma_f32});
  } else if (has_avx()) {
    loops.push_back({"avx", lanes_in_a_turn(32), wide ? peak_avx_f64 : peak_avx_f32});
  } else {
    loops.push_back({"sse2", lanes_in_a_turn(16), wide ? peak_sse2_f64 : peak_sse2_f32});
  }
  return loops;
}

/// Products of 8-bit integers. With AVX2, every other instruction only adds.
inline std::vector<PeakLoop> int8_peak_loops() {
  std::vector<PeakLoop> loops;
  const NarrowArithmetic& has = narrow_arithmetic();
  if (has.amx_int8 && may_use_tiles()) loops.push_back({"amx int8", tile_flops_per_turn(1), peak_amx_int8});
  if (has_avx512_vnni()) loops.push_back({"avx512 vnni", peak_chains * 2 * 64, peak_vnni});
  if (has.avx_vnni) {
    loops.push_back({"avx vnni", peak_chains * 2 * 32, peak_avx_vnni});
  } else if (has_avx2_fma()) {
    loops.push_back({"avx2", peak_chains * 32, peak_avx2_bytes});
  }
  return loops;
}

/// For f16 or bf16. None unless the processor multiplies in that type.
inline std::vector<PeakLoop> half_peak_loops(DType dtype) {
  std::vector<PeakLoop> loops;
  const NarrowArithmetic& has = narrow_arithmetic();
  const bool is_bf16 = dtype == DType::bf16;
  if ((is_bf16 ? has.amx_bf16 : has.amx_fp16) && may_use_tiles())
    loops.push_back({"amx", tile_flops_per_turn(2), is_bf16 ? peak_amx_bf16 : peak_amx_fp16});
  if (is_bf16 ? has.avx512_bf16 : has.avx512_fp16)
    loops.push_back({"avx512", peak_chains * 2 * 32, is_bf16 ? peak_avx512_bf16 : peak_avx512_f16});
  // On some processors a kernel is quicker if it converts to f32.
  if (!loops.empty()) loops.push_back(peak_loops(DType::f32).front());
  return loops;
}

inline StreamLoops stream_loops() {
  if (has_avx512()) return {read_avx512, update_avx512};
  return has_avx() ? StreamLoops{read_avx, update_avx} : StreamLoops{read_sse2, update_sse2};
}

#elif defined(__aarch64__) && defined(__GNUC__)

// Twenty independent chains hide the latency of four pipes. Registers 8 to 15 belong to the caller.
// clang-format off
#define FLOPWATCH_CHAINS ".irp r, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27\n\t"
#define FLOPWATCH_PEAK_LOOP(name, instruction)                                                                 \
  [[gnu::noinline]] inline void name(Index turns) {                                                            \
    asm volatile(FLOPWATCH_CHAINS "movi v\\r\\().16b, #0\n\t.endr\n\tmovi v28.16b, #0\n1:\n\t"                 \
                 FLOPWATCH_CHAINS instruction ".endr\n\t"                                                      \
                 "subs %0, %0, #1\n\tb.gt 1b"                                                                  \
                 : "+r"(turns) : : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18",  \
                   "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28");                      \
  }
#define FLOPWATCH_STREAM_LOOP(name, store)                                                                     \
  [[gnu::noinline]] inline void name(const StreamPlaces& places, Index step, Index end) {                      \
    StreamPlaces at = places;                                                                                  \
    asm volatile("1:\n\t.irp p, %0,%1,%2,%3\n\t.irp o, 0,32,64,96\n\tldp q0, q1, [\\p, #\\o]\n\t" store        \
                 ".endr\n\tadd \\p, \\p, %5\n\t.endr\n\tsubs %4, %4, %5\n\tb.gt 1b"                            \
                 : "+&r"(at[0]), "+&r"(at[1]), "+&r"(at[2]), "+&r"(at[3]), "+&r"(end) : "r"(step)              \
                 : "cc", "memory", "v0", "v1");                                                                \
  }

FLOPWATCH_PEAK_LOOP(peak_neon_f32, "fmla v\\r\\().4s, v28.4s, v28.4s\n\t")
FLOPWATCH_PEAK_LOOP(peak_neon_f64, "fmla v\\r\\().2d, v28.2d, v28.2d\n\t")
FLOPWATCH_PEAK_LOOP(peak_neon_dot, FLOPWATCH_SDOT("\\r", "28", "28"))
FLOPWATCH_STREAM_LOOP(read_neon, "")
FLOPWATCH_STREAM_LOOP(update_neon, "stp q0, q1, [\\p, #\\o]\n\t")

#undef FLOPWATCH_CHAINS
#undef FLOPWATCH_PEAK_LOOP
#undef FLOPWATCH_STREAM_LOOP
// clang-format on

inline std::vector<PeakLoop> peak_loops(DType dtype) {
  return {{"neon fma", 20 * 2 * 16 / size_of(dtype), dtype == DType::f64 ? peak_neon_f64 : peak_neon_f32}};
}

inline std::vector<PeakLoop> int8_peak_loops() {
  if (!has_neon_dot()) return {};
  return {{"neon dot", Index{20} * 2 * 16, peak_neon_dot}};
}

inline std::vector<PeakLoop> half_peak_loops(DType /*dtype*/) { return {}; }

inline StreamLoops stream_loops() { return {read_neon, update_neon}; }

#else

inline std::vector<PeakLoop> peak_loops(DType /*dtype*/) { return {}; }
inline std::vector<PeakLoop> int8_peak_loops() { return {}; }
inline std::vector<PeakLoop> half_peak_loops(DType /*dtype*/) { return {}; }
inline StreamLoops stream_loops() { return {}; }

#endif

/// None for a type that the processor does not multiply in. The fastest comes first, on most processors.
inline std::vector<PeakLoop> peak_loops_for(DType dtype) {
  switch (dtype) {
    case DType::f64:
    case DType::f32: return peak_loops(dtype);
    case DType::f16:
    case DType::bf16: return half_peak_loops(dtype);
    case DType::u8: return int8_peak_loops();
    case DType::i64:
    case DType::i32: break;
  }
  return {};
}

}  // namespace flopwatch::detail
