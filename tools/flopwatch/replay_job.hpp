#pragma once

// `flopwatch replay`: reads the logs once, then lists or replays them for each setting of a sweep.

#include <atomic>
#include <cstddef>
#include <iostream>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "devices.hpp"
#include "flopwatch/cli/energy_options.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/cli/op_options.hpp"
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
        if (file != "-") detail::require_apart(written, flag, file, "the log");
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
    const std::vector<BenchmarkOptions> by_cache = detail::options_from(request_->flags, usual, *stop_);
    for (const std::string& file : request_->subjects)
      file == "-" ? workload_.read(std::cin, "standard input", stop_) : workload_.read(file, stop_);
    if (request_->list) {
      sweep(nullptr, {});
    } else {
      for (const AnyBackend& device : devices) {
        for (const BenchmarkOptions& options : by_cache) sweep(&device, options);
      }
    }
    for (const std::string& note : workload_.notes()) console_->print("note: " + note + '\n');
    detail::set_label(results_, request_->flags.label);
    console_->write_results(
        request_->list ? decltype(DeviceInfo::libraries){} : devices.front().info().libraries, results_);
    return request_->list ? detail::exit_status::done : detail::exit_status_of(results_, *stop_);
  }

 private:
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
        if (runs_++ == 0 || !*stop_) add_run(device, options, swept);
      }
    }
  }

  void add_run(const AnyBackend* device, const ReplayOptions& options, const Settings& swept) {
    std::vector<Result> results =
        device != nullptr ? replay(*device, workload_, options) : list_workload(workload_, options);
    std::string heading = detail::pairs_text(swept);
    if (device != nullptr)
      heading = device_line(device->info(), true) + (swept.empty() ? "" : ", " + heading);
    console_->print(
        detail::concat(runs_ > 1 ? "\n" : "", heading, heading.empty() ? "" : "\n", results_table(results)));
    for (Result& result : results) {
      for (const auto& [key, value] : swept) result.id += detail::concat('/', key, '=', value);
      result.settings.insert(swept.begin(), swept.end());
      // What no device runs is the same for every thread count and cache mode.
      if (ids_.insert(result.id).second) results_.push_back(std::move(result));
    }
  }

  const Request* request_;
  const std::atomic<bool>* stop_;
  Console* console_;
  Workload workload_;
  int runs_ = 0;
  std::set<std::string> ids_;
  std::vector<Result> results_;
};

}  // namespace flopwatch::command
