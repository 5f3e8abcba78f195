#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <dnnl.hpp>
#include <optional>

#include "flopwatch/backends/host/host_device.hpp"
#include "flopwatch/backends/onednn/candidates.hpp"
#include "flopwatch/device/backend.hpp"
#include "flopwatch/device/tensor.hpp"
#include "flopwatch/kernels/cpu/roofs/kernels.hpp"

namespace flopwatch {

struct OnednnOptions {
  /// Unset: the CPUs that the process may use, by its affinity and its cgroup's quota, or OMP_NUM_THREADS if
  /// less.
  std::optional<int> threads{};
  /// Leaves out our own matmul and convolution kernels, to measure oneDNN's alone.
  bool vendor_only = false;
};

/// The tuned CPU backend, for f32, f16 and bf16.
class Onednn : public detail::HostDevice {
 public:
  static constexpr int max_threads = 1024;

  Onednn() : Onednn(OnednnOptions{}) {}

  explicit Onednn(const OnednnOptions& options) {
    const int cpus = detail::usable_cpus();
    const int threads = choose_threads(options.threads, cpus);
    const dnnl::version_t& version = *dnnl::version();
    info_ = {.backend = "onednn",
             .device = detail::cpu_name(),
             .threads = threads,
             .threading = version.cpu_runtime == DNNL_RUNTIME_SEQ ? "sequential" : "OpenMP",
             .clock = "wall",
             .libraries = {{"oneDNN", detail::concat(version.major, '.', version.minor, '.', version.patch)}},
             .cache_bytes = detail::last_cache_bytes()};
    if (options.vendor_only) info_.settings["vendor_only"] = "true";
    for (const DType dtype : {DType::f16, DType::bf16}) {
      if (!detail::onednn::has_instructions(dtype)) info_.emulated.push_back(dtype);
    }
    detail::add_crowding_warning(info_, cpus);
#ifndef __OPTIMIZE__
    info_.warnings.emplace_back(
        "this program was compiled without optimisation, which slows flopwatch's own kernels; use -O2");
#endif
    // Starts the threads now, so that their stacks count when the free memory is read.
    detail::parallel_for(threads, threads, [](Index, Index) {});
    const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    const detail::onednn::Context context{engine, dnnl::stream(engine), threads};
    registry().add_any(
        [context, options](const Op& op) {
          return detail::onednn::candidates(context, op, options.vendor_only);
        },
        detail::onednn::supports);
    detail::add_roof_probes(registry(), threads);
  }

  [[nodiscard]] const DeviceInfo& info() const { return info_; }

  /// On all threads, since this is also the first touch of new pages.
  void fill(void* target, std::uint8_t byte, Index bytes) const {
    constexpr Index piece = Index{2} << 20;
    detail::parallel_for(info_.threads.value_or(1), detail::divide_up(bytes, piece), [&](Index i, Index) {
      std::memset(detail::offset_by(target, i * piece), byte,
                  detail::to_size(std::min(piece, bytes - (i * piece))));
    });
  }

 private:
  static int choose_threads(std::optional<int> asked, [[maybe_unused]] int cpus) {
    if (asked) detail::require_between("the thread count", *asked, 1, max_threads);
    int most = 1;
    int usual = 1;
#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP
    if (omp_in_parallel() == 0) most = std::min(omp_get_thread_limit(), max_threads);
    usual = std::min(cpus, most);
    if (detail::environment_variable("OMP_NUM_THREADS")) usual = std::min(usual, omp_get_max_threads());
#endif
    if (asked.value_or(usual) > most) {
      detail::cannot_run(
          "oneDNN can use only ", most, " of the ", asked.value_or(usual),
          " threads: it is a sequential build, OMP_THREAD_LIMIT is set, or this is inside a parallel region");
    }
    return asked.value_or(usual);
  }

  DeviceInfo info_;
};

static_assert(Backend<Onednn>);

}  // namespace flopwatch
