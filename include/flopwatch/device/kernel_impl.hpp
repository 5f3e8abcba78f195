#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>

#include "flopwatch/device/kernel.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API void KernelRegistry::add_any(std::function<Kernels(const Op&)> make,
                                           std::function<bool(const Op&)> accepts) {
  providers_.push_back({std::move(make), std::move(accepts)});
}

FLOPWATCH_API bool KernelRegistry::supports(const Op& op) const {
  return std::ranges::any_of(providers_, [&](const Provider& provider) { return provider.accepts(op); });
}

FLOPWATCH_API Kernels KernelRegistry::kernels(const Op& op, Kernels all) const {
  const std::size_t first = all.size();
  for (const Provider& provider : providers_) {
    if (provider.accepts(op)) std::ranges::move(provider.make(op), std::back_inserter(all));
  }
  for (std::size_t i = first; i < all.size(); ++i) all[i].from_user = !all[i].vendor;
  return all;
}

namespace detail {

FLOPWATCH_API Kernel packing_in_each_run(Kernel kernel, Packing packing, std::size_t position) {
  const Index offset = reserve_workspace(kernel, packing.bytes);
  kernel.run = [run = std::move(kernel.run), pack = std::move(packing.run), position,
                offset](Arguments arguments) {
    void* const packed = offset_by(arguments.workspace, offset);
    pack(arguments.pointers[position], packed);
    arguments.pointers[position] = packed;
    run(arguments);
  };
  return kernel;
}

FLOPWATCH_API Kernel pack_unless_constant(Kernel kernel, const Op& op) {
  if (!kernel.packing) return kernel;
  const std::optional<std::size_t> position = op.position(kernel.packing->operand);
  if (!position)
    bad_input("the kernel ", kernel.name, " packs ", in_quotes(kernel.packing->operand),
              ", which is no operand of ", op.text());
  if (op.operands()[*position].constant) return kernel;
  Packing packing = std::move(*kernel.packing);
  kernel.packing.reset();
  return packing_in_each_run(std::move(kernel), std::move(packing), *position);
}

}  // namespace detail

}  // namespace flopwatch
