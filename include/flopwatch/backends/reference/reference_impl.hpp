#pragma once

#include <memory>

#include "flopwatch/backends/host/cpu_info.hpp"
#include "flopwatch/backends/reference.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/backends/reference/provider.hpp"

namespace flopwatch {

FLOPWATCH_API Reference::Reference() : info_(detail::cpu_info("reference", 1)) {
  info_.threading = "sequential";
  info_.libraries = {{"Eigen", detail::reference::eigen_version()}};
  info_.warnings.add(
      WarningCode::reference_backend,
      "the reference backend is slow, and its rates understate this CPU; use oneDNN 3 to measure it");
  info_.emulated = {DType::f16, DType::bf16};
  set_provider(std::make_shared<detail::reference::Provider>());
  // The type of a user's op is not known here, so it runs through the reference that the Op holds.
  registry().add_any(
      [](const Op& op) { return Kernels{detail::reference::make_kernel(op, op.reference(), DType::f64)}; },
      [](const Op& op) { return op.reference() != nullptr && !detail::BuiltInOps::contains(op); });
}

}  // namespace flopwatch
