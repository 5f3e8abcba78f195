#pragma once

// A provider holds the kernels that a backend has built in. It has `accepts(description, op)` and
// `kernels(description, op)` for each type of op, and only those for the ops on a list are compiled.

#include <memory>
#include <utility>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/device/kernel.hpp"
#include "flopwatch/ops/catalog.hpp"
#include "flopwatch/ops/digest.hpp"
#include "flopwatch/ops/roof_probes.hpp"

namespace flopwatch::detail {

/// The ops that the library itself asks of a backend, for its roofs and for a quicker check.
using ProbeOps = OpList<PeakFlops, Stream, Digest>;

using AllOps = ProbeOps::After<BuiltInOps>;

// `Ops` is an OpList. These two state no concept, since g++ and HIP's clang would give them different
// symbols.

template <class Ops, class Provider>
bool provides(const Provider& provider, const Op& op);

template <class Ops, class Provider>
Kernels provided_kernels(const Provider& provider, const Op& op);

/// A device with a provider's kernels, which come before those of its registry. The provider's type may be
/// incomplete.
template <class Device, class Provider>
class WithProvider : public Device {
 public:
  template <AnyOpList Ops = AllOps>
  [[nodiscard]] bool supports(const Op& op) const {
    return provides<Ops>(*provider_, op) || Device::supports(op);
  }

  template <AnyOpList Ops = AllOps>
  [[nodiscard]] Kernels kernels(const Op& op) const {
    return Device::kernels_after([&] { return provided_kernels<Ops>(*provider_, op); }, op);
  }

 protected:
  using Device::Device;

  void set_provider(std::shared_ptr<const Provider> provider) { provider_ = std::move(provider); }

 private:
  std::shared_ptr<const Provider> provider_;
};

}  // namespace flopwatch::detail

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/device/provider_impl.hpp"
#endif
