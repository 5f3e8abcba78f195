#pragma once

// Threads that work on one row together: a warp, or a whole block.

#include "flopwatch/kernels/gpu/vectors.hpp"

namespace flopwatch::detail::gpu {

inline constexpr float lowest_float = -3.4028235e38F;

using WarpScratch = Floats<block_threads / 32>;

/// Gives each thread the values of its warp combined, or of its whole block.
template <class Isa, class Combine>
FLOPWATCH_DEVICE float combine_all(float value, bool whole_block, WarpScratch& scratch, Combine combine) {
  const int warp = Isa::warp_width();
  for (int mask = warp / 2; mask > 0; mask /= 2) value = combine(value, Isa::shuffle_xor(value, mask));
  if (!whole_block) return value;
  if (Isa::thread() % warp == 0) scratch[Isa::thread() / warp] = value;
  Isa::sync();
  value = scratch[0];
  for (int i = 1; i < block_threads / warp; ++i) value = combine(value, scratch[i]);
  Isa::sync();
  return value;
}

template <class Isa>
FLOPWATCH_DEVICE float sum_all(float value, bool whole_block, WarpScratch& scratch) {
  return combine_all<Isa>(value, whole_block, scratch, [](float a, float b) { return a + b; });
}

struct Rows {
  KernelType dtype = KernelType::f32;
  Index count = 0;
  Index width = 0;
  bool whole_block = false;

  /// A warp for each, unless they are long and too few to fill the device.
  static Rows over(DType dtype, Index count, Index width, Index processors) {
    return {kernel_type(dtype), count, width, width > 512 && (width > 4096 || count < 8 * processors)};
  }

  [[nodiscard]] Index blocks(Index warp_width) const {
    return whole_block ? count : divide_up(count, block_threads / warp_width);
  }
};

/// One thread's part of its row. Every member of a team must make the same calls.
template <class Isa>
class RowTeam {
 public:
  FLOPWATCH_DEVICE RowTeam(const Rows& rows, WarpScratch& scratch)
      : rows_(rows),
        scratch_(&scratch),
        size_(rows.whole_block ? block_threads : Isa::warp_width()),
        row_((Index{Isa::block()} * (block_threads / size_)) + (Isa::thread() / size_)) {}

  [[nodiscard]] FLOPWATCH_DEVICE Index row() const { return row_; }
  [[nodiscard]] FLOPWATCH_DEVICE bool is_idle() const { return row_ >= rows_.count; }
  [[nodiscard]] FLOPWATCH_DEVICE bool leads() const { return Isa::thread() % size_ == 0; }

  /// Calls `visit(column, extent)` on each four elements of this thread.
  template <class Visitor>
  FLOPWATCH_DEVICE void for_each(Visitor visit) const {
    for (Index c = 4 * Index{Isa::thread() % size_}; c < rows_.width; c += 4 * Index{size_})
      visit(c, extent_of(rows_.width - c, 4, rows_.width % 4 == 0));
  }

  [[nodiscard]] FLOPWATCH_DEVICE Floats<4> load(const void* tensor, Index column, Extent extent) const {
    return load_four<Isa>(tensor, rows_.dtype, (row_ * rows_.width) + column, extent);
  }
  FLOPWATCH_DEVICE void store(void* tensor, Index column, Extent extent, const Floats<4>& values) const {
    store_four<Isa>(tensor, rows_.dtype, (row_ * rows_.width) + column, extent, values);
  }

  [[nodiscard]] FLOPWATCH_DEVICE float total(float own) const {
    return sum_all<Isa>(own, rows_.whole_block, *scratch_);
  }

  /// The sum over the row of what `terms(column, extent)` gives.
  template <class Terms>
  [[nodiscard]] FLOPWATCH_DEVICE float sum(Terms terms) const {
    float own = 0;
    for_each([&](Index c, Extent extent) {
      const Floats<4> values = terms(c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) own += i < extent.count ? values[i] : 0.0F;
    });
    return total(own);
  }

  template <class Terms>
  [[nodiscard]] FLOPWATCH_DEVICE float largest(Terms terms) const {
    float own = lowest_float;
    for_each([&](Index c, Extent extent) {
      const Floats<4> values = terms(c, extent);
      FLOPWATCH_UNROLL
      for (int i = 0; i < 4; ++i) own = i < extent.count ? greater(own, values[i]) : own;
    });
    return combine_all<Isa>(own, rows_.whole_block, *scratch_,
                            [](float a, float b) { return greater(a, b); });
  }

 private:
  Rows rows_;
  WarpScratch* scratch_;
  int size_;
  Index row_;
};

}  // namespace flopwatch::detail::gpu
