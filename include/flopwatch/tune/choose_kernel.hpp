#pragma once

// Times a backend's candidates for an op in turn, and checks the fastest. Only a wrong kernel of the vendor's
// gives way to the next.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/device_fault.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/ops/conv/winograd.hpp"
#include "flopwatch/tune/candidate_bindings.hpp"

namespace flopwatch::detail {

/// For a kernel of the user's, before it is timed.
inline CheckOptions user_check(std::uint64_t seed, bool in_place) {
  return {.seed = seed, .budget = Index{1} << 30, .in_place = in_place, .repeats = 2};
}

struct Search {
  /// A sample small enough that a model's hundred kernels are checked in seconds.
  CheckOptions check{.budget = Index{1} << 24, .in_place = true, .repeats = 1, .thorough = false};
  double seconds = 0.05;  ///< For timing the candidates of one op, beyond three rounds.
  int rounds = 15;        ///< The most, however little time they take.
  const std::atomic<bool>* stop = nullptr;
  Cache cache = Cache::hot;
  std::function<void(Kernels&)> narrow{};  ///< Takes out the candidates that are not wanted.
  /// How much a model reads before it comes back to an op's weights. They need to be no colder than that.
  Index most_cold_bytes = largest_index;
  /// What the model leaves free. A kernel whose workspace exceeds the leanest one's scratch memory by more is
  /// not tried.
  Index spare_bytes = largest_index;

  void throw_if_stopped() const {
    if (is_raised(stop)) throw Error(ErrorKind::stopped, "stopped while preparing");
  }
};

struct Choice {
  Kernel kernel{};
  std::optional<Check> check{};  ///< Absent if the op has no reference. If it failed, nothing may be timed.
  Warnings warnings{};
  bool fallback = false;
  std::vector<RejectedKernel> rejected{};
  bool threw = false;   ///< Its check failed because it threw.
  Storages storages{};  ///< How the kernel wants its operands. Empty for as the op describes them.
  /// It is quicker on values that it has met, so each timed call needs all new ones.
  bool reuses_inputs = false;
};

/// The warning names no op, so that a model has it once.
inline void mark_fallback(Choice& choice, const std::string& why) {
  if (why.empty() || choice.kernel.vendor) return;
  choice.fallback = true;
  choice.warnings.add(WarningCode::fallback,
                      "flopwatch's own kernel stood in for the vendor's, since " + why);
}

/// A library may offer a kernel, and refuse it only at its first run. Such kernels are taken out. Gives the
/// reason if none of the vendor's is left.
inline std::string drop_refused(Kernels& kernels, const OpBuffers& buffers) {
  std::string refusal;
  std::erase_if(kernels, [&](const Kernel& kernel) {
    try {
      if (kernel.vendor)
        blaming_faults_on(buffers.device(), kernel, buffers.op(),
                          [&] { BoundKernel(kernel, buffers, Placement::apart)(); });
      return false;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cannot_run) throw;
      refusal = concat(kernel.name, " refused to run: ", error.what());
      return true;
    }
  });
  if (kernels.empty()) cannot_run(buffers.op().text(), ": ", refusal);
  return std::ranges::any_of(kernels, &Kernel::vendor) ? "" : refusal;
}

/// A candidate's times so far, in seconds a call.
struct SearchEntrant {
  std::size_t index = 0;
  std::vector<double> samples{};
  double median = std::numeric_limits<double>::max();

  /// Takes a sample of `calls` calls, and gives the seconds spent. A turn that is costly to set up takes more
  /// samples, for up to as long again.
  double take_turn(const Kernel& kernel, CandidateBindings& bindings,
                   DeviceStopwatch<const AnyBackend>& watch, int calls) {
    const auto start = std::chrono::steady_clock::now();
    RotatingKernel& operands = bindings.operands_of(index);
    const std::chrono::duration<double> binding = std::chrono::steady_clock::now() - start;
    const double setup = bindings.take_turns() ? binding.count() : 0;
    double turn = 0;
    for (int sample = 0; sample == 0 || (sample < 15 && turn < setup); ++sample) {
      watch.start();
      for (int call = 0; call < calls; ++call) operands.run(kernel);
      const double seconds = watch.stop();
      turn += seconds;
      samples.insert(std::ranges::upper_bound(samples, seconds / calls), seconds / calls);
    }
    median = samples[(samples.size() - 1) / 2];
    return setup + turn;
  }
};

/// Orders the kernels by speed. Those that fall far behind are not timed again.
inline void sort_by_speed(Kernels& kernels, TimedInputs& inputs, const Search& search) {
  const OpBuffers& buffers = inputs.buffers();
  const AnyBackend& device = buffers.device();
  std::vector<SearchEntrant> entrants;
  entrants.reserve(kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) entrants.push_back({i});
  CandidateBindings bindings(kernels, inputs, search.cache, search.most_cold_bytes);

  DeviceStopwatch watch(device);
  auto racing = entrants.end();
  double spent = 0;
  for (int round = 0; round < search.rounds && racing - entrants.begin() > 1; ++round) {
    const double fastest = entrants.front().median;
    if (round > 0 && spent >= search.seconds && (round >= 3 || fastest > 1)) break;
    const int calls = static_cast<int>(std::clamp(2e-4 / fastest, 1.0, std::min(watch.most_calls(), 1000.0)));
    for (auto entrant = entrants.begin(); entrant != racing; ++entrant) {
      search.throw_if_stopped();
      const Kernel& kernel = kernels[entrant->index];
      blaming_faults_on(device, kernel, buffers.op(),
                        [&] { spent += entrant->take_turn(kernel, bindings, watch, calls); });
    }
    std::ranges::sort(entrants.begin(), racing, {}, &SearchEntrant::median);
    // The lead that drops a kernel shrinks as the evidence grows, and sooner once time is up.
    const double lead = (spent < search.seconds ? 1.0 : 0.35) / std::min(round + 1, 8);
    // A first call may compile code for some tens of milliseconds, which would swamp a short kernel.
    const double grace = round == 0 && entrants.front().median < 0.01 ? 0.05 : 0;
    const double limit = ((1 + lead) * entrants.front().median) + grace;
    racing = std::ranges::find_if(entrants.begin(), racing,
                                  [&](const SearchEntrant& entrant) { return entrant.median > limit; });
  }
  Kernels sorted;
  for (const SearchEntrant& entrant : entrants) sorted.push_back(std::move(kernels[entrant.index]));
  kernels = std::move(sorted);
}

/// Winograd's algorithm holds a dense filter as 6 x 6 numbers in f32. 0 for an op that it does not suit.
inline Index transformed_filter_bytes(const Op& op) {
  const auto* const conv = op.as<Conv>();
  if (conv == nullptr || !suits_winograd(*conv)) return 0;
  return product({36, conv->in_channels, conv->out_channels, size_of(DType::f32)});
}

/// How much more scratch memory than the leanest candidate's can pay off on a CPU: enough for two copies of
/// each operand in f32. A kernel that wants more pads a thin matrix to many times its size.
inline Index useful_scratch_bytes(const Op& op) {
  return sum(
      {Index{64} << 20, product({2, elements_of(op), size_of(DType::f32)}), transformed_filter_bytes(op)});
}

/// The backend's candidates, but for those whose scratch memory would not fit, or would be of no use.
inline Kernels affordable_kernels(const OpBuffers& buffers, const Search& search, Warnings& warnings) {
  Kernels candidates = buffers.device().kernels(buffers.op());
  if (search.narrow) search.narrow(candidates);
  const auto scratch = [](const Kernel& kernel) {
    return sum({packed_bytes(kernel), kernel.workspace_bytes});
  };
  Index leanest = largest_index;
  for (Kernel& kernel : candidates) {
    kernel = pack_unless_constant(std::move(kernel), buffers.op());
    leanest = std::min(leanest, scratch(kernel));
  }
  const Index free = buffers.device().free_bytes().value_or(largest_index);
  const Index useful =
      is_queued(buffers.device().info()) ? largest_index : useful_scratch_bytes(buffers.op());
  Index workspace = 0;  // All share the largest.
  Index packed = 0;     // Only one needs to hold its own at a time.
  Kernels kernels;
  for (Kernel& kernel : candidates) {
    const Index together =
        sum({std::max(workspace, kernel.workspace_bytes), std::max(packed, packed_bytes(kernel))});
    if (together <= free && scratch(kernel) - leanest > useful) continue;
    if (together > free || kernel.workspace_bytes - leanest > search.spare_bytes) {
      warnings.add(WarningCode::kernel_not_tried,
                   concat(buffers.op().text(), ": ", kernel.name, " was not tried, for lack of memory"));
      continue;
    }
    workspace = std::max(workspace, kernel.workspace_bytes);
    packed = std::max(packed, packed_bytes(kernel));
    kernels.push_back(std::move(kernel));
  }
  if (kernels.empty())
    cannot_run(buffers.op().text(), ": the ", buffers.device().info().backend,
               " backend has no kernel for this that fits in memory");
  return kernels;
}

inline Choice fastest_right_kernel(OpBuffers& buffers, const Search& search) {
  Choice choice;
  Kernels kernels = affordable_kernels(buffers, search, choice.warnings);
  std::string fallback;
  if (kernels.size() > 1) {
    buffers.resize_workspace(std::ranges::max(kernels, {}, &Kernel::workspace_bytes).workspace_bytes);
    TimedInputs inputs(buffers, search.check.seed);
    if (is_queued(buffers.device().info())) fallback = drop_refused(kernels, buffers);
    sort_by_speed(kernels, inputs, search);
  }
  if (!has_oracle(buffers.op())) {
    choice.kernel = std::move(kernels.front());
    choice.warnings.add(WarningCode::unchecked,
                        concat(buffers.op().text(), " was not checked: give the op a `reference` member"));
    return choice;
  }
  for (Kernel& kernel : kernels) {
    search.throw_if_stopped();
    if (choice.check)
      choice.warnings.add(WarningCode::kernel_rejected,
                          concat(choice.check->message, "; the next fastest kernel was taken"));
    Check check;
    blaming_faults_on(buffers.device(), kernel, buffers.op(), [&] {
      check = check_kernel(buffers, kernel,
                           kernel.from_user ? user_check(search.check.seed, true) : search.check);
    });
    // A vendor's library may list a kernel that is wrong for this op. Any other wrong kernel is a bug.
    const bool rejected = !check.passed && kernel.vendor;
    if (rejected) {
      choice.rejected.push_back({buffers.op().text(), kernel.name, check.message});
      fallback = kernel.name + " failed its check";
    }
    if (!check.passed) check.message = concat(kernel.name, " failed its check: ", check.message);
    choice.check = check;
    choice.kernel = std::move(kernel);
    if (!rejected) break;
  }
  mark_fallback(choice, fallback.empty() ? choice.kernel.fallback : fallback);
  return choice;
}

FLOPWATCH_API Choice choose_kernel(OpBuffers& buffers, const Search& search);

}  // namespace flopwatch::detail

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/tune/choose_kernel_impl.hpp"
#endif
