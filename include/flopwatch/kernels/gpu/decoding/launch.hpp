#pragma once

// The small ops of a decoder.

#include <cstdint>

#include "flopwatch/kernels/gpu/decoding/device.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/ops/decoding.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
class DecodingKernels {
 public:
  DecodingKernels(const Launcher<Target>& launch, DType dtype) : launch_(launch), dtype_(dtype) {}

  [[nodiscard]] Kernel make(const Rope& op) const {
    const AttentionShape shape = op.shape;
    const QuadGrid grid = QuadGrid::over(shape.batch * shape.tokens * shape.kv_heads * (shape.share() + 2),
                                         shape.head_size / 2);
    return single(grid.blocks(), [=, dtype = dtype_](const Arguments& given) {
      return RotateHeads{.grid = grid,
                         .heads = Divisor(shape.share() + 2),
                         .kv_heads = Divisor(shape.kv_heads),
                         .tokens = Divisor(shape.tokens),
                         .capacity = countable(shape.capacity),
                         .dtype = dtype,
                         .cache_dtype = op.cache_dtype.value_or(dtype),
                         .qkv = given.get<void>("qkv"),
                         .rotations = given.get<float>("rotations"),
                         .position = position_in(given, shape.capacity - shape.tokens),
                         .keys = given.get<void>("keys"),
                         .values = given.get<void>("values"),
                         .q = given.get<void>("q")};
    });
  }

  [[nodiscard]] Kernel make(const RmsNorm& op) const {
    return single(op.rows, [=, dtype = dtype_, width = countable(op.channels)](const Arguments& given) {
      return NormalizeByRms{dtype,
                            width,
                            op.last_of,
                            static_cast<float>(op.epsilon),
                            given.get<void>("x"),
                            given.get<float>("gamma"),
                            given.get<void>("y")};
    });
  }

  [[nodiscard]] Kernel make(const SiluGate& op) const {
    const QuadGrid grid = QuadGrid::over(op.rows, op.channels);
    return single(grid.blocks(), [=, dtype = dtype_](const Arguments& given) {
      return GateBySilu{grid, dtype, given.get<void>("x"), given.get<void>("y")};
    });
  }

  [[nodiscard]] Kernel make(const EmbedTokens& op) const {
    const QuadGrid grid = QuadGrid::over(op.batch * op.tokens, op.width);
    return single(grid.blocks(), [=, dtype = dtype_](const Arguments& given) {
      return LookUpTokens{.grid = grid,
                          .tokens = Divisor(op.tokens),
                          .capacity = countable(op.capacity),
                          .vocabulary = countable(op.vocabulary),
                          .first = static_cast<int>(op.first.value_or(0)),
                          .is_part = op.first.has_value(),
                          .dtype = dtype,
                          .table_dtype = op.table_dtype.value_or(dtype),
                          .ids = given.get<std::int32_t>("ids"),
                          .position = position_in(given, op.capacity - op.tokens),
                          .table = given.get<void>("table"),
                          .y = given.get<void>("y")};
    });
  }

  [[nodiscard]] Kernel make(const PickToken& op) const {
    const int slices = countable(divide_up(op.vocabulary, Sweep::columns));
    const Index blocks = countable(op.batch * slices);
    return named(slices > 1 ? 2 * blocks * size_of(DType::f32) : 0,
                 [=, launch = launch_](const Arguments& given) {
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

  [[nodiscard]] Kernel make(const Advance& op) const {
    return single(1, [=](const Arguments& given) {
      return AdvancePosition{given.get<std::uint32_t>("position"), static_cast<std::uint32_t>(op.tokens)};
    });
  }

 private:
  static Position position_in(const Arguments& given, Index last) {
    return {given.get<std::int32_t>("position"), countable(last)};
  }

  /// `bind(arguments)` gives the kernel.
  template <class Bind>
  [[nodiscard]] Kernel single(Index blocks, Bind bind) const {
    return named(0, [=, launch = launch_](const Arguments& given) { launch(blocks, bind(given)); });
  }

  Launcher<Target> launch_;
  DType dtype_;
};

}  // namespace flopwatch::detail::gpu
