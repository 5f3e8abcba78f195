#pragma once

// The ops that move, look up or normalise whole rows.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "flopwatch/kernels/gpu/channelwise/device.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/kernels/gpu/rearrange/device.hpp"
#include "flopwatch/kernels/gpu/rowwise/device.hpp"
#include "flopwatch/ops/embedding.hpp"
#include "flopwatch/ops/rearrange.hpp"
#include "flopwatch/ops/rowwise.hpp"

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
  if (dtype == DType::f32) {
    move(float{});
  } else {
    move(Half{});
  }
}

template <class Target>
class RowKernels {
 public:
  RowKernels(const Launcher<Target>& launch, DType dtype) : launch_(launch), dtype_(dtype) {}

  [[nodiscard]] Kernel make(const Concat& op) const {
    return named(0, [=, width = op.width(), launch = launch_, dtype = dtype_](const Arguments& given) {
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

  [[nodiscard]] Kernel make(const Crop& op) const {
    return moving(
        {{op.rows, 1, 1}, {op.in_width}, {op.out_width}, op.out_width, std::min(op.in_width, op.out_width)});
  }

  [[nodiscard]] Kernel make(const Transpose& op) const {
    const Index item = op.rows * op.columns * op.width;
    return moving({{op.batch, op.rows, op.columns},
                   {item, op.columns * op.width, op.width},
                   {item, op.width, op.rows * op.width},
                   op.width});
  }

  [[nodiscard]] Kernel make(const Embedding& op) const {
    if (op.backward) return table_gradient(op);
    return by_rows(op.tokens, op.width, [=](const Rows& rows, const Arguments& given) {
      return LookUp{rows, op.vocabulary, given.get<std::int32_t>("ids"), given.get<float>("table"),
                    given.get<void>("y")};
    });
  }

  [[nodiscard]] Kernel make(const LayerNorm& op) const {
    return by_rows(op.rows, op.channels, [=](const Rows& rows, const Arguments& given) {
      return NormalizeRows{rows,
                           given.get<void>("x"),
                           given.get<float>("gamma"),
                           given.get<float>("beta"),
                           static_cast<float>(op.epsilon),
                           given.get<void>("y"),
                           given.get<float>("mean"),
                           given.get<float>("inverse_deviation")};
    });
  }

  [[nodiscard]] Kernel make(const LayerNormBackward& op) const {
    if (!op.parameters) {
      return by_rows(op.rows, op.channels, [](const Rows& rows, const Arguments& given) {
        return NormalizeRowsBackward{rows, saved_by_norm(given), given.get<float>("gamma"),
                                     given.get<void>("dx")};
      });
    }
    const ChannelGrid grid = ChannelGrid::over(op.rows, op.channels, DType::f32, 8 * launch_.processors, 4);
    return named(Index{grid.slices} * 2 * op.channels * size_of(DType::f32),
                 [=, launch = launch_, dtype = dtype_](const Arguments& given) {
                   auto* const sums = static_cast<float*>(given.workspace);
                   launch(grid.blocks(), NormalizedSums{grid, dtype, saved_by_norm(given), sums});
                   launch(divide_up(grid.channels, ChannelTotals::across),
                          ChannelTotals{.sums = sums,
                                        .slices = grid.slices,
                                        .channels = grid.channels,
                                        .dbeta = given.get<float>("dbeta"),
                                        .dgamma = given.get<float>("dgamma")});
                 });
  }

  [[nodiscard]] Kernel make(const Softmax& op) const {
    const int count = countable(op.batch * op.rows);
    const auto scale = static_cast<float>(op.scale);
    if (op.backward) {
      return by_rows(count, op.width, [=](const Rows& rows, const Arguments& given) {
        return SoftmaxRowsBackward{rows, scale, given.get<void>("y"), given.get<void>("dy"),
                                   given.get<void>("dx")};
      });
    }
    return by_rows(count, op.width, [=, each = Divisor(op.rows)](const Rows& rows, const Arguments& given) {
      return SoftmaxRows{
          rows, scale, given.get<void>("x"), given.get<std::int32_t>("mask"), each, given.get<void>("y")};
    });
  }

 private:
  [[nodiscard]] Kernel moving(const Rearrangement& rows) const {
    return named(0, [=, launch = launch_, dtype = dtype_](const Arguments& given) {
      launch_move(launch, dtype, rows, given.pointers[0], given.pointers[1]);
    });
  }

  /// `bind(rows, arguments)` gives the kernel.
  template <class Bind>
  [[nodiscard]] Kernel by_rows(Index count, Index width, Bind bind) const {
    const Rows rows = Rows::over(dtype_, count, width, launch_.processors);
    return named(0, [=, launch = launch_](const Arguments& given) {
      launch(rows.blocks(launch.warp_width), bind(rows, given));
    });
  }

  static NormalizedRows saved_by_norm(const Arguments& given) {
    return {given.get<void>("x"), given.get<void>("dy"), given.get<float>("mean"),
            given.get<float>("inverse_deviation")};
  }

  [[nodiscard]] Kernel table_gradient(const Embedding& op) const {
    constexpr Index most = Index{1} << 20;  // Ranking compares each token with each other.
    if (op.tokens > most)
      cannot_run("on a GPU, an embedding's gradient takes at most ", most, " tokens; use a smaller batch");
    const Rows tokens{dtype_, op.tokens, op.tokens};
    // Where many tokens share an id, a block takes few columns and many tokens at a time.
    const int across = op.tokens >= 64 * op.vocabulary ? 8 : 64;
    const Index tiles = divide_up(op.width, 4 * Index{across});
    return named(2 * op.tokens * size_of(DType::i32), [=, launch = launch_](const Arguments& given) {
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

  Launcher<Target> launch_;
  DType dtype_;
};

}  // namespace flopwatch::detail::gpu
