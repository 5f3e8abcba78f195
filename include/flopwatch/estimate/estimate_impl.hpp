#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/core/result_id.hpp"
#include "flopwatch/core/sorting.hpp"
#include "flopwatch/estimate/estimate.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/estimate/workload_counts.hpp"
#include "flopwatch/probes/known_devices.hpp"

namespace flopwatch {

namespace detail {

inline void require_valid(const DeviceSpec& device) {
  const auto require = [&](std::string_view name, const auto& value) {
    if (value && !(is_finite(static_cast<double>(*value)) && *value > 0))
      bad_input("the ", name, " of ", in_quotes(device.name), " is ", *value,
                "; it must be above 0, or absent");
  };
  require("f32 rate", device.f32_flops_per_second);
  require("tf32 rate", device.tf32_flops_per_second);
  require("f16 rate", device.f16_flops_per_second);
  require("bf16 rate", device.bf16_flops_per_second);
  require("int8 rate", device.int8_ops_per_second);
  require("bandwidth", device.bytes_per_second);
  require("bandwidth of reads", device.read_bytes_per_second);
  require("memory", device.memory_bytes);
  require("cache", device.cache_bytes);
}

/// Estimates one workload on any number of devices. It counts once for each kind of device and batch.
class Estimator {
 public:
  /// The counter must outlive it.
  template <class Counter>
  explicit Estimator(const Counter& counter)
      : count_([&counter](bool on_cpu) { return counter.counts(on_cpu); }),
        plan_([&counter](bool on_cpu, Index batch) { return counter.memory(on_cpu, batch); }) {}

  std::vector<Result> on(std::span<const DeviceSpec> devices) {
    std::vector<Result> results;
    for (const DeviceSpec& device : devices) results.push_back(on(device));
    return results;
  }

 private:
  Result on(const DeviceSpec& device) {
    require_valid(device);
    const bool on_cpu = is_cpu(device);
    if (!counts_.contains(on_cpu)) counts_.emplace(on_cpu, count_(on_cpu));
    const WorkloadCounts& counts = counts_.at(on_cpu);
    Result result = counts.result;
    set_header(result, counts.result.name, counts.result.dtype,
               {.device = device.name, .threads = device.threads, .memory_bytes = device.memory_bytes});
    extend_id(result.id, "bound on " + device.name);
    result.upper_bound = true;
    result.peak_memory_bytes = counts.memory.peak();
    if (device.memory_bytes) set_fit(result, counts.memory, on_cpu, *device.memory_bytes);
    set_bound(result, counts, device);
    return result;
  }

  static std::string missing_rate(const DeviceSpec& device, const std::string& type) {
    if (type == "f64") return "no device has an f64 rate; use another type";
    if (!device.bytes_per_second)
      return device.measured ? "its results have no roof for main memory; measure it again"
                             : "its bandwidth is not known; give it in a CSV file";
    return device.measured
               ? concat("its results have no roof for ", type, "; measure it in that type, or use another")
               : concat("its ", type, " rate is not known; give it in a CSV file, or use another type");
  }

  static void set_bound(Result& result, const WorkloadCounts& counts, const DeviceSpec& device) {
    const std::optional<double> peak = peak_for(device, result.dtype);
    if (!peak || !device.bytes_per_second) {
      result.status = Status::skipped;
      result.reason = missing_rate(device, result.dtype);
      return;
    }
    const DeviceLimits limits{*peak,
                              device.int8_ops_per_second,
                              *device.bytes_per_second,
                              static_cast<double>(most_cache_bytes(device)),
                              is_cpu(device),
                              device.read_bytes_per_second};
    const LeastTime first = least_time(counts.steps, limits);
    const LeastTime rest = least_time(counts.decode, limits);
    const double seconds = (first + rest).total();
    if (!(seconds > 0) || !is_finite(counts.items / seconds)) {
      result.status = Status::skipped;
      result.reason = "no roof bounds it, since it has no products and stays in the caches";
      return;
    }
    result.items_per_second = counts.items / seconds;
    result.roofline = roofline_at(first + rest, limits);
    if (result.settings.contains("rows")) result.epochs_per_minute = 60 / seconds;
    result.warnings.append(device.warnings);
    add_caveats(result, counts, limits);
    if (!result.generation) return;
    Generation& figures = *result.generation;
    const auto batch = static_cast<double>(result.batch.value_or(1));
    result.prefill_tokens_per_second = batch * static_cast<double>(figures.prompt_tokens) / first.total();
    figures.prefill_roofline = roofline_at(first, limits);
    if (figures.output_tokens == 1) return;
    result.decode_tokens_per_second = batch * static_cast<double>(figures.output_tokens - 1) / rest.total();
    figures.decode_roofline = roofline_at(rest, limits);
  }

  static void add_caveats(Result& result, const WorkloadCounts& counts, const DeviceLimits& limits) {
    double direct = 0;
    double winograd = 0;
    bool int8 = false;
    for (const StepNeeds& step : counts.steps) {
      for (const KernelNeeds& kernel : step.kernels) {
        direct += step.steps * kernel.flops;
        winograd += step.steps * kernel.winograd_flops;
        int8 = int8 || kernel.int8;
      }
    }
    if (!limits.winograd && winograd < 0.99 * direct) {
      add_warning(result.warnings, WarningCode::winograd_bound,
                  {"the bound is for direct convolutions. Winograd's algorithm would save ",
                   format_percent(1 - (winograd / direct)),
                   " of the FLOPs, so a library that uses it can pass the bound"});
    }
    if (int8 && !limits.int8_ops_per_second) {
      add_warning(
          result.warnings, WarningCode::loose_bound,
          {"the rate for 8-bit integers is not known, so only memory bounds the 4-bit products, and the "
           "bound is loose; use the results of a generation with 4-bit weights"});
    }
  }

  void set_fit(Result& result, const Footprint& memory, bool on_cpu, Index has) {
    result.fits = memory.total() <= has;
    if (*result.fits) {
      // A driver's context, a display or an operating system takes about a tenth of a small device.
      if (memory.total() > has - (has / 10)) {
        add_warning(result.warnings, WarningCode::fits_narrowly,
                    {"it fits narrowly: a run asks for ", format_bytes(memory.total()),
                     " to be free, and the system keeps some of the ", format_bytes(has)});
      }
      return;
    }
    const std::string advice = batch_advice(result.batch.value_or(1), has, [&](Index batch) {
      if (!footprints_.contains({on_cpu, batch}))
        footprints_.emplace(std::pair(on_cpu, batch), plan_(on_cpu, batch));
      return footprints_.at({on_cpu, batch});
    });
    add_warning(result.warnings, WarningCode::does_not_fit,
                {"it ", need_text(memory), " of ", format_bytes(has), ". ", advice});
  }

  std::function<WorkloadCounts(bool)> count_;
  std::function<Footprint(bool, Index)> plan_;
  std::map<bool, WorkloadCounts> counts_;
  std::map<std::pair<bool, Index>, Footprint> footprints_;
};

}  // namespace detail

FLOPWATCH_API std::vector<Result> estimate(const std::vector<DeviceSpec>& devices, const Network& network,
                                           Mode mode, DType dtype, const RunOptions& options) {
  const detail::NetworkCounter counter(network, dtype, mode, options);
  return detail::Estimator(counter).on(devices);
}

FLOPWATCH_API std::vector<Result> estimate(const std::vector<DeviceSpec>& devices, const Llama& model,
                                           std::optional<DType> dtype, const GenerateOptions& options) {
  const detail::GenerationCounter counter(model, dtype, options);
  return detail::Estimator(counter).on(devices);
}

FLOPWATCH_API void sort_estimates(std::vector<Result>& estimates) {
  detail::sort_by(estimates, [](const Result& result) {
    return std::tuple(!result.items_per_second, result.fits == false, !result.fits,
                      -result.items_per_second.value_or(0));
  });
}

}  // namespace flopwatch
