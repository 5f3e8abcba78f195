#pragma once

// The ops on each element by itself.

#include <cstdint>

#include "flopwatch/kernels/gpu/elementwise/dropout.hpp"
#include "flopwatch/kernels/gpu/gemm/staging.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/ops/activate.hpp"
#include "flopwatch/ops/add.hpp"
#include "flopwatch/ops/dropout.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
Kernel elementwise(const Launcher<Target>& launch, DType dtype, Index count, const Output& steps) {
  return named(0, [=](const Arguments& given) {
    Output output = steps;
    output.data = given.pointers[given.operands->size() - 1];
    output.dtype = kernel_type(dtype);
    output.residual = given.get<void>("b");
    if (steps.derivative != Activation::none) output.saved = given.get<void>("saved");
    launch_elementwise(launch, given.pointers[0], dtype, output, count);
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Activate& op) {
  const DType dtype = float_type(op.dtype);
  return elementwise(launch, dtype, op.count, {.activation = op.activation});
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const ActivateBackward& op) {
  const DType dtype = float_type(op.dtype);
  return elementwise(launch, dtype, op.count, {.derivative = op.activation});
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Add& op) {
  const DType dtype = float_type(op.dtype);
  return elementwise(launch, dtype, op.count, {.activation = op.activation});
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const DrawKeys& op) {
  return named(0, [=](const Arguments& given) {
    launch(1, Keys{op.count, given.get<std::int64_t>("counter"), given.get<std::int32_t>("keys")});
  });
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Dropout& op) {
  const DType dtype = float_type(op.dtype);
  const Divisor item_chunks(divide_up(op.width, chunk_elements(dtype)));
  const int chunks = countable(op.batch * divide_up(op.width, chunk_elements(dtype)));
  return named(0, [=](const Arguments& given) {
    with_element(dtype, [&](auto element) {
      launch(divide_up(chunks, block_threads),
             Drop<decltype(element)>{op.width, item_chunks, chunks, op.threshold(),
                                     static_cast<float>(1 / (1 - op.rate)), given.get<void>("x"),
                                     given.get<std::int32_t>("keys"), given.get<void>("residual"),
                                     given.get<void>("y")});
    });
  });
}

}  // namespace flopwatch::detail::gpu
