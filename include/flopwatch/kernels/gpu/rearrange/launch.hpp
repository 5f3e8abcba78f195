#pragma once

// The ops that move or look up whole rows.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/kernels/gpu/rearrange/device.hpp"
#include "flopwatch/kernels/gpu/rowwise/launch.hpp"
#include "flopwatch/ops/concat.hpp"
#include "flopwatch/ops/crop.hpp"
#include "flopwatch/ops/embedding.hpp"
#include "flopwatch/ops/transpose.hpp"

namespace flopwatch::detail::gpu {

/// Rows along three axes, and where they lie on both sides, as Move takes that.
struct Rearrangement {
  std::array<Index, 3> extents{};
  std::array<Index, 4> from{};
  std::array<Index, 4> to{};
  Index width = 0;
  Index filled = width;
};

template <class Target>
void launch_move(const Launcher<Target>& launch, DType dtype, const Rearrangement& rows, const void* source,
                 void* target) {
  const Index row_chunks = divide_up(rows.width, chunk_elements(dtype));
  const int chunks = countable(rows.extents[0] * rows.extents[1] * rows.extents[2] * row_chunks);
  Index bits = 0;
  for (std::size_t i = 0; i < rows.to.size(); ++i) bits |= rows.from[i] | rows.to[i];
  const auto move = [&](auto element) {
    launch(
        divide_up(chunks, block_threads),
        Move<decltype(element)>{source,
                                target,
                                {{rows.from[0], rows.from[1], rows.from[2], rows.from[3]}},
                                {{rows.to[0], rows.to[1], rows.to[2], rows.to[3]}},
                                {{Divisor(rows.extents[1]), Divisor(rows.extents[2]), Divisor(row_chunks)}},
                                rows.width,
                                rows.filled,
                                bits % chunk_elements(dtype) == 0,
                                chunks});
  };
  switch (kernel_type(dtype)) {
    case KernelType::f32: move(float{}); break;
    case KernelType::f16:
    case KernelType::bf16: move(Half{}); break;
  }
}

template <class Target>
Kernel moving(const Launcher<Target>& launch, DType dtype, const Rearrangement& rows) {
  return named(0, [=](const Arguments& given) {
    launch_move(launch, dtype, rows, given.pointers[0], given.pointers[1]);
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Concat& op) {
  const DType dtype = float_type(op.dtype);
  return named(0, [=, width = op.width()](const Arguments& given) {
    void* const whole = given.get<void>("whole");
    Index offset = 0;
    for (std::size_t i = 0; i < op.widths.size(); offset += op.widths[i++]) {
      Rearrangement rows{{op.rows, 1, 1}, {op.widths[i]}, {width, 0, 0, offset}, op.widths[i]};
      if (op.split) std::swap(rows.from, rows.to);
      void* const part = given.get<void>(Concat::parts[i]);
      launch_move(launch, dtype, rows, op.split ? whole : part, op.split ? part : whole);
    }
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Crop& op) {
  const DType dtype = float_type(op.dtype);
  return moving(
      launch, dtype,
      {{op.rows, 1, 1}, {op.in_width}, {op.out_width}, op.out_width, std::min(op.in_width, op.out_width)});
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Transpose& op) {
  const DType dtype = float_type(op.dtype);
  const Index item = op.rows * op.columns * op.width;
  return moving(launch, dtype,
                {{op.batch, op.rows, op.columns},
                 {item, op.columns * op.width, op.width},
                 {item, op.width, op.rows * op.width},
                 op.width});
}

template <class Target>
Kernel table_gradient(const Launcher<Target>& launch, const Embedding& op) {
  const DType dtype = float_type(op.dtype);
  constexpr Index most = Index{1} << 20;  // Ranking compares each token with each other.
  if (op.tokens > most)
    cannot_run("on a GPU, an embedding's gradient takes at most ", most, " tokens; use a smaller batch");
  const Rows tokens{kernel_type(dtype), op.tokens, op.tokens};
  // Where many tokens share an id, a block takes few columns and many tokens at a time.
  const int across = op.tokens >= 64 * op.vocabulary ? 8 : 64;
  const Index tiles = divide_up(op.width, 4 * Index{across});
  return named(2 * op.tokens * size_of(DType::i32), [=](const Arguments& given) {
    const std::int32_t* const ids = given.get<std::int32_t>("ids");
    auto* const table = given.get<float>("dtable");
    auto* const order = static_cast<std::int32_t*>(given.workspace);
    launch_move(launch, DType::f32, {{1, 1, 1}, {}, {}, op.vocabulary * op.width, 0}, nullptr, table);
    launch(tokens.blocks(launch.warp_width), RankTokens{tokens, ids, order, order + op.tokens});
    launch(op.tokens * tiles,
           SumTokens{tokens.dtype, op.vocabulary, op.width, op.frozen.value_or(-1), across, Divisor(tiles),
                     ids, order, order + op.tokens, given.get<void>("dy"), table});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Embedding& op) {
  const DType dtype = float_type(op.dtype);
  if (op.backward) return table_gradient(launch, op);
  return by_rows(launch, dtype, op.tokens, op.width, [=](const Rows& rows, const Arguments& given) {
    return LookUp{rows, op.vocabulary, given.get<std::int32_t>("ids"), given.get<float>("table"),
                  given.get<void>("y")};
  });
}

}  // namespace flopwatch::detail::gpu
