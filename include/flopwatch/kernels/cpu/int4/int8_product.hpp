#pragma once

// The 4-bit product with 8-bit activations.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "flopwatch/core/nan.hpp"
#include "flopwatch/kernels/cpu/int4/tile.hpp"
#include "flopwatch/kernels/cpu/int4/tile_neon.hpp"
#include "flopwatch/kernels/cpu/stored.hpp"
#include "flopwatch/ops/int4_matmul.hpp"

#if FLOPWATCH_X86
#include "flopwatch/kernels/cpu/int4/tile_x86.hpp"
#endif

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Those that this processor runs, the fastest first. The last is the portable one.
inline std::vector<Int4Tiler> usable_int4_tilers() {
  std::vector<Int4Tiler> tilers;
#if FLOPWATCH_X86
  if (has_avx512_vnni()) tilers.push_back(avx512::int4_tiler);
  if (has_avx2_fma()) tilers.push_back(avx2::int4_tiler);
#elif FLOPWATCH_ASKS_ARM
  if (has_neon_dot()) tilers.push_back(neon::int4_tiler);
#endif
  tilers.push_back(portable_int4_tiler);
  return tilers;
}

/// The operands of an Int4Matmul.
class Int4Operands {
 public:
  Int4Operands(const Int4Matmul& op, const Arguments& arguments)
      : a(arguments, "a"),
        n_(op.n),
        k_(op.k),
        groups_(op.k / op.group),
        first_{arguments.get<std::uint8_t>("codes"), arguments.get<Half>("scales"),
               arguments.get<std::uint8_t>("zeros")},
        residual_(arguments, "residual"),
        c_(arguments, "c") {}

  [[nodiscard]] Int4Panel panel(Index number) const {
    return {first_.codes + (number * 8 * k_), first_.scales + (number * 16 * groups_),
            first_.zeros + (number * 8 * groups_)};
  }

  /// Adds the residual to the 16 sums of one row and panel, and stores them.
  void finish(Index row, Index panel, float* sums) const {
    const Index at = (row * n_) + (16 * panel);
    std::array<float, 16> buffer{};
    if (const float* const residual = residual_.read(at, 16, buffer.data())) {
      FLOPWATCH_SIMD
      for (Index j = 0; j < 16; ++j) sums[j] += residual[j];
    }
    c_.write(at, 16, sums);
  }

  Stored a;

 private:
  Index n_;
  Index k_;
  Index groups_;
  Int4Panel first_;
  Stored residual_;
  Stored c_;
};

/// A group that is not finite gets a scale of NaN, so that its row of the product is NaN too.
inline Int8Group round_to_int8(const float* x, Index count, std::int8_t* codes) {
  std::array<std::int32_t, 32> storage{};
  std::int32_t* const parts = storage.data();
  for (Index first = 0; first < count; first += 32) {
    FLOPWATCH_SIMD
    for (Index i = 0; i < 32; ++i) {
      const std::int32_t magnitude = std::bit_cast<std::int32_t>(x[first + i]) & 0x7fffffff;
      parts[i] = magnitude > parts[i] ? magnitude : parts[i];
    }
  }
  std::int32_t bits = 0;
  for (const std::int32_t part : storage) bits = std::max(bits, part);
  const auto range = std::bit_cast<float>(bits);
  if (bits >= 0x7f800000 || range < least_int8_range) {
    std::fill_n(codes, count, std::int8_t{0});
    return {bits >= 0x7f800000 ? static_cast<float>(not_a_number()) : 0, 0};
  }
  // Rounding in integers leaves no sum that a compiler could fuse with the product.
  const float twice_inverse = 2 * (127 / range);
  storage = {};
  for (Index first = 0; first < count; first += 32) {
    FLOPWATCH_SIMD
    for (Index i = 0; i < 32; ++i) {
      const auto twice = static_cast<std::int32_t>(x[first + i] * twice_inverse);
      const std::int32_t code = twice - (twice / 2);
      codes[first + i] = static_cast<std::int8_t>(code);
      parts[i] += code;
    }
  }
  return {range / 127, -std::accumulate(storage.begin(), storage.end(), 0)};
}

class Int8Product {
 public:
  Int8Product(const Int4Tiler& tiler, const Int4Matmul& op, int threads)
      : tiler_(tiler),
        op_(op),
        threads_(threads),
        groups_(op.k / op.group),
        row_tiles_(divide_up(op.m, tiler.rows)),
        strands_(divide_up(op.n / 16, int4_panels)) {}

  [[nodiscard]] Index workspace_bytes() const {
    return sum({product({op_.m, op_.k}), product({op_.m, groups_, sizeof(Int8Group)})});
  }

  void run(const Arguments& arguments) const {
    const Int4Operands operands(op_, arguments);
    auto* const codes = static_cast<std::int8_t*>(arguments.workspace);
    auto* const groups = offset_by<Int8Group>(codes, op_.m * op_.k);
    for_rows(threads_, row_tiles_ * groups_, op_.group * op_.m / row_tiles_ / 4, [&](Span span, Index) {
      for (Index i = span.begin; i < span.end; ++i)
        round_group(operands.a, rows_of(i / groups_), i % groups_, codes, groups);
    });
    // The rounded rows of one band stay in the cache while all of the weights pass.
    const Index bands = std::min(divide_up(op_.m * op_.k, band_bytes), row_tiles_);
    const Index cuts = std::min(strands_, Index{32} * threads_);
    parallel_for(threads_, bands * cuts, [&](Index unit, Index) {
      const Span strands = share(strands_, cuts, unit % cuts);
      for (Index strand = strands.begin; strand < strands.end; ++strand)
        multiply(operands, share(row_tiles_, bands, unit / cuts), strand, codes, groups);
    });
  }

 private:
  static constexpr Index band_bytes = 1 << 19;

  [[nodiscard]] Span rows_of(Index tile) const { return share(op_.m, row_tiles_, tile); }

  void round_group(const Stored& a, Span rows, Index group, std::int8_t* codes, Int8Group* groups) const {
    Buffers<128> buffers;
    std::array<std::int8_t, 256> rounded;  // NOLINT(*-member-init): written before it is read
    std::int8_t* const target = codes + (rows.begin * op_.k) + (group * op_.group * rows.size());
    for (Index r = 0; r < rows.size(); ++r) {
      const float* const x =
          a.read(((rows.begin + r) * op_.k) + (group * op_.group), op_.group, buffers.first());
      groups[(rows.begin * groups_) + (group * rows.size()) + r] =
          round_to_int8(x, op_.group, rounded.data());
      for (Index k = 0; k < op_.group; k += 4)
        std::memcpy(target + (k * rows.size()) + (4 * r), rounded.data() + k, 4);
    }
  }

  /// A tile's panels lie a quarter of the matrix apart. So a thread reads four unbroken streams, which keeps
  /// more of the memory's bandwidth busy than one.
  void multiply(const Int4Operands& operands, Span tiles, Index strand, const std::int8_t* codes,
                const Int8Group* groups) const {
    const Index panels = op_.n / 16;
    alignas(64) std::array<float, int4_rows * int4_panels * 16> sums;  // NOLINT(*-member-init): cleared below
    Int4Tile tile{.groups = groups_, .group = op_.group, .sums = sums.data()};
    for (Index p = 0; p < int4_panels; ++p)
      tile.panels[to_size(p)] = operands.panel(std::min(strand + (p * strands_), panels - 1));
    for (Index t = tiles.begin; t < tiles.end; ++t) {
      const Span rows = rows_of(t);
      tile.rows = rows.size();
      tile.a = codes + (rows.begin * op_.k);
      tile.a_groups = groups + (rows.begin * groups_);
      std::fill_n(sums.data(), tile.rows * int4_panels * 16, 0.0F);
      tiler_.multiply(tile);
      for (Index i = 0; i < tile.rows * int4_panels; ++i) {
        const Index panel = strand + (i % int4_panels * strands_);
        if (panel < panels) operands.finish(rows.begin + (i / int4_panels), panel, sums.data() + (16 * i));
      }
    }
  }

  Int4Tiler tiler_;
  Int4Matmul op_;
  int threads_;
  Index groups_;
  Index row_tiles_;
  Index strands_;
};

inline Kernel int8_kernel(const Int4Tiler& tiler, const Int4Matmul& op, int threads) {
  const Int8Product product(tiler, op, threads);
  return {.name = concat("flopwatch int4:", tiler.name),
          .run = [product](const Arguments& arguments) { product.run(arguments); },
          .workspace_bytes = product.workspace_bytes(),
          .arithmetic = DType::u8};
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
