#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <string_view>

#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/pieces.hpp"
#include "flopwatch/ops/accumulate.hpp"
#include "flopwatch/ops/activate.hpp"
#include "flopwatch/ops/add.hpp"
#include "flopwatch/ops/dropout.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Maps the op's first operand and the one called `other` to its last, with a `body` for map_pieces.
template <class Body>
Kernel elementwise_kernel(int threads, Index elements, std::string_view other, Body body) {
  const auto run = [=, grid = PieceGrid(elements, 1)](const Arguments& arguments) {
    const PassOperands operands({arguments, arguments.operands->front().name}, {arguments, other},
                                {arguments, arguments.operands->back().name}, elements);
    map_pieces(threads, grid, operands, body);
  };
  return {.name = "flopwatch", .run = run};
}

template <std::same_as<Activate> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(threads, op.count, "", [op](const float* x, const float*, float* y, Piece piece) {
    activate(op.activation, x, y, piece.count);
  });
}

template <std::same_as<ActivateBackward> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(threads, op.count, "saved",
                            [op](const float* dy, const float* saved, float* dx, Piece piece) {
                              activate_backward(op.activation, dy, saved, dx, piece.count);
                            });
}

template <std::same_as<Add> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(threads, op.count, "b",
                            [op]<LoopElement T>(const T* a, const T* b, float* y, Piece piece) {
                              store_activated(op.activation, y, piece.count,
                                              [=](Index i) { return value_of(a[i]) + value_of(b[i]); });
                            });
}

template <std::same_as<Accumulate> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(
      threads, op.count, "total",
      [weight = static_cast<float>(op.weight)](const float* x, const float* total, float* y, Piece piece) {
        FLOPWATCH_SIMD
        for (Index i = 0; i < piece.count; ++i) y[i] = total[i] + (weight * x[i]);
      });
}

template <std::same_as<DrawKeys> D>
Kernel make_kernel(const D& op, int /*threads*/) {
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            std::int64_t& counter = *arguments.get<std::int64_t>("counter");
            std::generate_n(arguments.get<std::int32_t>("keys"), op.count,
                            [&] { return random_key(counter++); });
          }};
}

/// `count` elements of an item, from `place` on.
template <LoopElement T>
void drop(const Dropout& op, std::uint32_t key, std::uint32_t place, const T* x, const T* residual, float* y,
          int count) {
  const std::uint32_t threshold = op.threshold();
  const auto gain = static_cast<float>(1 / (1 - op.rate));
  const auto kept = [=](int i) {
    return select(random_word(key, place + static_cast<std::uint32_t>(i)) >= threshold, gain * value_of(x[i]),
                  0);
  };
  if (residual == nullptr) {  // NOLINT(bugprone-branch-clone): it does not look into the loops
    FLOPWATCH_SIMD
    for (int i = 0; i < count; ++i) y[i] = kept(i);
  } else {
    FLOPWATCH_SIMD
    for (int i = 0; i < count; ++i) y[i] = kept(i) + value_of(residual[i]);
  }
}

template <std::same_as<Dropout> D>
Kernel make_kernel(const D& op, int threads) {
  const auto run = [=, grid = PieceGrid(op.batch, op.width)](const Arguments& arguments) {
    const std::int32_t* const keys = arguments.get<std::int32_t>("keys");
    map_pieces(threads, grid,
               {{arguments, "x"}, {arguments, "residual"}, {arguments, "y"}, op.batch * op.width},
               [&]<LoopElement T>(const T* x, const T* residual, float* y, const Piece& piece) {
                 const Index width = std::min(piece.count, op.width);
                 for (Index i = 0, item = piece.row; i < piece.count; i += width, ++item)
                   drop(op, static_cast<std::uint32_t>(keys[item]), static_cast<std::uint32_t>(piece.channel),
                        x + i, residual == nullptr ? nullptr : residual + i, y + i, static_cast<int>(width));
               });
  };
  return {.name = "flopwatch", .run = run};
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
