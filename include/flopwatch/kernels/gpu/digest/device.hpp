#pragma once

#include <cstdint>

#include "flopwatch/core/finite.hpp"
#include "flopwatch/core/split_mix.hpp"
#include "flopwatch/kernels/gpu/vectors.hpp"
#include "flopwatch/ops/digest.hpp"

namespace flopwatch::detail::gpu {

/// A block for each of the op's parts.
struct DigestParts {
  using Pair = Array<std::uint64_t, 2>;
  using Shared = Array<Pair, block_threads>;

  const void* x = nullptr;
  Index halves = 0;  ///< The size of x, in units of two bytes.
  ExponentBits bits{};
  Pair* parts = nullptr;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& shared) const {
    Pair own{};
    for (Index at = 8 * ((Index{Isa::block()} * block_threads) + Isa::thread()); at < halves;
         at += 8 * Digest::part_count * block_threads) {
      const auto words = same_bits<Pair>(load_words<Half>(x, at, extent_of(halves - at, 8, true)));
      own[0] += mixed(mixed(mixed(static_cast<std::uint64_t>(at)) ^ words[0]) ^ words[1]);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 2; ++i)
        own[1] |= ((words[i] & (bits.signs - bits.lowest)) + bits.lowest) & bits.signs;
    }
    shared[Isa::thread()] = own;
    Isa::sync();
    if (Isa::thread() != 0) return;
    for (int i = 1; i < block_threads; ++i) own = {{own[0] + shared[i][0], own[1] | shared[i][1]}};
    parts[Isa::block()] = own;
  }

 private:
  /// It maps no two words to one, so a change within one word always changes the hash.
  FLOPWATCH_DEVICE static std::uint64_t mixed(std::uint64_t word) {
    word = (word ^ (word >> 32U)) * split_mix_step;
    return word ^ (word >> 29U);
  }
};

}  // namespace flopwatch::detail::gpu
