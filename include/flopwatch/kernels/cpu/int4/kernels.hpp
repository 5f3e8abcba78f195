#pragma once

// The candidates for an Int4Matmul, and the one that keeps its activations in f32.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <vector>

#include "flopwatch/kernels/cpu/gemm/tilers.hpp"
#include "flopwatch/kernels/cpu/int4/int8_product.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// One group of a panel, into rows that are `pitch` apart.
inline void dequantize(const Int4Panel& panel, Index group, Index terms, float* weights, Index pitch) {
  std::array<float, 16> scales{};
  std::array<std::int32_t, 16> zeros{};
  widen(panel.scales + (16 * group), DType::f16, scales.data(), 16);
  for (Index j = 0; j < 16; ++j) zeros[to_size(j)] = zero_of(panel.zeros + (8 * group), j);
  for (Index step = 0; step < terms / 8; ++step) {
    std::array<std::uint32_t, 16> words{};
    std::memcpy(words.data(), panel.codes + (8 * group * terms) + (64 * step), sizeof words);
    for (Index i = 0; i < 8; ++i) {
      float* const row = weights + (((8 * step) + i) * pitch);
      const unsigned shift = Int4Places::code_shift(i);
      FLOPWATCH_SIMD
      for (std::size_t j = 0; j < 16; ++j)
        row[j] =
            static_cast<float>(static_cast<std::int32_t>((words[j] >> shift) & 15U) - zeros[j]) * scales[j];
    }
  }
}

/// Dequantizes a group at a time, for the f32 tile.
template <std::same_as<Int4Matmul> D>
Kernel dequantizing_kernel(const Tiler& tiler, const D& op, int threads) {
  const Index bands = divide_up(op.m, 96);
  const Index rows_in_band = divide_up(op.m, bands);
  const Index strips = divide_up(op.n, tiler.columns);
  const Index floats = ((op.group + rows_in_band) * tiler.columns) + (rows_in_band * op.group);
  const auto multiply = [=](const Int4Operands& operands, Span rows, Index strip, float* weights) {
    float* const sums = weights + (op.group * tiler.columns);
    float* const a = sums + (rows_in_band * tiler.columns);
    const Index first = strip * tiler.columns / 16;
    const Index panels = std::min(tiler.columns / 16, (op.n / 16) - first);
    for (Index group = 0; group < op.k / op.group; ++group) {
      for (Index p = 0; p < panels; ++p)
        dequantize(operands.panel(first + p), group, op.group, weights + (16 * p), tiler.columns);
      for (Index r = 0; r < rows.size(); ++r)
        operands.a.copy(((rows.begin + r) * op.k) + (group * op.group), op.group, a + (r * op.group));
      multiply_panel(tiler, {a, rows.size(), op.group, op.group, 1}, weights, 16 * panels, sums, group > 0);
    }
    for (Index i = 0; i < rows.size() * panels; ++i) {
      operands.finish(rows.begin + (i / panels), first + (i % panels),
                      sums + (i / panels * tiler.columns) + (i % panels * 16));
    }
  };
  const auto run = [=](const Arguments& arguments) {
    const Int4Operands operands(op, arguments);
    parallel_for(threads, bands * strips, [&](Index unit, Index thread) {
      vectorized([&] {
        multiply(operands, share(op.m, bands, unit / strips), unit % strips,
                 static_cast<float*>(arguments.workspace) + (thread * floats));
      });
    });
  };
  return {.name = concat("flopwatch dequantizing:", tiler.name),
          .run = run,
          .workspace_bytes = product({threads, floats, size_of(DType::f32)}),
          .arithmetic = DType::f32};
}

template <std::same_as<Int4Matmul> D>
Kernels make_kernels(const D& op, int threads) {
  if (!op.int8) return {dequantizing_kernel(best_tiler(), op, threads)};
  std::vector<Int4Tiler> tilers = usable_int4_tilers();
  if (tilers.size() > 1) tilers.pop_back();  // The portable one cannot win, and would take long to lose.
  Kernels kernels;
  for (const Int4Tiler& tiler : tilers) kernels.push_back(int8_kernel(tiler, op, threads));
  return kernels;
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
