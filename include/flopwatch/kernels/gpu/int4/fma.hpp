#pragma once

// 4-bit weights as floats, read where Int4Matmul keeps them.

#include <cstdint>

#include "flopwatch/kernels/gpu/gemm/few_rows.hpp"

namespace flopwatch::detail::gpu {

struct Int4Weights {
  static constexpr int octets = 4;  ///< The smallest group.

  const std::uint32_t* codes = nullptr;
  const void* scales = nullptr;
  const std::uint8_t* zeros = nullptr;
  int k = 0;
  int group_shift = 0;

  /// Of four columns, within one group.
  template <int Octets>
  struct Quad {
    Array<Chunk, Octets> codes;
    Words<2> scales;
    std::uint32_t zeros;  ///< A byte for each.
    unsigned zero_shift;

    /// A code that is put into the significand of a power of two is added to it, with no conversion. With
    /// these powers, every product with an f16 scale is exact, and so is the result.
    template <class Isa>
    [[nodiscard]] FLOPWATCH_DEVICE Floats<8> values(int column) const {
      const float scale = Isa::from_f16(scales[column / 2])[column % 2];
      const auto zero = static_cast<float>((zeros >> zero_shift >> (8 * column)) & 15U);
      const std::uint32_t word = codes[0][column];
      Floats<8> weights{};
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) {
        const std::uint32_t moved = i < 2 ? word << (12 - (8 * i)) : word >> ((8 * i) - 12);
        weights[i] = (same_bits<float>(Isa::and_or(moved, 0xf000U, 0x45000000U)) * scale) +
                     ((-0x1p11F - zero) * scale);
        weights[4 + i] = (same_bits<float>(Isa::and_or(moved, 0xf0000U, 0x43000000U)) * scale) +
                         ((-0x1p7F - zero) * scale);
      }
      return weights;
    }

    /// `values` goes on to the next eight terms.
    FLOPWATCH_DEVICE void drop_octet() {
      FLOPWATCH_UNROLL
      for (int i = 1; i < Octets; ++i) codes[i - 1] = codes[i];
    }
  };
  using Piece = Quad<octets>;

  [[nodiscard]] FLOPWATCH_DEVICE Index code_at(int column, int term) const {
    return (((Index{column >> 4} * (k >> 3)) + (term >> 3)) * panel_columns) + (column & 15);
  }

  /// Counts the rows of scales and of zeros.
  [[nodiscard]] FLOPWATCH_DEVICE Index group_at(int column, int term) const {
    return (Index{column >> 4} * (k >> group_shift)) + (term >> group_shift);
  }

  template <int Octets = octets>
  [[nodiscard]] FLOPWATCH_DEVICE Quad<Octets> fetch(int column, int term) const {
    Quad<Octets> quad{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < Octets; ++i)
      quad.codes[i] = load_words<float>(codes, code_at(column, term) + (Index{i} * panel_columns), {4, true});
    const Index group = group_at(column, term);
    quad.scales = load_words<Half, 2>(scales, (group * panel_columns) + (column & 15), {4, true});
    quad.zeros = load_words<float, 1>(zeros, (2 * group) + ((column >> 2) & 1), {1, true})[0];
    quad.zero_shift = static_cast<unsigned>(column & 8) / 2;
    return quad;
  }
};

/// Writes the weights as a dense matrix, with a row for each column. A thread takes eight terms of four.
struct Dequantize {
  using Shared = NoShared;

  Int4Weights weights{};
  void* target = nullptr;
  KernelType dtype = KernelType::f32;
  Divisor panel_threads{};
  int threads = 0;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int number = (Isa::block() * block_threads) + Isa::thread();
    if (number >= threads) return;
    const Divisor::Division panel = panel_threads.divide(number);
    const int column = (panel.quotient * panel_columns) + (panel.remainder % 4 * 4);
    const int term = panel.remainder / 4 * 8;
    const Int4Weights::Quad<1> quad = weights.fetch<1>(column, term);
    FLOPWATCH_UNROLL
    for (int j = 0; j < 4; ++j) {
      const Floats<8> values = quad.values<Isa>(j);
      const Index at = (Index{column + j} * weights.k) + term;
      if (is_wide(dtype)) {
        store_words<float>(target, at, {8, true}, narrow<Isa, float>(values));
      } else {
        store_words<Half>(target, at, {8, true}, narrow_to<Isa>(dtype, values));
      }
    }
  }
};

}  // namespace flopwatch::detail::gpu
