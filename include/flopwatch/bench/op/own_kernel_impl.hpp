#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/bench/op/own_kernel.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/op/tuning.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/verify.hpp"
#include "flopwatch/device/backend_for.hpp"
#include "flopwatch/harness/rank.hpp"

namespace flopwatch::detail {

/// Where one side packs its weights beforehand, the other may too.
inline Op op_for(Op op, const UserKernel& kernel) {
  return kernel.traits().packing ? with_constant(op, kernel.traits().packing->operand) : std::move(op);
}

inline CompareOptions comparing(const BenchmarkOptions& options) {
  CompareOptions compare = options.compare;
  compare.stop = options.measure.stop;
  if (!compare.setup) compare.setup = options.measure.setup;
  return compare;
}

/// A kernel that throws fails its check.
inline Choice checked_choice(OpBench& bench, const FittedKernel& fitted, const BenchmarkOptions& options) {
  OpBuffers& buffers = bench.buffers();
  Choice choice{pack_unless_constant(fitted.kernel, buffers.op())};
  if (options.measure.once) return choice;
  if (!has_oracle(buffers.op())) {
    choice.warnings.add(WarningCode::unchecked,
                        concat(buffers.op().text(), " was not checked: give the op a `reference` member"));
    return choice;
  }
  Search{.stop = options.measure.stop}.throw_if_stopped();
  // If it is timed in place, it is checked so too.
  const CheckOptions check{.seed = options.seed,
                           .budget = Index{1} << 30,
                           .in_place = buffers.timed_placement() == Placement::in_place};
  try {
    choice.check = check_kernel(buffers, fitted.kernel, check, fitted.storages);
  } catch (const std::exception& error) {
    choice.check = Check{.error = unbounded_error, .message = concat("it threw: ", error.what())};
  }
  return choice;
}

inline void add_versus(Result& result, OpBench& bench, const Kernel& own, const BenchmarkOptions& options) {
  AnyBackend device = bench.buffers().device();
  if (!device.supports(bench.buffers().op())) {
    result.warnings.add(
        WarningCode::no_baseline,
        concat("there is no baseline, as the ", device.info().backend, " backend has no kernel for this"));
    return;
  }
  const Choice baseline = bench.choose(options.baseline == Baseline::vendor);
  result.rejected_kernels = baseline.rejected;
  if (baseline.check && !baseline.check->passed)
    throw Error(ErrorKind::failed_check, baseline.check->message);
  bench.load(std::max(own.workspace_bytes, baseline.kernel.workspace_bytes));
  const Comparison comparison =
      compare(device, bench.bind(baseline.kernel), bench.bind(own), comparing(options));
  result.versus = {baseline.kernel.name, comparison.verdict, comparison.speedup};
  result.warnings.append(baseline.warnings, "against the baseline: ");
  result.warnings.append(comparison.warnings, "against the baseline: ");
}

inline void add_to_id(Result& result, std::string_view part) { result.id += concat('/', part); }

inline Result time_own(OpBench& bench, const Choice& choice, const BenchmarkOptions& options) {
  Result result = bench.time(choice);
  const bool finished = result.status == Status::ok && result.seconds.stopped != StopReason::interrupted;
  try {
    if (finished && options.baseline != Baseline::none && !options.measure.once)
      add_versus(result, bench, choice.kernel, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device_fault) throw;
    const std::string why = concat("there is no baseline: ", error.what());
    if (error.kind() == ErrorKind::stopped) {
      result.warnings.add(WarningCode::no_baseline, why);
    } else {
      std::vector<RejectedKernel> rejected = std::move(result.rejected_kernels);
      result = {};  // A failed result holds no timing.
      bench.finish(result, choice, why);
      result.rejected_kernels = std::move(rejected);
    }
  }
  return result;
}

FLOPWATCH_API Result benchmark_own(const AnyBackend& device, const Op& given, const UserKernel& kernel,
                                   const BenchmarkOptions& options) {
  const Op op = op_for(given, kernel);
  const FittedKernel fitted = kernel.fit(op);
  OpBench bench(device, op, options, 2);
  bench.identify_as(given);
  if (!kernel.traits().in_place) bench.buffers().time_apart();
  Result result = time_own(bench, checked_choice(bench, fitted, options), options);
  add_to_id(result, kernel.name());
  return result;
}

/// Of those that are right, fastest first.
inline std::vector<Result> rank_choices(OpBench& bench, const std::vector<Choice>& choices,
                                        const BenchmarkOptions& options) {
  Index workspace_bytes = 0;
  for (const Choice& choice : choices)
    workspace_bytes = std::max(workspace_bytes, choice.kernel.workspace_bytes);
  bench.load(workspace_bytes);
  std::vector<RotatingKernel> kernels;
  kernels.reserve(choices.size());
  std::vector<Candidate> candidates;
  for (const Choice& choice : choices) {
    if (choice.check && !choice.check->passed) continue;
    candidates.emplace_back(choice.kernel.name, std::ref(kernels.emplace_back(bench.bind(choice.kernel))),
                            work_of(bench.buffers().op()));
  }
  AnyBackend device = bench.buffers().device();
  return candidates.empty() ? std::vector<Result>{} : rank(device, std::move(candidates), comparing(options));
}

FLOPWATCH_API Tuning tune_own(const AnyBackend& device, const Op& given,
                              const std::vector<UserKernel>& kernels, const BenchmarkOptions& options) {
  Op op = given;
  if (kernels.empty()) bad_input(op.text(), ": there are no candidates to tune");
  for (const UserKernel& kernel : kernels) {
    if (std::ranges::count(kernels, kernel.name(), &UserKernel::name) > 1)
      bad_input("two candidates are called ", in_quotes(kernel.name()));
    op = op_for(op, kernel);
  }
  std::vector<FittedKernel> fitted;
  fitted.reserve(kernels.size());
  for (const UserKernel& kernel : kernels) fitted.push_back(kernel.fit(op));
  OpBench bench(device, op, options, std::max<Index>(std::ssize(kernels), 2));
  bench.identify_as(given);
  if (!std::ranges::all_of(kernels, [](const UserKernel& kernel) { return kernel.traits().in_place; }))
    bench.buffers().time_apart();
  std::vector<Choice> choices;
  choices.reserve(kernels.size());
  for (const FittedKernel& one : fitted) {
    // After a fault, the next candidate would be blamed for it.
    blaming_faults_on(device, one.kernel, op,
                      [&] { choices.push_back(checked_choice(bench, one, options)); });
  }
  const auto choice_called = [&](const std::string& name) -> const Choice& {
    return *std::ranges::find(choices, name, [](const Choice& choice) { return choice.kernel.name; });
  };

  Tuning tuning;
  if (options.measure.once) {
    for (const Choice& choice : choices) tuning.ranking.push_back(time_own(bench, choice, options));
  } else {
    tuning.ranking = rank_choices(bench, choices, options);
    for (Result& result : tuning.ranking) bench.finish(result, choice_called(result.name));
    for (const Choice& choice : choices) {
      if (choice.check && !choice.check->passed) bench.finish(tuning.ranking.emplace_back(), choice);
    }
  }
  const Result& first = tuning.ranking.front();
  const bool again = first.status == Status::ok && !options.measure.once;
  tuning.best = again ? time_own(bench, choice_called(first.implementation), options) : first;
  // Another candidate may win the next run, and the id and the name must stay.
  add_to_id(tuning.best, "tuned");
  tuning.best.name += ", tuned";
  for (Result& result : tuning.ranking) {
    add_to_id(result, result.implementation);
    result.name += ", " + result.implementation;
  }
  return tuning;
}

}  // namespace flopwatch::detail
