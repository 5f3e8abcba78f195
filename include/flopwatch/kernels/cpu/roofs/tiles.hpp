#pragma once

// The loops that measure AMX's rate of products.

#include <array>
#include <cstdint>

#include "flopwatch/core/shape.hpp"
#include "flopwatch/system/instruction_sets.hpp"

namespace flopwatch::detail {

#if defined(__x86_64__) && FLOPWATCH_ASKS_X86

/// What LDTILECFG reads.
struct alignas(64) TileConfiguration {
  std::uint8_t palette = 0;
  std::array<std::uint8_t, 15> zeros{};
  std::array<std::uint16_t, 16> row_bytes{};
  std::array<std::uint8_t, 16> rows{};
};
static_assert(sizeof(TileConfiguration) == 64);

/// A turn multiplies tiles 6 and 7 into each of the other six. A tile has 16 rows of 64 bytes.
constexpr Index tile_flops_per_turn(Index element_bytes) {
  return Index{6} * 2 * 16 * 16 * (64 / element_bytes);
}

/// The instruction is given by the last byte of its VEX prefix and its opcode, since assemblers before
/// binutils 2.40 lack the one for f16. The thread gets its own configuration back.
template <int Prefix, int Opcode>
[[gnu::noinline]] void peak_tiles(Index turns) {
  static constexpr TileConfiguration all{
      .palette = 1, .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64}, .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
  TileConfiguration before;  // NOLINT(misc-const-correctness): the assembly writes it
  // Loading a configuration clears the tiles. The last byte of a product names its sums and tile 6.
  asm volatile(
      "sttilecfg %0\n\tldtilecfg %2\n"
      ".p2align 6\n.Lflopwatch_tiles%=:\n\t"
      ".irp last, 0xc6,0xce,0xd6,0xde,0xe6,0xee\n\t.byte 0xc4, 0xe2, %c3, %c4, \\last\n\t.endr\n\t"
      "dec %1\n\tjg .Lflopwatch_tiles%=\n\t"
      "ldtilecfg %0"
      : "+m"(before), "+r"(turns)
      : "m"(all), "n"(Prefix), "n"(Opcode)
      : "cc");
}

inline constexpr auto peak_amx_int8 = peak_tiles<0x41, 0x5e>;  // TDPBUSD
inline constexpr auto peak_amx_bf16 = peak_tiles<0x42, 0x5c>;  // TDPBF16PS
inline constexpr auto peak_amx_fp16 = peak_tiles<0x43, 0x5c>;  // TDPFP16PS

#endif

}  // namespace flopwatch::detail
