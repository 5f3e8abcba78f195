#pragma once

// The steps that every benchmark of one op is made of.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/energy_choice.hpp"
#include "flopwatch/bench/op/op_counters.hpp"
#include "flopwatch/bench/op/op_demand.hpp"
#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/bench/op/roof_check.hpp"
#include "flopwatch/bench/op/timed_check.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/bench/watched_measure.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/device/counted_backend.hpp"
#include "flopwatch/harness/measure.hpp"
#include "flopwatch/probes/device_roofline.hpp"
#include "flopwatch/tune/choose_kernel.hpp"

namespace flopwatch::detail {

/// The conventional count can give a rate above the device's peak.
inline void add_skipped_flops_warning(Result& result, const Op& op, const Kernel& kernel) {
  if (!result.flops || !result.flops_per_second) return;
  const double needed = roof_flops(op, kernel.flops) / *result.flops;
  if (needed >= 0.9) return;
  const bool saved = roof_flops(op, kernel.flops) < roof_flops(op, std::nullopt);
  result.warnings.add(
      WarningCode::skipped_flops,
      concat(format_percent(1 - needed), " of the FLOPs counted are ",
             saved ? "saved by the kernel's algorithm" : "taps on padding, which a kernel may skip",
             "; the rest ran at ", format_si(needed * *result.flops_per_second, "FLOP/s")));
}

inline Work work_of(const Op& op) {
  const std::optional<Index> flops = op.flops();
  return {.flops = flops ? std::optional(static_cast<double>(*flops)) : std::nullopt,
          .bytes = static_cast<double>(op.bytes())};
}

inline void set_op_header(Result& result, const Op& op, const DeviceInfo& info,
                          const BenchmarkOptions& options, std::string_view id_name = {}) {
  result.cache = enum_name(options.cache);
  if (options.cache != Cache::hot) result.settings["cache"] = result.cache;
  if (!options.kernel.empty()) result.settings["kernel"] = options.kernel;
  set_header(result, op_name(op), precision_name(op.dtype(), math_of(op)), info, id_name);
}

inline void keep_named(Kernels& kernels, const std::string& part, const Op& op) {
  std::vector<std::string> names;
  for (const Kernel& kernel : kernels) names.push_back(in_quotes(kernel.name));
  const bool is_whole_name = std::ranges::count(kernels, part, &Kernel::name) > 0;
  std::erase_if(kernels, [&](const Kernel& kernel) {
    return is_whole_name ? kernel.name != part : kernel.name.find(part) == std::string::npos;
  });
  if (kernels.empty())
    cannot_run(op.text(), ": no kernel's name contains ", in_quotes(part), "; the kernels are ",
               join(names, ", "));
}

inline bool is_right(const Choice& choice) { return !choice.check || choice.check->passed; }

inline void note_throw(Choice& choice, const std::exception& error) {
  choice.check = thrown_check(error);
  choice.threw = true;
}

class OpBench {
 public:
  /// Throws before it allocates, if the op and `rotations` copies for a cold cache do not fit.
  OpBench(const AnyBackend& device, const Op& op, const BenchmarkOptions& options, Index rotations = 1)
      : options_(&options),
        device_(admitted(device, op, rotations)),
        buffers_(device_.counting(), op),
        sensor_(chosen_sensor(options.energy, device.info(), false)) {
    if (SensorParts(sensor_).gauge == nullptr && options.energy.enabled != false)
      sensor_ = options.measure.sensor;
    if (!options.measure.once) sensor_.idle_watts(options.measure.stop);  // Before the search heats it.
    if (const std::optional<int> threads = device.info().threads) wait_for_idle_threads(*threads);
    start_ = std::chrono::steady_clock::now();
  }

  [[nodiscard]] OpBuffers& buffers() { return buffers_; }

  /// Ids then come from `op`, and so do not depend on whether a candidate packs its weights.
  void identify_as(const Op& op) { identity_ = op_name(op); }

  /// The backend's fastest right kernel. For a profiler it takes the first, and runs none.
  Choice choose(bool vendor_only) {
    Search search = this->search();
    search.narrow = [&](Kernels& kernels) {
      if (vendor_only && (buffers_.op().flops() || std::ranges::any_of(kernels, &Kernel::vendor))) {
        const std::string why = kernels.empty() ? "" : kernels.front().fallback;
        std::erase_if(kernels, [](const Kernel& kernel) { return !kernel.vendor; });
        if (kernels.empty()) {
          cannot_run(buffers_.op().text(), ": ",
                     why.empty() ? "the vendor's library has no kernel for this" : why,
                     "; choose another baseline");
        }
      }
      if (!options_->kernel.empty()) keep_named(kernels, options_->kernel, buffers_.op());
    };
    if (!options_->measure.once) return choose_kernel(buffers_, search);
    Choice choice;
    choice.kernel = std::move(affordable_kernels(buffers_, search, choice.warnings).front());
    mark_fallback(choice, choice.kernel.fallback);
    return choice;
  }

  /// Makes the buffers ready for timing any kernel with at most this workspace.
  void load(Index workspace_bytes) {
    buffers_.resize_workspace(workspace_bytes);
    inputs_ = std::make_unique<TimedInputs>(buffers_, unforeseeable_seed());
  }

  /// The choice must outlive the result. `seconds` is about how long it will be timed, and with which
  /// `setup`.
  [[nodiscard]] std::unique_ptr<TimedKernel> bind(const Choice& choice, double seconds,
                                                  std::function<void()> setup) const {
    return std::make_unique<TimedKernel>(choice, *inputs_, options_->cache, seconds, std::move(setup));
  }

  /// Ends the check of a kernel that has been timed, and adds it to the choice's. With `all`, one more call
  /// is checked on all of its output. Returns false if the kernel must be timed again.
  bool finish_check(Choice& choice, TimedKernel& timed, bool all) const {
    bool reused = false;
    try {
      if (!timed.has_failed() && !is_raised(options_->measure.stop)) {
        timed.finish(all);
        reused = timed.has_reused_inputs();
      }
    } catch (const std::exception& error) {
      require_no_fault(buffers_.device());
      if (!timed.has_failed()) note_throw(choice, error);
    }
    timed.add_to(choice);
    if (!reused) return true;
    choice.reuses_inputs = true;
    choice.warnings.add(
        WarningCode::reused_inputs,
        "the kernel is quicker on values that it has met before, by kept results or by learnt "
        "branches, so each call was timed alone on all new values");
    return false;
  }

  /// Times the choice, unless it failed its check. That check goes on during the timing and after it.
  Result time(Choice& choice) {
    Result result = measure_checked(choice);
    check_again(choice);
    finish(result, choice);
    return result;
  }

  /// The timing alone, which `finish` completes.
  Result measure_checked(Choice& choice) {
    Result result;
    if (!is_right(choice)) return result;
    load(choice.kernel.workspace_bytes);
    blaming_faults_on(buffers_.device(), choice.kernel, buffers_.op(), [&] { result = measured(choice); });
    return result;
  }

  /// A user's kernel may have dropped some care since its check, which only the special fills would show.
  void check_again(Choice& choice) {
    if (!choice.check || !choice.check->passed || !choice.kernel.from_user ||
        is_raised(options_->measure.stop))
      return;
    CheckOptions options = user_check(options_->seed, false);
    options.repeats = 1;
    try {
      Check again = check_kernel(buffers_, choice.kernel, options, choice.storages, Fills::special);
      if (again.passed) return;
      again.message = "it was right before the timing, and wrong after it: " + again.message;
      choice.check = again;
    } catch (const std::exception& error) {
      require_no_fault(buffers_.device());
      note_throw(choice, error);
    }
  }

  /// Adds all that does not come from the timing itself.
  void finish(Result& result, const Choice& choice, const std::string& failure = {}) const {
    const Op& op = buffers_.op();
    const Kernel& kernel = choice.kernel;
    std::optional<Check> check = choice.check;
    if (result.status == Status::ok && failure.empty() && (!check || check->passed)) {
      if (const std::string why = add_roofline(result, kernel); !why.empty())
        check = Check{.error = unbounded_error, .message = why};
    }
    if (!failure.empty() || (check && !check->passed)) {
      result = {.status = Status::failed,
                .reason = failure.empty() ? check->message : failure};  // It holds no timing.
      set_rates(result, work_of(op));
    }
    result.fill = "dense random";
    result.implementation = kernel.name;
    const auto [multiplied, math] = arithmetic_of(op, kernel.arithmetic);
    result.arithmetic = arithmetic_name(multiplied, math);
    result.fallback = choice.fallback;
    result.check = check;
    result.rejected_kernels = choice.rejected;
    result.peak_memory_bytes =
        std::max(device_.peak_bytes(), choice.check ? check_bytes(op, search().check, device_.info()) : 0);
    add_skipped_flops_warning(result, op, kernel);

    if (options_->measure.once)
      result.warnings.add(WarningCode::single_call, "this was a single call, with no search and no check");
    if (options_->cache == Cache::cold_weights && std::ranges::none_of(op.operands(), &Operand::weights))
      result.warnings.add(WarningCode::cache_mode_ignored,
                          "the op has no weights, so all of its operands were hot");
    set_op_header(result, op, buffers_.device().info(), *options_, identity_);
    result.warnings.append(choice.warnings);
  }

 private:
  [[nodiscard]] Result measured(Choice& choice) const {
    std::unique_ptr<TimedKernel> kernel =
        bind(choice, options_->measure.max_seconds, options_->measure.setup);
    AnyBackend device = device_.uncounted();
    device.synchronize();
    const double preparation = seconds_since(start_);
    MeasureOptions measuring = options_->measure;
    measuring.roofs.reset();
    measuring.sensor = sensor_;
    if (choice.reuses_inputs) measuring.calls_per_sample.reset();
    OpCounters counters(device, *options_);
    kernel->count_with(counters);
    Result result = watched_measure(device, buffers_.op().text(), work_of(buffers_.op()), *kernel, measuring);
    choice.is_warm = true;
    if (result.cpu_seconds) result.cpu_seconds = kernel->cpu_seconds();
    result.preparation_seconds = preparation;
    if (result.status != Status::ok && !kernel->has_failed()) return result;
    if (!finish_check(choice, *kernel, true)) {
      kernel.reset();
      return measured(choice);
    }
    if (!kernel->has_failed())
      counters.add_to(result, std::ref(*kernel),
                      [&](std::int64_t calls) { return kernel->prepare_calls(calls); });
    kernel->add_to(choice);
    return result;
  }

  [[nodiscard]] Search search() const {
    Search search{.seconds = options_->search_seconds.value_or(options_->measure.max_seconds / 2),
                  .stop = options_->measure.stop,
                  .cache = options_->cache,
                  .choices = options_->autotune_cache};
    search.check.seed = options_->seed;
    return search;
  }

  [[nodiscard]] AnyBackend admitted(const AnyBackend& device, const Op& op, Index rotations) const {
    validate_options(options_->measure);
    validate_options(options_->compare);
    require_amount("search_seconds", options_->search_seconds);
    const CheckOptions check = search().check;

    const Index copies = rotations * rotation_bytes(device.info(), op, options_->cache);
    const Index free = device.free_bytes().value_or(largest_index);
    const Index need = sum({room_to_check(op, check, device.info()), rotations * timed_check_bytes(op)});
    if (need > free)
      cannot_run(op.text(), " needs ", format_bytes(need), "; ", format_bytes(free),
                 " are free. Use smaller sizes.");
    if (copies > free - need) {
      cannot_run(op.text(), ": a cold cache needs ", format_bytes(copies), " for copies of the operands; ",
                 format_bytes(free), " are free. Use a hot one.");
    }
    return device;
  }

  /// Returns why the roofs rule out the rate of a user's kernel, if they do.
  std::string add_roofline(Result& result, const Kernel& kernel) const {
    const MeasureOptions& measuring = options_->measure;
    const bool stopped = is_raised(measuring.stop);
    if (!measuring.roofs && (!options_->roofline || measuring.once || stopped)) return {};
    const Demand demand = demand_of(buffers_, kernel, options_->cache);
    if (measuring.roofs) {
      set_roofline(result, demand, *measuring.roofs);
      return {};
    }
    const ContentionWatch contention;
    const std::optional<Roofline> passed =
        set_roofline(result, demand, device_.uncounted(),
                     {{arithmetic_of(buffers_.op(), kernel.arithmetic), demand.flops}});
    Warnings doubts = device_.info().warnings;
    contention.add_warning(doubts);
    if (!passed || !kernel.from_user || !are_roofs_trusted(doubts)) return {};
    // A user's op may touch less than its operands say.
    if (passed->bound == Bound::memory && !buffers_.op().data().is_built_in) return {};
    return ruled_out_reason(*passed, kernel);
  }

  std::chrono::steady_clock::time_point start_;
  const BenchmarkOptions* options_;
  CountedBackend device_;
  OpBuffers buffers_;
  std::unique_ptr<TimedInputs> inputs_;
  Sensor sensor_;
  std::string identity_;
};

}  // namespace flopwatch::detail
