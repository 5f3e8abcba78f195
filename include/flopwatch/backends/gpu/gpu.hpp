#pragma once

// A whole GPU backend: a device, with the shared kernels and a vendor's libraries. This file is plain C++.

#include <functional>

#include "flopwatch/backends/gpu/device.hpp"
#include "flopwatch/device/provider.hpp"
#include "flopwatch/ops/parse.hpp"

namespace flopwatch::detail::gpu {

struct Vendors;

template <class Target>
class Provider;

/// `Target` is the compiler's side of `Runtime`. It must be complete only where gpu_impl.hpp is included.
template <class Runtime, class Target>
class Gpu : public WithProvider<Device<Runtime>, Provider<Target>> {
 public:
  using Options = typename Device<Runtime>::Options;
  /// Gives the libraries, bound to a stream. That variable outlives them, and a capture may change it.
  using MakeVendors = std::function<Vendors(const typename Runtime::Stream&)>;

  Gpu(const Options& options, const MakeVendors& make_vendors);
};

}  // namespace flopwatch::detail::gpu
