#pragma once

// Winograd's weight gradient. Block by block, the tiles of x and dy are transformed, and their products are
// summed for each point. The sums are transformed back once, at the end.

#include "flopwatch/kernels/cpu/gemm/kernels.hpp"
#include "flopwatch/kernels/cpu/winograd/tiling.hpp"

namespace flopwatch::detail::cpu::winograd {

class WeightGradient {
 public:
  WeightGradient(const Tiler& tiler, const Conv& op, int threads)
      : op_(op),
        tiling_(op),
        threads_(threads),
        blocks_(divide_up(tiling_.tiles(), most_tiles)),
        block_tiles_(divide_up(tiling_.tiles(), blocks_)),
        first_(tiler, outer_problem(tiler, products(false)), threads),
        later_(tiler, outer_problem(tiler, products(true)), threads) {}

  [[nodiscard]] Index workspace_floats() const {
    return sum({threads_ * tiling_.buffer_floats(),
                points * block_tiles_ * (op_.in_channels + op_.out_channels),
                product({points, op_.in_channels, op_.out_channels}), first_.workspace_bytes() / 4});
  }

  void run(const Stored& x, const Stored& dy, float* dw, float* workspace) const {
    const Index in = op_.in_channels;
    const Index out = op_.out_channels;
    float* const inputs = workspace + (threads_ * tiling_.buffer_floats());
    float* const gradients = inputs + (points * block_tiles_ * in);
    float* const sums = gradients + (points * block_tiles_ * out);
    const Transform evaluate = tiling_.step() == 4 ? transform<Evaluate<4>> : transform<Evaluate<2>>;
    const Index parts = part_count(threads_, block_tiles_, points * (in + out));
    for (Index block = 0; block < blocks_; ++block) {
      parallel_for(threads_, parts, [&](Index part, Index thread) {
        const Span tiles = share(block_tiles_, parts, part);
        float* const buffer = workspace + (thread * tiling_.buffer_floats());
        for (Index t = tiles.begin; t < tiles.end; ++t) {
          const Index tile = (block * block_tiles_) + t;
          transform<Spread>(tiling_.source_tile(x, tile, buffer),
                            evenly_spaced(inputs + (t * in), block_tiles_ * in), in);
          evaluate(tiling_.target_tile(dy, tile, buffer),
                   evenly_spaced(gradients + (t * out), block_tiles_ * out), out);
        }
      });
      (block == 0 ? first_ : later_).run(gradients, inputs, sums, sums + (points * out * in));
    }
    const Index size = op_.kernel.height;
    const Transform collect = size == 3 ? transform<Collect<3>> : transform<Collect<5>>;
    for_spans(threads_, out, points * in, [&](Span rows, Index) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        collect(evenly_spaced<const float>(sums + (row * in), out * in),
                evenly_spaced(dw + (row * size * size * in), in, to_size(size)), in);
      }
    });
  }

 private:
  static constexpr Index most_tiles = 256;

  [[nodiscard]] Matmul products(bool accumulate) const {
    return {.m = op_.out_channels,
            .n = op_.in_channels,
            .k = block_tiles_,
            .batch = points,
            .transpose_a = true,
            .accumulate = accumulate};
  }

  Conv op_;
  Tiling tiling_;
  int threads_;
  Index blocks_;
  Index block_tiles_;
  OuterGemm first_;
  OuterGemm later_;
};

}  // namespace flopwatch::detail::cpu::winograd
