#pragma once

// The GPU backend on the emulator. Its kernels are compiled once, in backend.cpp.

#include <functional>

#include "emulator/runtime.hpp"
#include "flopwatch/backends/gpu/device.hpp"
#include "flopwatch/kernels/gpu/library/library.hpp"

namespace flopwatch::test::emulator {

using Device = detail::gpu::Device<Runtime>;
using MakeVendors = std::function<detail::gpu::Vendors(const Runtime::Stream&)>;

Device make_gpu(const Device::Options& options, const MakeVendors& make_vendors);

/// With our own kernels alone.
inline Device make_gpu(int device, bool graphs = true) {
  return make_gpu({.device = device, .graphs = graphs, .vendor = false}, {});
}

}  // namespace flopwatch::test::emulator
