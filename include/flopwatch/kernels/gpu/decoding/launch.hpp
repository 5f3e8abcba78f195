#pragma once

// The small ops of a decoder.

#include <cstdint>

#include "flopwatch/kernels/gpu/decoding/device.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/ops/advance.hpp"
#include "flopwatch/ops/embed_tokens.hpp"
#include "flopwatch/ops/pick_token.hpp"
#include "flopwatch/ops/rms_norm.hpp"
#include "flopwatch/ops/rope.hpp"
#include "flopwatch/ops/silu_gate.hpp"

namespace flopwatch::detail::gpu {

inline Position position_in(const Arguments& given, Index last) {
  return {given.get<std::int32_t>("position"), countable(last)};
}

/// `bind(arguments)` gives the kernel.
template <class Target, class Bind>
Kernel single(const Launcher<Target>& launch, Index blocks, Bind bind) {
  return named(0, [=](const Arguments& given) { launch(blocks, bind(given)); });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Rope& op) {
  const DType dtype = float_type(op.dtype);
  const AttentionShape shape = op.shape;
  const QuadGrid grid =
      QuadGrid::over(shape.batch * shape.tokens * shape.kv_heads * (shape.share() + 2), shape.head_size / 2);
  return single(launch, grid.blocks(), [=](const Arguments& given) {
    return RotateHeads{.grid = grid,
                       .heads = Divisor(shape.share() + 2),
                       .kv_heads = Divisor(shape.kv_heads),
                       .tokens = Divisor(shape.tokens),
                       .capacity = countable(shape.capacity),
                       .dtype = kernel_type(dtype),
                       .cache_dtype = kernel_type(op.cache_dtype.value_or(dtype)),
                       .qkv = given.get<void>("qkv"),
                       .rotations = given.get<float>("rotations"),
                       .position = position_in(given, shape.capacity - shape.tokens),
                       .keys = given.get<void>("keys"),
                       .values = given.get<void>("values"),
                       .q = given.get<void>("q")};
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const RmsNorm& op) {
  const DType dtype = float_type(op.dtype);
  return single(launch, op.rows, [=, width = countable(op.channels)](const Arguments& given) {
    return NormalizeByRms{kernel_type(dtype),   width,
                          op.last_of,           static_cast<float>(op.epsilon),
                          given.get<void>("x"), given.get<float>("gamma"),
                          given.get<void>("y")};
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const SiluGate& op) {
  const DType dtype = float_type(op.dtype);
  const QuadGrid grid = QuadGrid::over(op.rows, op.channels);
  return single(launch, grid.blocks(), [=](const Arguments& given) {
    return GateBySilu{grid, kernel_type(dtype), given.get<void>("x"), given.get<void>("y")};
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const EmbedTokens& op) {
  const DType dtype = float_type(op.dtype);
  const QuadGrid grid = QuadGrid::over(op.batch * op.tokens, op.width);
  return single(launch, grid.blocks(), [=](const Arguments& given) {
    return LookUpTokens{.grid = grid,
                        .tokens = Divisor(op.tokens),
                        .capacity = countable(op.capacity),
                        .vocabulary = countable(op.vocabulary),
                        .first = static_cast<int>(op.first.value_or(0)),
                        .is_part = op.first.has_value(),
                        .dtype = kernel_type(dtype),
                        .table_dtype = kernel_type(op.table_dtype.value_or(dtype)),
                        .ids = given.get<std::int32_t>("ids"),
                        .position = position_in(given, op.capacity - op.tokens),
                        .table = given.get<void>("table"),
                        .y = given.get<void>("y")};
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const PickToken& op) {
  const int slices = countable(divide_up(op.vocabulary, Sweep::columns));
  const Index blocks = countable(op.batch * slices);
  return named(slices > 1 ? 2 * blocks * size_of(DType::f32) : 0, [=](const Arguments& given) {
    FindLargest last{.values = given.get<float>("logits"),
                     .width = countable(op.vocabulary),
                     .winners = given.get<std::int32_t>("ids"),
                     .capacity = countable(op.capacity),
                     .position = position_in(given, op.capacity - 1)};
    if (slices > 1) {
      const FindLargest first{.values = last.values,
                              .width = last.width,
                              .slice_width = Sweep::columns,
                              .slices = Divisor(slices),
                              .largest = static_cast<float*>(given.workspace),
                              .winners = static_cast<std::int32_t*>(given.workspace) + blocks};
      launch(blocks, first);
      last.values = first.largest;
      last.names = first.winners;
      last.width = slices;
    }
    last.slice_width = last.width;
    launch(op.batch, last);
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Advance& op) {
  return single(launch, 1, [=](const Arguments& given) {
    return AdvancePosition{given.get<std::uint32_t>("position"), static_cast<std::uint32_t>(op.tokens)};
  });
}

}  // namespace flopwatch::detail::gpu
