#pragma once

// Gives an op's result its counters: a CPU's events for each call, or the kernels that a call launches on a
// GPU. Nothing is read inside a timed sample.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/probes/event_counters.hpp"

namespace flopwatch::detail {

/// Readies the inputs for up to `calls` calls in a row, and returns how many may be made.
using PrepareCalls = std::function<std::int64_t(std::int64_t calls)>;

/// Short calls are counted in further calls after the timing. Long ones are counted around the samples that
/// are taken anyway, so it must be told of those.
class OpCounters {
 public:
  /// The options and the source must outlive it. `now` gives the wall time in seconds.
  OpCounters(AnyBackend device, const BenchmarkOptions& options, EventSource& source = perf_events(),
             std::function<double()> now = wall_seconds)
      : device_(std::move(device)),
        options_(&options.measure),
        source_(&source),
        now_(std::move(now)),
        wanted_(options.counters && !options.measure.once),
        on_cpu_(!is_queued(device_.info())),
        only_long_calls_(wanted_ && on_cpu_) {}

  /// Call these two around each sample, warm-up included, outside its clock. Once a call has been short, they
  /// do nothing.
  void before_sample() {
    if (!only_long_calls_) return;
    if (events_) events_->start();
    began_ = now_();
  }

  void after_sample(std::int64_t calls) {
    if (!only_long_calls_ || calls == 0) return;
    // Readings between calls of under a millisecond could show in their times.
    only_long_calls_ = (now_() - began_) / static_cast<double>(calls) > std::max(budget_seconds(), 1e-3);
    if (!only_long_calls_) {
      events_.reset();
    } else if (events_) {
      events_->stop(calls);
    } else {
      events_.emplace(*source_);  // The first call, which may set things up, is left out.
    }
  }

  /// Call it once, after the timing. `call` makes one call; on a GPU that is captured, and never runs.
  void add_to(Result& result, const std::function<void()>& call, const PrepareCalls& prepare = {}) {
    if (!wanted_ || result.status != Status::ok) return;
    if (is_raised(options_->stop)) {
      result.counters_reason = "the run was interrupted";
    } else if (on_cpu_) {
      add_events(result, call, prepare);
    } else {
      add_gpu_kernels(result, call);
    }
    events_.reset();
  }

 private:
  static double wall_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }

  [[nodiscard]] double budget_seconds() const { return 0.02 * options_->max_seconds; }

  void add_events(Result& result, const std::function<void()>& call, const PrepareCalls& prepare) {
    if (!events_) events_.emplace(*source_);
    try {
      if (!only_long_calls_ && events_->is_any_open()) count_further_calls(call, prepare);
    } catch (const std::exception& error) {
      // As if it had thrown while it was timed. A failed result holds no timing.
      result = {
          .status = Status::failed, .reason = error.what(), .flops = result.flops, .bytes = result.bytes};
      return;
    }
    if (events_->calls() == 0 && events_->is_any_open()) {
      result.counters_reason = "only one call was made, and it was too long to repeat; raise max_seconds";
    } else {
      events_->add_to(result);
    }
  }

  void count_further_calls(const std::function<void()>& call, const PrepareCalls& prepare) {
    const auto count = [&](std::int64_t wanted) {
      std::int64_t calls = options_->setup ? 1 : wanted;
      if (prepare) calls = prepare(calls);
      if (options_->setup) options_->setup();
      events_->start();
      for (std::int64_t i = 0; i < calls; ++i) call();
      events_->stop(calls);
      return calls;
    };
    const double start = now_();
    count(1);
    double each = now_() - start;
    if (2 * each > budget_seconds()) return;
    events_->clear();  // That call has woken the threads, and filled the caches again.
    const double second = now_();
    // The batches double, so that the counters are read rarely and the last batch still ends in time.
    for (std::int64_t batch = 1, calls = 0; batch > 0 && (calls == 0 || !is_raised(options_->stop));) {
      calls += count(batch);
      const double now = now_();
      each = std::max((now - second) / static_cast<double>(calls), 1e-9);
      const double fitting = (start + budget_seconds() - now) / each;
      batch = static_cast<std::int64_t>(std::clamp(fitting, 0.0, static_cast<double>(calls)));
    }
  }

  void add_gpu_kernels(Result& result, const std::function<void()>& call) const {
    try {
      std::optional<std::vector<GpuKernel>> kernels = device_.inspect(call);
      if (!kernels) {
        result.counters_reason = concat("the ", device_.info().backend, " backend cannot list its launches");
      } else if (kernels->empty()) {
        result.counters_reason = "the call launched no kernel on the backend's stream";
      } else {
        result.gpu_kernels = std::move(*kernels);
      }
    } catch (const std::exception& error) {
      const auto* const ours = dynamic_cast<const Error*>(&error);
      if (ours != nullptr && ours->kind() == ErrorKind::device_fault) throw;
      result.counters_reason = concat("the call could not be captured as a graph: ", error.what());
    }
  }

  AnyBackend device_;
  const MeasureOptions* options_;
  EventSource* source_;
  std::function<double()> now_;
  bool wanted_;
  bool on_cpu_;
  bool only_long_calls_;
  double began_ = 0;
  std::optional<EventCounters> events_;
};

}  // namespace flopwatch::detail
