#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/core/version.hpp"
#include "flopwatch/probes/machine.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/system/all.hpp"

namespace flopwatch {

namespace detail {

/// Those of the processor's features that decide which kernels a library picks.
inline std::string kernel_instruction_sets(const std::vector<std::string>& features) {
  constexpr std::string_view relevant =
      "sse4_2 avx avx2 fma f16c avx_vnni avx512f avx512bw avx512vl avx512_vnni avx512_bf16 avx512_fp16 "
      "amx_int8 amx_bf16 amx_fp16 asimd asimdhp asimddp i8mm bf16 sve sve2 sme sme2";
  std::vector<std::string> present;
  for (const std::string& name : split_fields(relevant)) {
    if (has_field(features, name)) present.push_back(name);
  }
  return join(present, " ");
}

/// A list of libraries without their folders, which may name the user.
inline std::string library_file_names(std::string_view list) {
  std::vector<std::string> names = split_fields(list, ": ");
  for (std::string& name : names) name.erase(0, name.rfind('/') + 1);
  return join(names, " ");
}

/// Variables are listed by name, not by prefix, because others with the same prefixes hold paths.
inline std::map<std::string, std::string> speed_environment() {
  constexpr std::string_view names =
      "OMP_NUM_THREADS OMP_THREAD_LIMIT OMP_DYNAMIC OMP_PROC_BIND OMP_PLACES OMP_SCHEDULE OMP_WAIT_POLICY "
      "GOMP_CPU_AFFINITY GOMP_SPINCOUNT KMP_AFFINITY KMP_BLOCKTIME KMP_HW_SUBSET "
      "MKL_NUM_THREADS OPENBLAS_NUM_THREADS GLIBC_TUNABLES MALLOC_CONF "
      "ONEDNN_MAX_CPU_ISA ONEDNN_CPU_ISA_HINTS ONEDNN_DEFAULT_FPMATH_MODE ONEDNN_PRIMITIVE_CACHE_CAPACITY "
      "ONEDNN_VERBOSE DNNL_MAX_CPU_ISA DNNL_CPU_ISA_HINTS DNNL_DEFAULT_FPMATH_MODE "
      "DNNL_PRIMITIVE_CACHE_CAPACITY DNNL_VERBOSE "
      "CUDA_VISIBLE_DEVICES CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING CUBLAS_WORKSPACE_CONFIG "
      "NVIDIA_TF32_OVERRIDE HIP_VISIBLE_DEVICES HIP_LAUNCH_BLOCKING ROCR_VISIBLE_DEVICES MIOPEN_FIND_MODE";
  std::map<std::string, std::string> variables;
  for (const std::string& name : split_fields(names)) {
    if (const std::optional<std::string> value = environment_variable(name.c_str())) variables[name] = *value;
  }
  if (const std::optional<std::string> preloaded = environment_variable("LD_PRELOAD")) {
    variables["LD_PRELOAD"] = library_file_names(*preloaded);
  }
  return variables;
}

FLOPWATCH_API std::string version_text() {
  return concat(FLOPWATCH_VERSION_MAJOR, '.', FLOPWATCH_VERSION_MINOR, '.', FLOPWATCH_VERSION_PATCH);
}

FLOPWATCH_API Machine probe_machine_at(std::string_view root, const Build& build) {
  Machine machine;
  machine.flopwatch = version_text();
  machine.cpu = cpu_name(root);
  machine.instruction_sets = kernel_instruction_sets(cpu_features(root));
  machine.cpus = usable_cpus(root);
  machine.memory_bytes = total_memory_bytes(root);
  const std::string distribution = distribution_name(root);
  machine.os = distribution.empty() ? kernel_name() : concat(distribution, ", ", kernel_name());
  machine.compiler = build.compiler;
  machine.compiler_flags = join(split_fields(build.flags), " ");
  machine.build = build.features;
  machine.environment = speed_environment();
  return machine;
}

}  // namespace detail

FLOPWATCH_API Machine probe_machine(const detail::Build& build) {
  return detail::probe_machine_at({}, build);
}

}  // namespace flopwatch
