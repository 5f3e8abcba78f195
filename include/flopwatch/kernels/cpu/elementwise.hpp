#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <string_view>

#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/stored.hpp"
#include "flopwatch/ops/accumulate.hpp"
#include "flopwatch/ops/activate.hpp"
#include "flopwatch/ops/add.hpp"
#include "flopwatch/ops/dropout.hpp"

namespace flopwatch::detail::cpu {

/// Calls `body(a, b, y, count)` on chunks of the op's first operand, of the one called `other`, and of its
/// last.
template <class Body>
Kernel elementwise_kernel(int threads, Index elements, std::string_view other, Body body) {
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            const Stored a(arguments, arguments.operands->front().name);
            const Stored b(arguments, other);
            const Stored y(arguments, arguments.operands->back().name);
            for_chunks(threads, elements, [&](Index i, Index count) {
              Buffers buffers;
              float* const values = y.place(i, buffers.first());
              body(a.read(i, count, buffers.first()), b.read(i, count, buffers.second()), values, count);
              y.write(i, count, values);
            });
          }};
}

template <std::same_as<Activate> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(threads, op.count, "", [op](const float* x, const float*, float* y, Index count) {
    activate(op.activation, x, y, count);
  });
}

template <std::same_as<ActivateBackward> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(threads, op.count, "saved",
                            [op](const float* dy, const float* saved, float* dx, Index count) {
                              activate_backward(op.activation, dy, saved, dx, count);
                            });
}

template <std::same_as<Add> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(threads, op.count, "b",
                            [op](const float* a, const float* b, float* y, Index count) {
                              add(a, b, y, count);
                              activate(op.activation, y, y, count);
                            });
}

template <std::same_as<Accumulate> D>
Kernel make_kernel(const D& op, int threads) {
  return elementwise_kernel(
      threads, op.count, "total",
      [weight = static_cast<float>(op.weight)](const float* x, const float* total, float* y, Index count) {
        FLOPWATCH_SIMD
        for (Index i = 0; i < count; ++i) y[i] = total[i] + (weight * x[i]);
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
inline void drop(const Dropout& op, std::uint32_t key, std::uint32_t place, const float* x,
                 const float* residual, float* y, int count) {
  const std::uint32_t threshold = op.threshold();
  const auto gain = static_cast<float>(1 / (1 - op.rate));
  const auto kept = [=](int i) {
    return select(random_word(key, place + static_cast<std::uint32_t>(i)) >= threshold, gain * x[i], 0);
  };
  if (residual == nullptr) {
    FLOPWATCH_SIMD
    for (int i = 0; i < count; ++i) y[i] = kept(i);
  } else {
    FLOPWATCH_SIMD
    for (int i = 0; i < count; ++i) y[i] = kept(i) + residual[i];
  }
}

template <std::same_as<Dropout> D>
Kernel make_kernel(const D& op, int threads) {
  const Index chunks = divide_up(op.width, chunk_elements);
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            const Stored x(arguments, "x");
            const Stored residual(arguments, "residual");
            const Stored y(arguments, "y");
            const std::int32_t* const keys = arguments.get<std::int32_t>("keys");
            for_rows(threads, op.batch * chunks, op.width / chunks, [&](Span span, Index) {
              Buffers buffers;
              for (Index chunk = span.begin; chunk < span.end; ++chunk) {
                const Index place = chunk % chunks * chunk_elements;
                const Index i = (chunk / chunks * op.width) + place;
                const Index count = std::min(chunk_elements, op.width - place);
                float* const values = y.place(i, buffers.first());
                drop(op, static_cast<std::uint32_t>(keys[chunk / chunks]), static_cast<std::uint32_t>(place),
                     x.read(i, count, buffers.first()), residual.read(i, count, buffers.second()), values,
                     static_cast<int>(count));
                y.write(i, count, values);
              }
            });
          }};
}

}  // namespace flopwatch::detail::cpu
