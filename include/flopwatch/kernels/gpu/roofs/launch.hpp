#pragma once

// A GPU's kernels for PeakFlops and Stream.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "flopwatch/kernels/gpu/chip.hpp"
#include "flopwatch/kernels/gpu/library/launch.hpp"
#include "flopwatch/kernels/gpu/roofs/device.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/roof_probes.hpp"

namespace flopwatch::detail::gpu {

inline Precision precision_of(const PeakFlops& op) {
  return precision_of(float_type(op.dtype), op.math == Math::tf32);
}

template <class Target>
bool can_spin(const Launcher<Target>& launch, Precision precision) {
  return precision == Precision::f32 || launch.unit(precision) == UnitKind::matrix;
}

template <class Target>
Kernel spin_kernel(const Launcher<Target>& launch, const PeakFlops& op) {
  const Index blocks = 12 * launch.processors;  // Whole waves, however many of them a processor holds.
  const Index turns = divide_up(op.count, blocks * 2 * 128 * 128 * 4 * chunk_elements(float_type(op.dtype)));
  return {"flopwatch spin", [=](const Arguments& arguments) {
            launch.with_unit(precision_of(op), [&](auto unit) {
              launch(blocks, Spin<decltype(unit)>{turns, 0, arguments.get<float>("sink")});
            });
          }};
}

/// Some matrix units reach their peak only with instructions that the library has and our kernels lack. So a
/// product of zeros, in the workspace, is a probe too.
inline Kernels library_peak_kernels(const Vendors& vendors, const PeakFlops& op) {
  Matmul cube{.m = 256, .n = 256, .k = 256, .transpose_b = true, .dtype = op.dtype, .math = op.math};
  while (cube.flops() < op.count) {
    Index& shortest = cube.m < cube.k ? cube.m : cube.n;
    (cube.k <= shortest ? cube.k : shortest) *= 2;
  }
  const Index bytes = cube.k * std::max(cube.m, cube.n) * size_of(float_type(op.dtype));
  Kernels kernels;
  for (const VendorProduct& product : VendorOffers(vendors, Op(cube)).products) {
    if (kernels.size() == 2) break;
    Kernel& kernel = kernels.emplace_back(
        Kernel{.name = product.name, .workspace_bytes = product.workspace_bytes, .vendor = true});
    const Index a = reserve_workspace(kernel, bytes);
    const Index b = reserve_workspace(kernel, bytes);
    const Index c = reserve_workspace(kernel, bytes);
    kernel.run = [=](const Arguments& arguments) {
      void* const all = arguments.workspace;
      product.run({.first = offset_by(all, a),
                   .second = offset_by(all, b),
                   .output = offset_by(all, c),
                   .workspace = all});
    };
  }
  return kernels;
}

template <class Target>
Kernel make_kernel(const Launcher<Target>& launch, const Stream& op) {
  const Index chunks = op.bytes / 16;
  const Index pieces = divide_up(chunks, StreamPieces::piece_chunks);
  return {"flopwatch stream", [=](const Arguments& arguments) {
            constexpr Index most_blocks = Index{1} << 30;
            const Index at_once = std::max<Index>(most_blocks / pieces, 1);
            for (Index done = 0; done < op.passes; done += at_once) {
              launch(pieces * std::min(at_once, op.passes - done),
                     StreamPieces{arguments.get<Chunk>("x"), chunks, Divisor(pieces), op.write});
            }
          }};
}

inline bool library_reaches_peak(const Vendors& vendors, const Chip& chip, Precision precision) {
  return std::ranges::any_of(vendors.matmul, [](const auto& library) { return bool{library.products}; }) &&
         chip.matrix_types.contains(precision_text(precision));
}

}  // namespace flopwatch::detail::gpu
