#pragma once

// Times a backend's candidates for an op in turn, and checks the fastest. Only a wrong kernel of the vendor's
// gives way to the next.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/device_fault.hpp"
#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/ops/conv/winograd.hpp"
#include "flopwatch/probes/contention.hpp"
#include "flopwatch/tune/kernel_race.hpp"
#include "flopwatch/tune/search.hpp"

namespace flopwatch::detail {

/// For a kernel of the user's, before it is timed.
inline CheckOptions user_check(std::uint64_t seed, bool in_place) {
  return {.seed = seed, .budget = Index{1} << 30, .in_place = in_place, .repeats = 2};
}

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
  bool is_warm = false;  ///< It has been timed for as long as a slow start is looked for.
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

/// Puts the kernels in the order of their ranks, lowest first.
inline void sort_by_rank(Kernels& kernels, std::vector<double> ranks) {
  for (std::size_t i = 1; i < kernels.size(); ++i) {
    for (std::size_t j = i; j > 0 && ranks[j] < ranks[j - 1]; --j) {
      std::swap(ranks[j], ranks[j - 1]);
      std::swap(kernels[j], kernels[j - 1]);
    }
  }
}

inline void fit_workspace(OpBuffers& buffers, const Kernels& kernels) {
  buffers.resize_workspace(std::ranges::max(kernels, {}, &Kernel::workspace_bytes).workspace_bytes);
}

/// Returns a part of a large product, on which its kernels keep their order within a small factor.
inline std::optional<Op> trial_op(const Op& op, int threads) {
  Op part = op;
  Index divisor = 1;
  while (part.data().halved != nullptr && part.flops() > Index{300'000'000} * threads) {
    const Op half = part.data().halved(part);
    // What does not shrink, such as the packing of weights, must not come to dominate.
    if (half == part || (half.flops() < 200 * half.bytes() && 3 * op.bytes() < 2 * divisor * half.bytes()))
      break;
    part = half;
    divisor *= 2;
  }
  return divisor >= 4 ? std::optional(part) : std::nullopt;
}

/// On a CPU, takes out the kernels that are far behind on a part of a large op, and returns them, fastest
/// first. A kernel is held only against those of its own algorithm, since Winograd's pays off with size.
inline Kernels drop_hopeless(Kernels& kernels, const OpBuffers& buffers, const Search& search) {
  const DeviceInfo info = buffers.device().info();
  const std::optional<Op> part =
      is_queued(info) ? std::nullopt : trial_op(buffers.op(), info.threads.value_or(1));
  const Index free = buffers.device().free_bytes().value_or(largest_index);
  if (!part || !buffers.device().supports(*part) || part->bytes() > free / 8) return {};
  OpBuffers small(buffers.device(), *part);
  Kernels trials = buffers.device().kernels(*part);
  std::erase_if(trials, [&](const Kernel& trial) {
    return trial.from_user || std::ranges::count(kernels, trial.name, &Kernel::name) != 1;
  });
  for (Kernel& trial : trials) trial = pack_unless_constant(std::move(trial), *part);
  std::erase_if(trials, [&](const Kernel& trial) {
    return sum({trial.workspace_bytes, packed_bytes(trial)}) > free / 4;
  });
  if (trials.size() < 2) return {};
  fit_workspace(small, trials);
  TimedInputs inputs(small, search.check.seed);
  KernelRace race(trials, inputs, search);
  race.run(0, 1);
  Kernels hopeless;
  std::vector<double> ranks;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    bool is_behind = false;
    for (std::size_t j = 0; j < trials.size(); ++j) {
      is_behind = is_behind || (trials[j].algorithm == trials[i].algorithm &&
                                race.best_seconds(i) > 1.4 * race.best_seconds(j));
    }
    const auto own = std::ranges::find(kernels, trials[i].name, &Kernel::name);
    if (!is_behind || own == kernels.end()) continue;
    hopeless.push_back(std::move(*own));
    ranks.push_back(race.best_seconds(i));
    kernels.erase(own);
  }
  sort_by_rank(hopeless, std::move(ranks));
  return hopeless;
}

/// Orders the kernels by speed, and returns whether that order is worth remembering beyond this process.
inline bool sort_by_speed(Kernels& kernels, OpBuffers& buffers, const Search& search, std::string& refusal) {
  const ContentionWatch contention;
  Kernels hopeless = drop_hopeless(kernels, buffers, search);
  bool is_sound = true;
  if (kernels.size() > 1) {
    fit_workspace(buffers, kernels);
    const bool from_user = std::ranges::any_of(kernels, &Kernel::from_user);
    TimedInputs inputs(buffers, search.check.seed, checking_threads(buffers.device().info(), from_user));
    if (is_queued(buffers.device().info())) refusal = drop_refused(kernels, buffers);
    std::vector<double> ranks(kernels.size());
    {
      KernelRace race(kernels, inputs, search);
      race.run(search.seconds, 1);
      for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = i == race.leader() ? 0 : race.slowdown(i);
      is_sound = race.is_sound();
    }
    sort_by_rank(kernels, std::move(ranks));
  }
  for (Kernel& kernel : hopeless) kernels.push_back(std::move(kernel));
  return is_sound && !contention.is_busy();
}

/// Returns all that the fastest of these kernels depends on.
inline std::string choice_key(const OpBuffers& buffers, const Kernels& kernels, const Search& search) {
  const DeviceInfo info = buffers.device().info();
  std::string key = concat(buffers.op().text(), '\n', info.backend, '\n', info.device, '\n',
                           info.threads.value_or(0), " threads, ", enum_name(search.cache), '\n');
  if (search.cache != Cache::hot)
    key += concat(std::min(beyond_cache_bytes(info), search.most_cold_bytes), " cold bytes\n");
  for (const auto& [library, version] : info.libraries) key += concat(library, ' ', version, '\n');
  for (const Kernel& kernel : kernels) key += kernel.name + '\n';
  return key;
}

/// Checks the kernels in their order, until one is right or is wrong by our fault.
inline Choice first_right_kernel(Kernels kernels, OpBuffers& buffers, const Search& search,
                                 std::string fallback) {
  Choice choice;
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

/// Returns the choice that the cache has, if it passes its check. One from a far shorter search is not taken.
inline std::optional<Choice> remembered_kernel(const Kernels& kernels, const std::string& key,
                                               OpBuffers& buffers, const Search& search) {
  const std::optional<StoredChoice> stored = search.choices.store()->find(key);
  if (!stored || 2 * stored->search_seconds < search.seconds) return std::nullopt;
  const auto kernel = std::ranges::find(kernels, stored->kernel, &Kernel::name);
  if (std::ranges::count(kernels, stored->kernel, &Kernel::name) != 1) return std::nullopt;
  Choice choice = first_right_kernel({*kernel}, buffers, search, "");
  return choice.rejected.empty() ? std::optional(std::move(choice)) : std::nullopt;
}

inline Choice fastest_right_kernel(OpBuffers& buffers, const Search& search) {
  buffers.device().adapt_waits();
  Warnings warnings;
  Kernels kernels = affordable_kernels(buffers, search, warnings);
  ChoiceStore* const store = kernels.size() > 1 ? search.choices.store() : nullptr;
  const std::string key = store != nullptr ? choice_key(buffers, kernels, search) : "";
  std::optional<Choice> choice =
      store != nullptr ? remembered_kernel(kernels, key, buffers, search) : std::nullopt;
  if (!choice) {
    std::string refusal;
    const bool is_sound = kernels.size() > 1 && sort_by_speed(kernels, buffers, search, refusal);
    choice = first_right_kernel(std::move(kernels), buffers, search, refusal);
    // Each result must name a kernel that was refused or wrong, so such a search is made again.
    const bool is_plain =
        refusal.empty() && choice->rejected.empty() && (!choice->check || choice->check->passed);
    if (store != nullptr && is_plain) store->store(key, {choice->kernel.name, search.seconds}, is_sound);
  }
  choice->warnings.append(warnings);
  return *std::move(choice);
}

FLOPWATCH_API Choice choose_kernel(OpBuffers& buffers, const Search& search);

}  // namespace flopwatch::detail

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/tune/choose_kernel_impl.hpp"
#endif
