#pragma once

// The 4-bit tile for Arm's dot products. A vector holds four terms of each of four columns. On any other
// processor this file is empty.

#include "flopwatch/kernels/cpu/int4/tile.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

#if FLOPWATCH_ASKS_ARM

#include <arm_neon.h>

#include <array>
#include <cstdint>
#include <cstring>

// These loops are unrolled in full, which is what keeps the sums in registers.
#define FLOPWATCH_EACH(index, count) \
  FLOPWATCH_UNROLL_BY(4) for (Index index = 0; (index) < (count); ++(index))

namespace flopwatch::detail::cpu::neon {

/// It is assembly, so that the program needs no flag and no function needs a target of its own. The compiler
/// prints a register's name, which the symbols turn into its number.
[[gnu::always_inline]] inline void add_dots(int32x4_t& dots, uint8x16_t weights, int32x4_t values) {
  asm(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t"
      ".set .Lflopwatch_v\\n, \\n\n\t.endr\n\t"  //
      FLOPWATCH_SDOT(".Lflopwatch_%0", ".Lflopwatch_%1", ".Lflopwatch_%2")
      : "+w"(dots)
      : "w"(weights), "w"(values));
}

template <Index Rows>
struct Int4Dots {
  std::array<std::array<int32x4_t, 4>, to_size(Rows)> dots;

  [[gnu::always_inline]] void start(const std::uint8_t* both, const Int8Group* own) {
    const uint16x8_t wide = vmovl_u8(vld1_u8(both));
    FLOPWATCH_EACH(half, 2) {
      const int16x8_t zeros =
          vreinterpretq_s16_u16(half == 0 ? vandq_u16(wide, vdupq_n_u16(15)) : vshrq_n_u16(wide, 4));
      FLOPWATCH_EACH(r, Rows) {
        const auto minus_sum = static_cast<std::int16_t>(own[r].minus_sum);
        dots[to_size(r)][to_size(2 * half)] = vmull_n_s16(vget_low_s16(zeros), minus_sum);
        dots[to_size(r)][to_size((2 * half) + 1)] = vmull_n_s16(vget_high_s16(zeros), minus_sum);
      }
    }
  }

  [[gnu::always_inline]] void add_8_terms(const std::uint8_t* codes, const std::int8_t* a) {
    prefetch_ahead(codes, stream_ahead_bytes);
    std::array<std::array<int32x4_t, 2>, to_size(Rows)> values{};
    FLOPWATCH_EACH(r, Rows) FLOPWATCH_EACH(high, 2) {
      std::int32_t word = 0;
      std::memcpy(&word, a + (((high * Rows) + r) * 4), sizeof word);
      values[to_size(r)][to_size(high)] = vdupq_n_s32(word);
    }
    FLOPWATCH_EACH(v, 4) {
      const uint8x16_t both = vld1q_u8(codes + (16 * v));
      const uint8x16_t low = vandq_u8(both, vdupq_n_u8(15));
      const uint8x16_t high = vshrq_n_u8(both, 4);
      FLOPWATCH_EACH(r, Rows) add_dots(dots[to_size(r)][to_size(v)], low, values[to_size(r)][0]);
      FLOPWATCH_EACH(r, Rows) add_dots(dots[to_size(r)][to_size(v)], high, values[to_size(r)][1]);
    }
  }

  [[gnu::always_inline]] void finish(const Half* halves, const Int8Group* own, float* sums) const {
    FLOPWATCH_EACH(v, 4) {
      const float32x4_t scales =
          vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(reinterpret_cast<const std::uint8_t*>(halves + (4 * v)))));
      FLOPWATCH_EACH(r, Rows) {
        float* const sum = sums + (r * int4_panels * 16) + (4 * v);
        const float32x4_t scaled = vmulq_f32(vcvtq_f32_s32(dots[to_size(r)][to_size(v)]), scales);
        vst1q_f32(sum, vfmaq_n_f32(vld1q_f32(sum), scaled, own[r].scale));
      }
    }
  }
};

template <Index Rows>
[[gnu::noinline]] void multiply_int4_rows(const Int4Tile& given) {
  const Int4Tile tile = given;  // The stores to the sums cannot change a copy.
  for (Index group = 0; group < tile.groups; ++group) {
    const Int8Group* const own = tile.a_groups + (group * Rows);
    for (Index panel = 0; panel < int4_panels; ++panel) {
      const Int4Panel& weights = tile.panels[to_size(panel)];
      Int4Dots<Rows> dots{};
      dots.start(weights.zeros + (8 * group), own);
      for (Index k = group * tile.group; k < (group + 1) * tile.group; k += 8)
        dots.add_8_terms(weights.codes + (8 * k), tile.a + (k * Rows));
      dots.finish(weights.scales + (16 * group), own, tile.sums + (16 * panel));
    }
  }
}

inline void multiply_int4(const Int4Tile& tile) {
  constexpr std::array by_rows{&multiply_int4_rows<1>, &multiply_int4_rows<2>, &multiply_int4_rows<3>,
                               &multiply_int4_rows<4>};
  by_rows[to_size(tile.rows - 1)](tile);
}

inline constexpr Int4Tiler int4_tiler{"neon-dot", 4, multiply_int4};

}  // namespace flopwatch::detail::cpu::neon

#undef FLOPWATCH_EACH

#endif
