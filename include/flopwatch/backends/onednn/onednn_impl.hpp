#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <dnnl.hpp>
#include <memory>
#include <optional>

#include "flopwatch/backends/host/cpu_info.hpp"
#include "flopwatch/backends/onednn.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/backends/onednn/provider.hpp"
#include "flopwatch/kernels/cpu/waits.hpp"

namespace flopwatch {

namespace detail::onednn {

inline int choose_threads(std::optional<int> asked) {
  if (asked) require_between("the thread count", *asked, 1, Onednn::max_threads);
  int most = 1;
  int usual = 1;
#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP
  if (omp_in_parallel() == 0) most = std::min(omp_get_thread_limit(), Onednn::max_threads);
  usual = std::min(usable_cpus(), most);
  if (environment_variable("OMP_NUM_THREADS")) usual = std::min(usual, omp_get_max_threads());
#endif
  if (asked.value_or(usual) > most) {
    cannot_run(
        "oneDNN can use only ", most, " of the ", asked.value_or(usual),
        " threads: it is a sequential build, OMP_THREAD_LIMIT is set, or this is inside a parallel region");
  }
  return asked.value_or(usual);
}

}  // namespace detail::onednn

FLOPWATCH_API Onednn::Onednn(const OnednnOptions& options) {
  const int threads = detail::onednn::choose_threads(options.threads);
  const dnnl::version_t& version = *dnnl::version();
  info_ = detail::cpu_info("onednn", threads);
  info_.threading = version.cpu_runtime == DNNL_RUNTIME_SEQ ? "sequential" : "OpenMP";
  info_.libraries["oneDNN"] = detail::concat(version.major, '.', version.minor, '.', version.patch);
  if (options.vendor_only) info_.settings["vendor_only"] = "true";
  for (const DType dtype : {DType::f16, DType::bf16}) {
    if (!detail::onednn::has_instructions(dtype)) info_.emulated.push_back(dtype);
  }
#ifndef __OPTIMIZE__
  info_.warnings.add(
      WarningCode::unoptimized,
      "this program was compiled without optimisation, which slows flopwatch's own kernels; use -O2");
#endif
  waits_ = std::make_shared<detail::WaitPolicy>(threads);
  // Starts the threads now, so that their stacks count when the free memory is read.
  detail::parallel_for(threads, threads, [](Index, Index) {});
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  set_provider(std::make_shared<detail::onednn::Provider>(
      detail::onednn::Context{engine, dnnl::stream(engine), threads}, options.vendor_only));
}

FLOPWATCH_API void Onednn::adapt_waits() const { waits_->adapt(); }

FLOPWATCH_API void Onednn::fill(void* target, std::uint8_t byte, Index bytes) const {
  constexpr Index piece = Index{2} << 20;
  detail::parallel_for(info_.threads.value_or(1), detail::divide_up(bytes, piece), [&](Index i, Index) {
    std::memset(detail::offset_by(target, i * piece), byte,
                detail::to_size(std::min(piece, bytes - (i * piece))));
  });
}

}  // namespace flopwatch
