#pragma once

#include <Eigen/Core>
#include <string>

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/backends/reference/eigen_view.hpp"
#include "flopwatch/backends/reference/kernel.hpp"
#include "flopwatch/device/backend.hpp"
#include "flopwatch/device/tensor.hpp"
#include "flopwatch/kernels/cpu/roofs/kernels.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch {

/// Plain code on Eigen, on one thread: the oracle in double, and the fallback where there is no other
/// backend. It runs every floating-point type, and any op that has a `reference` member. Its kernels allocate
/// as they run.
class Reference : public detail::HostDevice {
 public:
  Reference() {
    detail::add_roof_probes(registry(), 1);
    registry().add_any([](const Op& op) { return Kernels{detail::reference::make_kernel(op)}; },
                       [](const Op& op) {
                         return detail::reference::find_function<double>(op) != nullptr &&
                                !detail::wants_tf32(op);
                       });
  }

  [[nodiscard]] const DeviceInfo& info() const { return info_; }

 private:
  static std::string eigen_version() {
#ifdef EIGEN_PATCH_VERSION  // From Eigen 5 on, the world version stays at 3 and is no part of the number.
    return detail::concat(EIGEN_MAJOR_VERSION, '.', EIGEN_MINOR_VERSION, '.', EIGEN_PATCH_VERSION);
#else
    return detail::concat(EIGEN_WORLD_VERSION, '.', EIGEN_MAJOR_VERSION, '.', EIGEN_MINOR_VERSION);
#endif
  }

  DeviceInfo info_{
      .backend = "reference",
      .device = detail::cpu_name(),
      .threads = 1,
      .threading = "sequential",
      .clock = "wall",
      .libraries = {{"Eigen", eigen_version()}},
      .warnings =
          {"the reference backend is slow, and its rates understate this CPU; use oneDNN 3 to measure it"},
      .cache_bytes = detail::last_cache_bytes(),
      .emulated = {DType::f16, DType::bf16}};
};

static_assert(Backend<Reference>);

}  // namespace flopwatch
