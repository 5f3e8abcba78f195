#pragma once

// `flopwatch replay`: reads the logs once, then lists or replays them for each setting of a sweep.

#include <atomic>
#include <cstddef>
#include <iostream>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "devices.hpp"
#include "flopwatch/cli/energy_options.hpp"
#include "flopwatch/cli/op_options.hpp"
#include "flopwatch/cli/run_and_report.hpp"
#include "flopwatch/core/result_id.hpp"
#include "flopwatch/replay.hpp"
#include "overview.hpp"
#include "request.hpp"

namespace flopwatch::command {

class ReplayJob {
 public:
  ReplayJob(const Request& request, const std::atomic<bool>& stop, Console& console)
      : request_(&request), stop_(&stop), console_(&console) {
    if (!request.flags.only.empty())
      detail::bad_input("--only does not apply to a replay; use --top, or `flopwatch op`");
    if (request.top) detail::require_positive("--top", *request.top);
    for (const Index batch : request.batches) detail::require_positive("--batch", batch);
    for (const std::string& file : request.subjects) {
      for (const auto& [flag, written] : request.flags.outputs.named()) {
        // A terminal, or a socket, may be both the input and the output.
        if (file != "-" || (written != "-" && !detail::is_written_in_place(written)))
          detail::require_apart(written, flag, file == "-" ? "/dev/stdin" : file, "the log");
      }
    }
  }

  int run() {
    // A list needs no device, but a bad one that is asked for is refused.
    const bool needs_device =
        !request_->list || !request_->backend.empty() || request_->device != 0 || !request_->threads.empty();
    const std::vector<AnyBackend> devices =
        needs_device ? make_devices(*request_) : std::vector<AnyBackend>{};
    BenchmarkOptions usual{.measure = {.min_samples = 6}};
    usual.energy = detail::energy_from(request_->flags.energy);
    usual.autotune_cache = request_->autotune_cache;
    const std::vector<BenchmarkOptions> by_cache = detail::options_from(request_->flags, usual, *stop_);
    for (const std::string& file : request_->subjects)
      file == "-" ? workload_.read(std::cin, "standard input", stop_) : workload_.read(file, stop_);
    if (request_->list) return list();
    libraries_ = devices.front().info().libraries;
    detail::Errors errors;
    errors.attempt([&] {
      for (const AnyBackend& device : devices) {
        for (const BenchmarkOptions& options : by_cache) sweep(&device, options);
      }
    });
    if (interrupted_ && finished_.empty())
      results_.clear();  // Rows that were all skipped must replace no file.
    return detail::finish_run(
        results_, interrupted_, std::move(errors), *console_,
        {.libraries = libraries_,
         .report = [this](std::span<const Result>, detail::Errors&) { print_notes(); }});
  }

 private:
  int list() {
    sweep(nullptr, {});
    print_notes();
    console_->outputs().write_results({}, results_);
    return detail::exit_status::done;
  }

  void print_notes() {
    for (const std::string& note : workload_.notes()) console_->print("note: " + note + '\n');
  }

  /// Without a device it only lists.
  void sweep(const AnyBackend* device, const BenchmarkOptions& benchmark) {
    ReplayOptions options{.top = request_->top, .benchmark = benchmark};
    options.on_op = [this](Index number, Index count, const std::string& name) {
      console_->show_case(detail::to_size(number), detail::to_size(count), name);
    };
    for (const std::string& dtype :
         request_->dtypes.empty() ? std::vector<std::string>{""} : request_->dtypes) {
      for (const std::optional<Index> batch : batches_of(*request_)) {
        options.overrides = {.batch = batch};
        if (!dtype.empty())
          options.overrides = {batch, parse_precision(dtype).dtype, parse_precision(dtype).math};
        Settings swept;
        if (request_->dtypes.size() > 1) swept["replay_dtype"] = dtype;
        if (request_->batches.size() > 1) swept["replay_batch"] = detail::concat(batch.value_or(0));
        interrupted_ = *stop_;
        if (runs_++ == 0 || (!interrupted_ && !runner_.has_faulted())) add_run(device, options, swept);
      }
    }
  }

  /// If an op throws, those before it are still ranked and reported.
  void add_run(const AnyBackend* device, const ReplayOptions& options, const Settings& swept) {
    if (device == nullptr) {
      report_run(list_workload(workload_, options), detail::pairs_text(swept), swept);
      return;
    }
    std::vector<Result> results;
    detail::Errors errors;
    errors.attempt([&] {
      detail::replay_entries(*device, workload_, options, runner_, [&](Result result) {
        if (result.status != Status::skipped) {
          finished_.push_back(in_sweep(result, swept));
          console_->outputs().keep(libraries_, finished_);
        }
        results.push_back(std::move(result));
      });
    });
    interrupted_ = *stop_;  // Before the table, whose reader may leave.
    detail::rank_replayed(results);
    const std::string heading = device_line(device->info(), true) + (swept.empty() ? "" : ", ");
    if (!results.empty()) report_run(std::move(results), heading + detail::pairs_text(swept), swept);
    errors.throw_if_any();
  }

  void report_run(std::vector<Result> results, const std::string& heading, const Settings& swept) {
    console_->print(
        detail::concat(runs_ > 1 ? "\n" : "", heading, heading.empty() ? "" : "\n", results_table(results)));
    for (Result& result : results) {
      result = in_sweep(std::move(result), swept);
      // What no device runs is the same for every thread count and cache mode.
      if (ids_.insert(result.id).second) results_.push_back(std::move(result));
    }
  }

  [[nodiscard]] Result in_sweep(Result result, const Settings& swept) const {
    for (const auto& [key, value] : swept) detail::extend_id(result.id, key, value);
    result.settings.insert(swept.begin(), swept.end());
    result.label = request_->flags.label;
    return result;
  }

  const Request* request_;
  const std::atomic<bool>* stop_;
  Console* console_;
  Workload workload_;
  int runs_ = 0;
  std::set<std::string> ids_;
  detail::Libraries libraries_;
  detail::CaseRunner runner_;
  std::vector<Result> finished_;  ///< In the order in which they ran, for a run that is killed.
  bool interrupted_ = false;
  std::vector<Result> results_;
};

}  // namespace flopwatch::command
