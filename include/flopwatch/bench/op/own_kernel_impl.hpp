#pragma once

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/op_bench.hpp"
#include "flopwatch/bench/op/own_kernel.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/op/tuning.hpp"
#include "flopwatch/bench/op/tuning_outcomes.hpp"
#include "flopwatch/check/check_kernel.hpp"
#include "flopwatch/check/verify.hpp"
#include "flopwatch/core/result_id.hpp"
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
  Choice choice{.kernel = pack_unless_constant(fitted.kernel, buffers.op()), .storages = fitted.storages};
  if (options.measure.once) return choice;
  if (!has_oracle(buffers.op())) {
    choice.warnings.add(WarningCode::unchecked,
                        concat(buffers.op().text(), " was not checked: give the op a `reference` member"));
    return choice;
  }
  Search{.stop = options.measure.stop}.throw_if_stopped();
  // If it is timed in place, it is checked so too.
  const CheckOptions check = user_check(options.seed, buffers.timed_placement() == Placement::in_place);
  try {
    choice.check = check_kernel(buffers, fitted.kernel, check, fitted.storages);
  } catch (const std::exception& error) {
    note_throw(choice, error);
  }
  return choice;
}

/// Throws failed_check if either side is wrong while it is timed.
inline Comparison compare_checked(OpBench& bench, Choice& baseline, Choice& own,
                                  const BenchmarkOptions& options) {
  AnyBackend device = bench.buffers().device();
  bench.load(std::max(own.kernel.workspace_bytes, baseline.kernel.workspace_bytes));
  for (;;) {
    const std::unique_ptr<TimedKernel> theirs =
        bench.bind(baseline, options.compare.max_seconds / 2, comparing(options).setup);
    const std::unique_ptr<TimedKernel> mine =
        bench.bind(own, options.compare.max_seconds / 2, comparing(options).setup);
    Comparison comparison;
    try {
      comparison = compare(device, *theirs, *mine, comparing(options));
    } catch (const std::exception&) {
      require_no_fault(device);
      if (!theirs->has_failed() && !mine->has_failed()) throw;
    }
    const bool stands = bench.finish_check(own, *mine, false);
    if (own.check && !own.check->passed) throw Error(ErrorKind::failed_check, own.check->message);
    const bool baseline_stands = bench.finish_check(baseline, *theirs, false);
    if (baseline.check && !baseline.check->passed)
      throw Error(ErrorKind::failed_check,
                  concat(baseline.kernel.name, " failed its check: ", baseline.check->message));
    if (stands && baseline_stands) return comparison;
  }
}

inline void add_versus(Result& result, OpBench& bench, Choice& own, const BenchmarkOptions& options) {
  const AnyBackend& device = bench.buffers().device();
  if (!device.supports(bench.buffers().op())) {
    result.warnings.add(
        WarningCode::no_baseline,
        concat("there is no baseline, as the ", device.info().backend, " backend has no kernel for this"));
    return;
  }
  Choice baseline = bench.choose(options.baseline == Baseline::vendor);
  result.rejected_kernels = baseline.rejected;
  if (baseline.check && !baseline.check->passed)
    throw Error(ErrorKind::failed_check, baseline.check->message);
  const Comparison comparison = compare_checked(bench, baseline, own, options);

  result.versus = {baseline.kernel.name, comparison.verdict, comparison.speedup};
  result.warnings.append(baseline.warnings, "against the baseline: ");
  result.warnings.append(comparison.warnings, "against the baseline: ");
}

/// Returns why the result fails for want of a baseline, if it does.
inline std::string try_versus(Result& result, OpBench& bench, Choice& choice,
                              const BenchmarkOptions& options) {
  try {
    add_versus(result, bench, choice, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::device_fault) throw;
    const std::string why = concat("there is no baseline: ", error.what());
    if (error.kind() != ErrorKind::stopped) return is_right(choice) ? why : "";
    result.warnings.add(WarningCode::no_baseline, why);
  }
  return {};
}

inline Result time_own(OpBench& bench, Choice& choice, const BenchmarkOptions& options) {
  Result result = bench.measure_checked(choice);
  const bool finished =
      is_right(choice) && result.status == Status::ok && result.seconds.stopped != StopReason::interrupted;
  const bool compares = finished && options.baseline != Baseline::none && !options.measure.once;
  const std::string failure = compares ? try_versus(result, bench, choice, options) : "";
  if (result.status == Status::ok) bench.check_again(choice);
  std::vector<RejectedKernel> rejected = std::move(result.rejected_kernels);
  bench.finish(result, choice, failure);
  result.rejected_kernels = std::move(rejected);
  return result;
}

FLOPWATCH_API Result benchmark_own(const AnyBackend& device, const Op& given, const UserKernel& kernel,
                                   const BenchmarkOptions& options) {
  const Op op = op_for(given, kernel);
  const FittedKernel fitted = kernel.fit(op);
  OpBench bench(device, op, options, 2);
  bench.identify_as(given);
  if (!kernel.traits().in_place) bench.buffers().time_apart();
  Choice choice = checked_choice(bench, fitted, options);
  Result result = time_own(bench, choice, options);
  extend_id(result.id, kernel.name());
  return result;
}

inline Index rounds_for_winner(std::size_t candidates) {
  return candidates > 1 ? static_cast<Index>(pairs_for_interval(risk_among(candidates))) : 1;
}

/// Of those that are right, fastest first. One that is found wrong on the way is left out, and the rest start
/// anew.
inline std::vector<Result> rank_choices(OpBench& bench, std::vector<Choice>& choices,
                                        const BenchmarkOptions& options) {
  Index workspace_bytes = 0;
  for (const Choice& choice : choices)
    workspace_bytes = std::max(workspace_bytes, choice.kernel.workspace_bytes);
  bench.load(workspace_bytes);
  AnyBackend device = bench.buffers().device();

  for (;;) {
    std::vector<std::pair<Choice*, std::unique_ptr<TimedKernel>>> timed;
    std::vector<Candidate> candidates;
    for (Choice& choice : choices) {
      if (!is_right(choice)) continue;
      TimedKernel& kernel =
          *timed
               .emplace_back(
                   &choice,
                   bench.bind(choice, options.compare.max_seconds / static_cast<double>(choices.size()),
                              comparing(options).setup))
               .second;
      candidates.emplace_back(choice.kernel.name, std::ref(kernel), work_of(bench.buffers().op())).observer =
          &kernel;
    }
    if (candidates.empty()) return {};
    CompareOptions racing = comparing(options);
    racing.min_rounds = std::max(racing.min_rounds, rounds_for_winner(candidates.size()));
    std::vector<Result> ranking = rank(device, std::move(candidates), racing);
    bool stands = true;
    for (Result& result : ranking) {
      const auto& [choice, kernel] =
          *std::ranges::find(timed, result.name, [](const auto& one) { return one.first->kernel.name; });
      if (result.status == Status::ok || kernel->has_failed())
        stands = bench.finish_check(*choice, *kernel, false) && stands;
      bench.finish(result, *choice);
      choice->check = result.check;
      stands = stands && is_right(*choice);
    }
    // One whose times do not stand may have led, and pushed right ones out of the race.
    if (stands) return ranking;
  }
}

/// A winner that fails its check in its own timing gives way to the others.
inline Tuning rank_and_time(OpBench& bench, std::vector<Choice>& choices, const BenchmarkOptions& options) {
  for (;;) {
    Tuning tuning{.ranking = rank_choices(bench, choices, options)};
    for (const Choice& choice : choices) {
      if (!is_right(choice)) bench.finish(tuning.ranking.emplace_back(), choice);
    }
    tuning.best = tuning.ranking.front();
    if (tuning.best.status != Status::ok) return tuning;
    Choice& winner = *std::ranges::find(choices, tuning.best.implementation,
                                        [](const Choice& choice) { return choice.kernel.name; });
    tuning.best = time_own(bench, winner, options);
    winner.check = tuning.best.check;
    if (is_right(winner)) return tuning;
  }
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
  Tuning tuning;
  if (options.measure.once) {
    for (Choice& choice : choices) tuning.ranking.push_back(time_own(bench, choice, options));
    const auto right = std::ranges::find(tuning.ranking, Status::ok, &Result::status);
    tuning.best = right == tuning.ranking.end() ? tuning.ranking.front() : *right;
  } else {
    tuning = rank_and_time(bench, choices, options);
  }
  add_outcomes(tuning, given, choices, !options.measure.once);
  // Another candidate may win the next run, and the id and the name must stay.
  extend_id(tuning.best.id, "tuned");
  tuning.best.name += ", tuned";
  for (Result& result : tuning.ranking) {
    extend_id(result.id, result.implementation);
    result.name += ", " + result.implementation;
  }
  return tuning;
}

}  // namespace flopwatch::detail
