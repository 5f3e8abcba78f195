#pragma once

#include "flopwatch/device/provider.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

template <class Ops, class Provider>
bool provides(const Provider& provider, const Op& op) {
  return Ops::visit(op, false, [&](const auto& description) { return provider.accepts(description, op); });
}

template <class Ops, class Provider>
Kernels provided_kernels(const Provider& provider, const Op& op) {
  return Ops::visit(op, Kernels{}, [&](const auto& description) {
    return provider.accepts(description, op) ? provider.kernels(description, op) : Kernels{};
  });
}

}  // namespace flopwatch::detail

/// Compiles all of a provider's kernels, for the files that see only provider.hpp.
#define FLOPWATCH_COMPILE_PROVIDER(...)                                                       \
  template bool flopwatch::detail::provides<flopwatch::detail::AllOps>(const __VA_ARGS__&,    \
                                                                       const flopwatch::Op&); \
  template flopwatch::Kernels flopwatch::detail::provided_kernels<flopwatch::detail::AllOps>( \
      const __VA_ARGS__&, const flopwatch::Op&)
