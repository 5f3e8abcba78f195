#pragma once

// The epilogue: inside a product's kernel, or as a pass of its own.

#include "flopwatch/kernels/gpu/activation.hpp"
#include "flopwatch/kernels/gpu/vectors.hpp"

namespace flopwatch::detail::gpu {

/// Where sums go, and what is done to them on the way. A step whose pointer is null is left out.
struct Output {
  void* data = nullptr;
  KernelType dtype = KernelType::f32;
  bool accumulate = false;
  const float* bias = nullptr;
  const void* residual = nullptr;
  Activation activation = Activation::none;
  const void* saved = nullptr;
  Activation derivative = Activation::none;

  /// Starts to bring the line that `finish` will read there into L2.
  template <class Isa>
  FLOPWATCH_DEVICE void prefetch(Index at) const {
    const Index offset = at * (is_wide(dtype) ? 4 : 2);
    if (residual != nullptr) Isa::prefetch(static_cast<const char*>(residual) + offset);
    if (saved != nullptr) Isa::prefetch(static_cast<const char*>(saved) + offset);
  }

  template <class Isa>
  FLOPWATCH_DEVICE void finish(Floats<4> sums, Index at, Index column, Extent extent) const {
    if (accumulate) add_to(sums, load_four<Isa>(data, dtype, at, extent));
    if (bias != nullptr) add_to(sums, load_floats<4>(bias, column, extent));
    // Both loads are under way before either is used.
    const Chunk added = residual != nullptr ? fetch_four(residual, dtype, at, extent) : Chunk{};
    const Chunk kept = saved != nullptr ? fetch_four(saved, dtype, at, extent) : Chunk{};
    if (residual != nullptr) add_to(sums, widen_four<Isa>(added, dtype));
    activate(activation, sums);
    if (saved != nullptr) apply_derivative(derivative, widen_four<Isa>(kept, dtype), sums);
    store_four<Isa>(data, dtype, at, extent, sums);
  }
};

/// The epilogue on `count` dense elements, a chunk to each thread. It does not accumulate.
template <class T>
struct Elementwise {
  using Shared = NoShared;

  const void* x = nullptr;
  Output output{};
  Index count = 0;
  Divisor row_chunks{};  ///< For the bias.

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    constexpr int width = per_chunk<T>;
    const Index chunk = (Index{Isa::block()} * block_threads) + Isa::thread();
    const Index at = chunk * width;
    if (at >= count) return;
    const Extent extent = extent_of(count - at, width, true);
    // All loads come before the first use, so that they are in flight together.
    const Chunk first = load_words<T>(x, at, extent);
    const Chunk second = output.residual != nullptr ? load_words<T>(output.residual, at, extent) : Chunk{};
    const Chunk saved = output.saved != nullptr ? load_words<T>(output.saved, at, extent) : Chunk{};
    Floats<width> values = widen<Isa, T>(first);
    if (output.bias != nullptr) {
      const int column = row_chunks.divide(static_cast<int>(chunk)).remainder * width;
      add_to(values, load_floats<width>(output.bias, column, {width, true}));
    }
    if (output.residual != nullptr) add_to(values, widen<Isa, T>(second));
    activate(output.activation, values);
    if (output.saved != nullptr) apply_derivative(output.derivative, widen<Isa, T>(saved), values);
    store_words<T>(output.data, at, extent, narrow<Isa, T>(values));
  }
};

/// Adds up `parts` matrices of any type and pitch, and applies the epilogue. `ways` neighbouring threads
/// share the parts of four elements.
struct Finish {
  using Shared = NoShared;

  const void* source = nullptr;
  KernelType source_dtype = KernelType::f32;
  Index source_pitch = 0;
  Index part_stride = 0;
  int parts = 1;
  int ways = 1;  ///< A power of two, up to 8.
  Output output{};
  Index pitch = 0;
  Index width = 0;
  Divisor row_quads{};
  int quads = 0;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int quad = (Isa::block() * (block_threads / ways)) + (Isa::thread() / ways);
    const int way = Isa::thread() % ways;
    const Divisor::Division place = row_quads.divide(quad);
    const Index column = 4 * Index{place.remainder};
    Floats<4> sums{};
    if (quad < quads) {
      const Extent extent = extent_of(width - column, 4, (source_pitch | part_stride) % 4 == 0);
      for (int part = way; part < parts; part += ways) {
        add_to(sums, load_four<Isa>(source, source_dtype,
                                    (part * part_stride) + (place.quotient * source_pitch) + column, extent));
      }
    }
    for (int mask = 1; mask < ways; mask *= 2)
      transform(sums, [=](float sum) { return sum + Isa::shuffle_xor(sum, mask); });
    if (quad >= quads || way != 0) return;
    output.finish<Isa>(sums, (place.quotient * pitch) + column, column,
                       extent_of(width - column, 4, pitch % 4 == 0));
  }
};

/// Copies a view with five axes into a dense tensor of any type, whose rows are padded with zeros.
struct Repack {
  using Shared = NoShared;

  const void* source = nullptr;
  KernelType source_dtype = KernelType::f32;
  Index first = 0;
  Array<Index, 5> strides{};
  Array<Divisor, 4> extents{};  ///< Of all axes but the first. The last counts fours, padding included.
  Index width = 0;
  bool aligned = false;
  void* target = nullptr;
  KernelType target_dtype = KernelType::f32;
  int quads = 0;

  template <class Isa>
  FLOPWATCH_DEVICE void run(Shared& /*shared*/) const {
    const int quad = (Isa::block() * block_threads) + Isa::thread();
    if (quad >= quads) return;
    Divisor::Division place = extents[3].divide(quad);
    const Index column = 4 * Index{place.remainder};
    Index at = first + (column * strides[4]);
    FLOPWATCH_UNROLL
    for (int axis = 3; axis > 0; --axis) {
      place = extents[axis - 1].divide(place.quotient);
      at += place.remainder * strides[axis];
    }
    at += place.quotient * strides[0];
    Floats<4> values{};
    if (column < width)
      values = load_four<Isa>(source, source_dtype, at, extent_of(width - column, 4, aligned), strides[4]);
    store_four<Isa>(target, target_dtype, 4 * Index{quad}, {4, true}, values);
  }
};

}  // namespace flopwatch::detail::gpu
