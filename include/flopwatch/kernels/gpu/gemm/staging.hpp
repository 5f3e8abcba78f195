#pragma once

// What goes before and after a product: copies of factors that are not yet whole chunks of its type, and the
// epilogue where the product's own kernel leaves that undone.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/gpu/elementwise/device.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"

namespace flopwatch::detail::gpu {

/// Some elements of an operand. The last axis becomes the rows of the copy.
struct View {
  std::array<Index, 5> extents{1, 1, 1, 1, 1};
  std::array<Index, 5> strides{};
  Index first = 0;

  static View matrices(Index count, Index stride, Index rows, Index pitch, Index width) {
    return {{1, 1, count, rows, width}, {0, 0, stride, pitch, 1}};
  }
  static View row(Index width) { return matrices(1, 0, 1, 0, width); }
};

/// Dense copies of views of one operand, one after another, with rows padded to whole chunks.
class Staging {
 public:
  Staging() = default;
  Staging(DType from, DType to) : from_(from), to_(to) {}

  [[nodiscard]] bool empty() const { return copies_.empty(); }
  [[nodiscard]] Index bytes() const { return bytes_; }

  /// Gives the copy's offset in bytes.
  Index add(const View& view) {
    const auto& [extents, strides, first] = view;
    const Index padded = round_up(extents[4], chunk_elements(to_));
    const Index elements = product({extents[0], extents[1], extents[2], extents[3], padded});
    const Repack repack{
        .source_dtype = kernel_type(from_),
        .first = first,
        .strides = {{strides[0], strides[1], strides[2], strides[3], strides[4]}},
        .extents = {{Divisor(extents[1]), Divisor(extents[2]), Divisor(extents[3]), Divisor(padded / 4)}},
        .width = extents[4],
        .aligned = strides[4] == 1 && (first | strides[0] | strides[1] | strides[2] | strides[3]) % 4 == 0,
        .target_dtype = kernel_type(to_),
        .quads = countable(elements / 4)};
    copies_.emplace_back(repack, bytes_);
    return std::exchange(bytes_, bytes_ + (elements * size_of(to_)));
  }

  template <class Target>
  void run(const Launcher<Target>& launch, const void* source, void* target) const {
    for (auto [repack, offset] : copies_) {
      repack.source = source;
      repack.target = offset_by(target, offset);
      launch(divide_up(repack.quads, block_threads), repack);
    }
  }

 private:
  DType from_ = DType::f32;
  DType to_ = DType::f32;
  std::vector<std::pair<Repack, Index>> copies_;
  Index bytes_ = 0;
};

/// For a dense operand, as rows of `width`. Empty if those are whole chunks already.
inline Staging padded_rows(const Operand& operand, Index width) {
  Staging staging(operand.dtype, operand.dtype);
  if (width % chunk_elements(operand.dtype) != 0)
    staging.add(View::matrices(1, 0, element_count(operand.shape) / width, width, width));
  return staging;
}

/// Hands the kernel the copies in place of its two factors. Weights that are constant are copied only once.
template <class Target>
Kernel with_staging(Kernel kernel, const Launcher<Target>& launch, const Op& op,
                    const std::array<Staging, 2>& factors) {
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (factors[i].empty()) continue;
    Packing packing{op.operands()[i].name, std::max<Index>(factors[i].bytes(), 1),
                    [launch, staging = factors[i]](const void* source, void* packed) {
                      staging.run(launch, source, packed);
                    },
                    true};
    if (op.operands()[i].constant) {
      kernel.packing = std::move(packing);
    } else {
      kernel = packing_in_each_run(std::move(kernel), std::move(packing), i);
    }
  }
  return kernel;
}

/// A product's output and epilogue, for one run.
inline Output output_of(const Op& op, const Arguments& arguments) {
  const Operand& operand = op.operands().back();
  const Epilogue& epilogue = *epilogue_of(op);
  return {.data = arguments.pointers[op.operands().size() - 1],
          .dtype = kernel_type(operand.dtype),
          .accumulate = operand.access == Access::update,
          .bias = arguments.get<float>("bias"),
          .residual = arguments.get<void>("residual"),
          .activation = epilogue.activation,
          .saved = arguments.get<void>("saved"),
          .derivative = epilogue.derivative};
}

inline Index pitch_of(const Operand& operand) { return std::max(operand.pitch, operand.shape.back()); }
inline Index rows_of(const Operand& operand) { return element_count(operand.shape) / operand.shape.back(); }

/// Matrices whose sum is a product.
struct Parts {
  const void* data = nullptr;
  DType dtype = DType::f32;
  Index pitch = 0;
  Index count = 1;
  Index stride = 0;
};

/// `width` is that of the bias.
template <class Target>
void launch_elementwise(const Launcher<Target>& launch, const void* x, DType dtype, const Output& output,
                        Index count, Index width = 0) {
  const Index chunks = divide_up(count, chunk_elements(dtype));
  const Divisor row_chunks(width / chunk_elements(dtype));
  with_element(dtype, [&](auto element) {
    launch(divide_up(chunks, block_threads), Elementwise<decltype(element)>{x, output, count, row_chunks});
  });
}

/// Writes `operand` from its parts.
template <class Target>
void launch_finish(const Launcher<Target>& launch, Parts parts, const Output& output,
                   const Operand& operand) {
  Index rows = rows_of(operand);
  Index width = operand.shape.back();
  Index pitch = pitch_of(operand);
  const bool dense = pitch == width && parts.pitch == width;
  if (dense && parts.count == 1 && parts.dtype == operand.dtype && !output.accumulate &&
      (output.bias == nullptr || width % chunk_elements(operand.dtype) == 0)) {
    if (output.bias != nullptr) countable(rows * width / chunk_elements(operand.dtype));
    launch_elementwise(launch, parts.data, parts.dtype, output, rows * width, width);
    return;
  }
  if (dense && output.bias == nullptr) {
    width *= std::exchange(rows, 1);
    pitch = parts.pitch = 0;
  }
  const int ways = parts.count >= 16 ? 8 : 1;
  const Index quads = rows * divide_up(width, 4);
  launch(divide_up(quads, block_threads / ways),
         Finish{parts.data, kernel_type(parts.dtype), parts.pitch, parts.stride, countable(parts.count), ways,
                output, pitch, width, Divisor(divide_up(width, 4)), countable(quads)});
}

}  // namespace flopwatch::detail::gpu
