#pragma once

// The GPU backend on the emulator. Its kernels are compiled once, in backend.cpp.

#include <functional>

#include "emulator/runtime.hpp"
#include "flopwatch/backends/gpu/gpu.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"

namespace flopwatch::test::emulator {

struct Target;

using Device = detail::gpu::Device<Runtime>;
using Gpu = detail::gpu::Gpu<Runtime, Target>;
using MakeVendors = Gpu::MakeVendors;

Gpu make_gpu(const Device::Options& options, const MakeVendors& make_vendors);

/// With our own kernels alone.
inline Gpu make_gpu(int device, bool graphs = true) {
  return make_gpu({.device = device, .graphs = graphs, .vendor = false}, {});
}

}  // namespace flopwatch::test::emulator
