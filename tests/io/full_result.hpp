#pragma once

#include <string>

#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch::test {

inline Machine full_machine() {
  return {"a CPU",
          "avx2",
          4,
          1 << 30,
          "an OS",
          "gcc 12",
          {{"Eigen", "3.4.0"}},
          {{"OMP_NUM_THREADS", "2"}},
          "-O2",
          "optimized",
          "0.1.0"};
}

/// No member has its default.
inline Result full_result(const std::string& name = "n") {
  Result result{.id = name,
                .name = name,
                .reason = "r",
                .warnings = {"w1", "w2"},
                .backend = "b",
                .device = "d",
                .dtype = "f32",
                .threads = 2,
                .threading = "OpenMP",
                .implementation = "k",
                .fallback = true,
                .emulated = true,
                .batch = 3,
                .item_unit = "rows",
                .settings = {{"key", ""}},
                .cache = "cold",
                .fill = "dense random",
                .flush_to_zero = true,
                .libraries = {{"Eigen", "3.4.0"}},
                .clock = "wall",
                .seconds = {12766.912345678,
                            0.30000000000000004,
                            2e4,
                            {0.5, 5e-324},
                            0.375,
                            StopReason::time_limit,
                            0.125,
                            0.6,
                            0.7,
                            0.8,
                            4},
                .preparation_seconds = 5,
                .loop_seconds = 14,
                .end_to_end_seconds = 22,
                .laps = 19,
                .clock_hertz = 23,
                .items_per_second = 6,
                .flops = 7,
                .bytes = 8,
                .flops_per_second = 9,
                .bytes_per_second = 10,
                .peak_memory_bytes = 9'007'199'254'740'993,
                .check = Check{true, 0.25, 12, "m", Tolerance{0.5, 0.125}, 7},
                .roofline = Roofline{17, 18, 0.75, Bound::memory, true, 20, 21, 41, 42},
                .versus = Versus{"base", Verdict::slower, {0.9, 0.8, 0.95}, false},
                .parameters = 13,
                .losses = {1.5},
                .skipped_steps = 24,
                .loss_scale = 25,
                .epochs_per_minute = 26,
                .profile = {{"l", "forward", "o", "i", 15, 16, 0.5, "m"}},
                .tokens = {{27, 28}, {29, 30}},
                .prefill_tokens_per_second = 31,
                .decode_tokens_per_second = 32};
  result.generation = {33, 34, "f16",           result.seconds,  35, result.seconds,
                       36, 37, result.roofline, result.roofline, 38, 39,
                       40};
  result.generation->compute_roofs = {{"int8", 57}};
  result.energy = {"rapl", "package-0", true, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54};
  result.energy_reason = "e";
  result.label = "a label";
  result.device_memory_bytes = 55;
  result.device_cache_bytes = 56;
  result.upper_bound = true;
  result.fits = false;
  result.count = 58;
  result.parallel = {"data", "MPI", {{65, "a device", 66, 67, 68, 69}}, 70, 71, 72, 73, 74, 75};
  result.replay = {59, 60, 61, 62, 63, 64, {"a change"}};
  result.rejected_kernels = {{"an op", "a kernel", "a reason"}};
  result.roofline_reason = "why";
  result.cpu_seconds = 76;
  result.probe_memory_bytes = 99;
  result.gpu_launches = 100;
  result.gpu_bytes = 101;
  result.arithmetic = "tf32";
  result.warnings.add(WarningCode::drift, "drifted");
  result.busy = {76, 77, 78, 79, 80};
  result.counters = {81, 82, 83, 84, 85, 86, 0.5};
  result.gpu_kernels = {{"a kernel", 87, 88, 89, 90, 91, 92, 0.25}};
  result.counters_reason = "why not";
  result.placing = {RankOutcome::out_of_time, 93};
  result.tuned_op = "an op";
  result.repeats = {{0.75, 1}, {1.25}};
  return result;
}

}  // namespace flopwatch::test
