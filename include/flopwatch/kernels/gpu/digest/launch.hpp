#pragma once

#include "flopwatch/core/finite.hpp"
#include "flopwatch/kernels/gpu/digest/device.hpp"
#include "flopwatch/kernels/gpu/launcher.hpp"
#include "flopwatch/ops/digest.hpp"

namespace flopwatch::detail::gpu {

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Digest& op) {
  const DType dtype = op.dtype.value_or(DType::f32);
  return named(0, [=](const Arguments& given) {
    launch(Digest::part_count, DigestParts{given.get<void>("x"), op.count * size_of(dtype) / 2,
                                           exponent_bits(dtype), given.get<DigestParts::Pair>("parts")});
  });
}

}  // namespace flopwatch::detail::gpu
