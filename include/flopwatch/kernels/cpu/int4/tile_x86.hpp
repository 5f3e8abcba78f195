#pragma once

// The 4-bit tile for AVX2, and for AVX-512 with VNNI. A vector holds four terms of each of its columns, and
// meets four activations that are broadcast, so no sum crosses lanes.

#include <immintrin.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "flopwatch/kernels/cpu/int4/tile.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

// These loops are unrolled in full, which is what keeps the sums in registers.
#define FLOPWATCH_EACH(index, count) \
  FLOPWATCH_UNROLL_BY(8) for (Index index = 0; (index) < (count); ++(index))

// NOLINTBEGIN(*-avoid-c-arrays, *-macro-parentheses): std::array would drop the vector type's attributes
namespace flopwatch::detail::cpu {

inline std::int32_t four_bytes(const std::int8_t* bytes) {
  std::int32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

namespace avx2 {

#define FLOPWATCH_INT4_AVX2 gnu::target("avx2,fma,f16c")

/// Adds 32 terms: as many as 16-bit sums can hold.
template <Index Rows>
[[FLOPWATCH_INT4_AVX2, gnu::always_inline]] inline void add_32_terms(const std::uint8_t* codes,
                                                                     const std::int8_t* a,
                                                                     __m256i (&dots)[to_size(Rows)][2]) {
  const __m256i nibble = _mm256_set1_epi8(15);
  __m256i shorts[to_size(Rows)][2] = {};
  FLOPWATCH_EACH(step, 4) {
    prefetch_ahead(codes + (64 * step), stream_ahead_bytes);
    FLOPWATCH_EACH(high, 2) {
      __m256i weights[2];
      FLOPWATCH_EACH(half, 2) {
        const __m256i both =
            _mm256_loadu_si256(reinterpret_cast<const __m256i*>(codes + (64 * step) + (32 * half)));
        weights[half] = _mm256_and_si256(high == 0 ? both : _mm256_srli_epi16(both, 4), nibble);
      }
      FLOPWATCH_EACH(r, Rows) {
        const __m256i values = _mm256_set1_epi32(four_bytes(a + (((((2 * step) + high) * Rows) + r) * 4)));
        FLOPWATCH_EACH(half, 2) {
          shorts[r][half] = _mm256_add_epi16(shorts[r][half], _mm256_maddubs_epi16(weights[half], values));
          asm volatile("" : "+x"(shorts[r][half]));  // Or the sums are reordered into a tree, which spills.
        }
      }
    }
  }
  FLOPWATCH_EACH(r, Rows) FLOPWATCH_EACH(half, 2) {
    dots[r][half] = _mm256_add_epi32(dots[r][half], _mm256_madd_epi16(shorts[r][half], _mm256_set1_epi16(1)));
  }
}

template <Index Rows>
[[FLOPWATCH_INT4_AVX2, gnu::always_inline]] inline void add_int4_group(const Int4Tile& tile, Index panel,
                                                                       Index group) {
  const Int4Panel& weights = tile.panels[to_size(panel)];
  const Int8Group* const own = tile.a_groups + (group * Rows);
  prefetch_ahead(weights.scales + (16 * group), 256);
  prefetch_ahead(weights.zeros + (8 * group), 128);
  const __m256i zeros = _mm256_cvtepu8_epi32(_mm_loadu_si64(weights.zeros + (8 * group)));
  __m256i dots[to_size(Rows)][2];
  FLOPWATCH_EACH(r, Rows) {
    const __m256i minus_sum = _mm256_set1_epi32(own[r].minus_sum);
    dots[r][0] = _mm256_madd_epi16(_mm256_and_si256(zeros, _mm256_set1_epi32(15)), minus_sum);
    dots[r][1] = _mm256_madd_epi16(_mm256_srli_epi32(zeros, 4), minus_sum);
  }
  for (Index k = group * tile.group; k < (group + 1) * tile.group; k += 32)
    add_32_terms<Rows>(weights.codes + (8 * k), tile.a + (k * Rows), dots);
  FLOPWATCH_EACH(half, 2) {
    const __m256 scales = _mm256_cvtph_ps(
        _mm_loadu_si128(reinterpret_cast<const __m128i*>(weights.scales + (16 * group) + (8 * half))));
    FLOPWATCH_EACH(r, Rows) {
      float* const sums = tile.sums + (((r * int4_panels) + panel) * 16) + (8 * half);
      _mm256_store_ps(sums, _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots[r][half]) * scales,
                                            _mm256_set1_ps(own[r].scale), _mm256_load_ps(sums)));
    }
  }
}

template <Index Rows>
[[FLOPWATCH_INT4_AVX2, gnu::noinline]] void multiply_int4_rows(const Int4Tile& given) {
  const Int4Tile tile = given;  // The stores to the sums cannot change a copy.
  for (Index group = 0; group < tile.groups; ++group) {
    for (Index panel = 0; panel < int4_panels; ++panel) add_int4_group<Rows>(tile, panel, group);
  }
}

inline void multiply_int4(const Int4Tile& tile) {
  constexpr std::array by_rows{&multiply_int4_rows<1>, &multiply_int4_rows<2>, &multiply_int4_rows<3>,
                               &multiply_int4_rows<4>};
  by_rows[to_size(tile.rows - 1)](tile);
}

inline constexpr Int4Tiler int4_tiler{"avx2", 4, multiply_int4};

#undef FLOPWATCH_INT4_AVX2

}  // namespace avx2

namespace avx512 {

#define FLOPWATCH_INT4_VNNI gnu::target("avx512f,avx512bw,avx512vnni")

// The forms with a full mask keep g++ 12 from warning of its own headers.
inline constexpr __mmask16 all_lanes = 0xffff;

template <Index Rows, Index Panels>
struct Int4Dots {
  __m512i dots[to_size(Rows)][to_size(Panels)];

  [[FLOPWATCH_INT4_VNNI, gnu::always_inline]] void start(const Int4Panel* panels, Index group,
                                                         const Int8Group* own) {
    FLOPWATCH_EACH(p, Panels) {
      prefetch_ahead(panels[p].scales + (16 * group), 256);
      prefetch_ahead(panels[p].zeros + (8 * group), 128);
      const __m128i both = _mm_loadu_si64(panels[p].zeros + (8 * group));
      const __m512i zeros = _mm512_maskz_cvtepu8_epi32(
          all_lanes, _mm_and_si128(_mm_unpacklo_epi64(both, _mm_srli_epi16(both, 4)), _mm_set1_epi8(15)));
      FLOPWATCH_EACH(r, Rows) dots[r][p] = _mm512_madd_epi16(zeros, _mm512_set1_epi32(own[r].minus_sum));
    }
  }

  [[FLOPWATCH_INT4_VNNI, gnu::always_inline]] void add_8_terms(const Int4Panel* panels, Index k,
                                                               const std::int8_t* a) {
    __m512i both[to_size(Panels)];
    FLOPWATCH_EACH(p, Panels) {
      prefetch_ahead(panels[p].codes + (8 * k), stream_ahead_bytes);
      both[p] = _mm512_loadu_si512(panels[p].codes + (8 * k));
    }
    FLOPWATCH_EACH(high, 2) {
      __m512i weights[to_size(Panels)];
      FLOPWATCH_EACH(p, Panels)
      weights[p] = (high == 0 ? both[p] : _mm512_srli_epi16(both[p], 4)) & _mm512_set1_epi8(15);
      FLOPWATCH_EACH(r, Rows) {
        const __m512i values = _mm512_set1_epi32(four_bytes(a + (((high * Rows) + r) * 4)));
        FLOPWATCH_EACH(p, Panels) {  // Given intrinsics, GCC moves the sums between registers.
          asm volatile("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(dots[r][p]) : "v"(weights[p]), "v"(values));
        }
      }
    }
  }

  [[FLOPWATCH_INT4_VNNI, gnu::always_inline]] void finish(const Int4Panel* panels, Index group,
                                                          const Int8Group* own, float* sums) const {
    FLOPWATCH_EACH(p, Panels) {
      const __m512 scales = _mm512_maskz_cvtph_ps(
          all_lanes, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(panels[p].scales + (16 * group))));
      FLOPWATCH_EACH(r, Rows) {
        float* const sum = sums + (((r * int4_panels) + p) * 16);
        _mm512_store_ps(sum, _mm512_fmadd_ps(_mm512_maskz_cvtepi32_ps(all_lanes, dots[r][p]) * scales,
                                             _mm512_set1_ps(own[r].scale), _mm512_load_ps(sum)));
      }
    }
  }
};

template <Index Rows>
[[FLOPWATCH_INT4_VNNI, gnu::noinline]] void multiply_int4_rows(const Int4Tile& given) {
  constexpr Index at_once = Rows <= 4 ? 4 : 2;
  const Int4Tile tile = given;  // The stores to the sums cannot change a copy.
  for (Index group = 0; group < tile.groups; ++group) {
    const Int8Group* const own = tile.a_groups + (group * Rows);
    for (Index first = 0; first < int4_panels; first += at_once) {
      const Int4Panel* const panels = tile.panels.data() + first;
      Int4Dots<Rows, at_once> dots;  // NOLINT(*-member-init): started next
      dots.start(panels, group, own);
      for (Index k = group * tile.group; k < (group + 1) * tile.group; k += 8)
        dots.add_8_terms(panels, k, tile.a + (k * Rows));
      dots.finish(panels, group, own, tile.sums + (16 * first));
    }
  }
}

inline void multiply_int4(const Int4Tile& tile) {
  static constexpr auto by_rows = []<Index... I>(std::integer_sequence<Index, I...>) {
    return std::array{&multiply_int4_rows<I + 1>...};
  }(std::make_integer_sequence<Index, int4_rows>{});
  by_rows[to_size(tile.rows - 1)](tile);
}

inline constexpr Int4Tiler int4_tiler{"avx512-vnni", int4_rows, multiply_int4};

#undef FLOPWATCH_INT4_VNNI

}  // namespace avx512
}  // namespace flopwatch::detail::cpu
// NOLINTEND(*-avoid-c-arrays, *-macro-parentheses)

#undef FLOPWATCH_EACH
