#pragma once

// A program with its kernels and its addresses. Running it is a loop over prepared calls.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/harness/statistics.hpp"
#include "flopwatch/harness/stopwatch.hpp"
#include "flopwatch/layers/between_ranks.hpp"
#include "flopwatch/models/arena.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail {

/// The rows of a profile, without times.
inline std::vector<ProfileRow> profile_rows(const Program& program) {
  std::vector<ProfileRow> rows;
  for (const Call& call : program.calls) {
    if (program.is_setup(call)) continue;
    rows.push_back({call.layer,
                    std::string(call.pass),
                    call.op.text(),
                    call.kernel ? call.kernel->name : "",
                    call.op.flops(),
                    is_transfer(call) ? 0 : call.op.bytes(),
                    {},
                    call.kernel ? call.kernel->maker : ""});
  }
  return rows;
}

class BoundProgram {
 public:
  /// Plans the arena. Every call must have its kernel.
  explicit BoundProgram(Program program)
      : program_(std::move(program)),
        first_step_call_(hoist_setup(program_)),
        arena_bytes_(plan_arena(program_)) {}

  /// `base` gives the start of each region that the program uses, the arena included.
  void place(std::function<void*(Region)> base) {
    base_ = std::move(base);
    for (const Call& call : program_.calls) {
      Arguments& arguments = arguments_.emplace_back(Arguments{.operands = &call.op.operands()});
      for (std::size_t i = 0; i < call.slots.size(); ++i) arguments.pointers[i] = address(call.slots[i]);
      if (call.has_workspace()) arguments.workspace = address(call.workspace);
    }
  }

  [[nodiscard]] const Program& program() const { return program_; }
  [[nodiscard]] std::size_t first_step_call() const { return first_step_call_; }
  [[nodiscard]] Index arena_bytes() const { return arena_bytes_; }

  /// Of a step.
  [[nodiscard]] double roof_flops() const {
    double flops = 0;
    for (const Call& call : program_.calls) flops += detail::roof_flops(call.op, call.kernel->flops);
    return flops;
  }

  /// Those of the weights that a step must read, where none is narrower than `narrowest`.
  [[nodiscard]] double weight_bytes(DType narrowest) const {
    std::map<std::size_t, Index> elements;
    for (std::size_t call = first_step_call_; call < program_.calls.size(); ++call) {
      const Operands& operands = program_.calls[call].op.operands();
      for (std::size_t i = 0; i < operands.size(); ++i) {
        const std::size_t slot = program_.calls[call].slots[i];
        if (!operands[i].weights || !program_.slots[slot].constant) continue;
        elements[slot] = std::max(elements[slot], touched_bytes(operands[i]) / size_of(operands[i].dtype));
      }
    }
    double bytes = 0;
    for (const auto& entry : elements) bytes += static_cast<double>(entry.second * size_of(narrowest));
    return bytes;
  }

  /// Null for a slot in the caller's memory.
  [[nodiscard]] void* address(std::size_t index) const {
    const Slot& slot = program_.slots[index];
    return slot.region == Region::caller ? nullptr : offset_by(base_(slot.region), slot.offset);
  }

  /// Points a slot in the caller's memory at `target`.
  void bind(std::size_t slot, void* target) {
    for (std::size_t call = 0; call < arguments_.size(); ++call) {
      const std::vector<std::size_t>& slots = program_.calls[call].slots;
      for (std::size_t i = 0; i < slots.size(); ++i) {
        if (slots[i] == slot) arguments_[call].pointers[i] = target;
      }
    }
  }

  void run(std::size_t begin, std::size_t end) const {
    for (std::size_t i = begin; i < end; ++i) program_.calls[i].kernel->run(arguments_[i]);
  }

  /// Makes a graph of each stretch between two transfers, where the backend has graphs. The addresses must
  /// not change from now on.
  void capture_step(const AnyBackend& device, Warnings& warnings) {
    try {
      std::vector<Graph> graphs;
      for (std::size_t begin = first_step_call_, end = begin; begin < program_.calls.size(); begin = ++end) {
        while (end < program_.calls.size() && !is_transfer(program_.calls[end])) ++end;
        if (begin == end) continue;
        graphs.push_back({begin, end, device.capture([&] { run(begin, end); })});
        if (!graphs.back().launch) return;
      }
      graphs_ = std::move(graphs);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cannot_run) throw;
      warnings.add(
          WarningCode::no_graph,
          concat("the step ran kernel by kernel, since it could not be captured as a graph: ", error.what()));
    }
  }

  void run_step() const {
    std::size_t next = first_step_call_;
    for (const Graph& graph : graphs_) {
      run(next, graph.begin);
      graph.launch();
      next = graph.end;
    }
    run(next, program_.calls.size());
  }

  /// Makes `steps` steps with a time stamp after each kernel, and gives each kernel's median time.
  [[nodiscard]] std::vector<ProfileRow> profile(const AnyBackend& device, Index steps) const {
    std::vector<ProfileRow> rows = profile_rows(program_);
    if (steps < 1) return rows;
    std::vector<AnyBackend::Event> events(rows.size() + 1);
    std::ranges::generate(events, [&] { return device.make_event(); });
    std::vector<std::vector<double>> samples(rows.size());
    for (Index step = 0; step < steps; ++step) {
      device.adapt_waits();
      for (std::size_t next = 0; next < rows.size();) next = time_calls(device, next, events, samples);
    }
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].seconds = median(samples[i]);
    return rows;
  }

 private:
  /// Times the step's calls from number `first` on, as many as the host enqueues while the device is held.
  /// Returns the number of the next. Without the hold, a short kernel's time would be its launch's.
  std::size_t time_calls(const AnyBackend& device, std::size_t first, std::vector<AnyBackend::Event>& events,
                         std::vector<std::vector<double>>& samples) const {
    // A transfer may wait for the queue, which must then run.
    const std::function<bool()> release =
        std::ranges::any_of(program_.calls, is_transfer) ? nullptr : device.hold();
    const auto lapse = std::chrono::steady_clock::now() + std::chrono::duration<double>(most_held_seconds);
    device.record(events[first]);
    std::size_t next = first;
    while (next == first ||
           (next < samples.size() && (!release || std::chrono::steady_clock::now() < lapse))) {
      run(first_step_call_ + next, first_step_call_ + next + 1);
      device.record(events[++next]);
    }
    if (release) release();
    for (std::size_t i = first; i < next; ++i)
      samples[i].push_back(device.seconds_between(events[i], events[i + 1]));
    return next;
  }

  struct Graph {
    std::size_t begin;
    std::size_t end;
    std::function<void()> launch;
  };

  Program program_;
  std::size_t first_step_call_;
  Index arena_bytes_;
  std::function<void*(Region)> base_;
  std::vector<Arguments> arguments_;
  std::vector<Graph> graphs_;
};

}  // namespace flopwatch::detail
