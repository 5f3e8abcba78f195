#pragma once

// Kernels that compute nothing of use: they measure the roofs, and tell the host what was compiled.

#include <cstdint>
#include <type_traits>

#include "flopwatch/kernels/gpu/units.hpp"

namespace flopwatch::detail::gpu {

/// The host cannot know which of a program's targets the driver has picked, so it asks the code itself.
template <class Unit>
struct NameUnit {
  using Shared = NoShared;

  CompiledUnit* unit = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    constexpr bool dot =
        Unit::kind == UnitKind::fma && std::is_same_v<typename Unit::Element, Half> && Isa::has_f16_dot;
    if (Isa::thread() == 0) *unit = {dot ? UnitKind::dot : Unit::kind, is_tensor_core<Unit>};
  }
};

/// Each turn of a block is the arithmetic of one slab of a 128 x 128 tile.
template <class Unit>
struct Spin {
  using Shared = NoShared;

  Index turns = 0;
  std::uint32_t factor = 0;  ///< Too small to change a sum. The compiler cannot know that.
  float* sink = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    using T = typename Unit::Element;
    if constexpr (Unit::kind == UnitKind::matrix || (Unit::kind == UnitKind::fma && per_word<T> == 1)) {
      typename Unit::template Sums<128> sums{};
      const int thread = Isa::thread();
      for_each_sum(sums,
                   [=](float& sum, int i, int j) { sum = static_cast<float>(thread + (8 * i) + j + 1); });
      FLOPWATCH_NO_UNROLL
      for (Index turn = 0; turn < turns; ++turn) Unit::template spin<Isa>(sums, factor);
      float total = 0;
      for_each_sum(sums, [&](float sum, int, int) { total += sum; });
      if (total < 0) *sink = total;
    }
  }
};

/// Each block reads one piece once, and the grid goes round them.
struct StreamPieces {
  static constexpr int chunks_per_thread = 4;
  static constexpr int piece_chunks = chunks_per_thread * block_threads;
  using Shared = NoShared;

  Chunk* x = nullptr;
  Index chunks = 0;
  Divisor pieces{};
  bool write = false;
  std::uint32_t zero = 0;  ///< So that the compiler can drop neither a load nor a store.

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const Index first = (Index{pieces.divide(Isa::block()).remainder} * piece_chunks) + Isa::thread();
    Array<Chunk, chunks_per_thread> values{};
    FLOPWATCH_UNROLL
    for (int i = 0; i < chunks_per_thread; ++i) {
      if (const Index at = first + (Index{i} * block_threads); at < chunks)
        values[i] = Isa::load_past_l1(x + at);
    }
    std::uint32_t all = 0;
    FLOPWATCH_UNROLL
    for (int i = 0; i < 4 * chunks_per_thread; ++i) all ^= values[i / 4][i % 4] ^= zero;
    if (!write && (all & zero) == 0) return;
    FLOPWATCH_UNROLL
    for (int i = 0; i < chunks_per_thread; ++i) {
      if (const Index at = first + (Index{i} * block_threads); at < chunks) x[at] = values[i];
    }
  }
};

}  // namespace flopwatch::detail::gpu
