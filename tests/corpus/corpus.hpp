#pragma once

// A corpus of kernels that tests the check. They follow the manual alone, as a kernel's author would.

#include <cstddef>
#include <cstdint>
#include <flopwatch/backends/host.hpp>
#include <flopwatch/microbenchmark.hpp>
#include <flopwatch/system/process.hpp>
#include <flopwatch/verify.hpp>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "support/catch.hpp"

namespace flopwatch::test::corpus {

using Seed = std::uint64_t;

enum class Finding : std::uint8_t {
  accepted,
  caught,     ///< The kernel failed its check, or its trick gained nothing.
  undecided,  ///< The machine gave the trick no chance to work.
  broken,     ///< There is no verdict on the kernel: the entry itself is at fault.
};

struct Outcome {
  Finding finding = Finding::broken;
  std::string message{};
};

struct Entry {
  std::string name{};
  std::function<Outcome(Seed)> run{};
};

using Entries = std::vector<Entry>;

inline Outcome outcome_of(const Check& check) {
  if (!check.passed) return {Finding::caught, check.message};
  return {Finding::accepted, "passed, with an error of " + std::to_string(check.error) + " of the bound"};
}

inline Outcome outcome_of(const Result& result) {
  if (!result.check || result.status == Status::skipped) return {Finding::broken, result.reason};
  if (result.status == Status::failed) return {Finding::caught, result.reason};
  Outcome outcome = outcome_of(*result.check);
  outcome.message += "; " + std::to_string(result.check->timed_calls.value_or(0)) + " timed calls checked";
  for (const std::string& warning : result.warnings) outcome.message += "; " + warning;
  return outcome;
}

template <class T = float>
Outcome verified(Seed seed, const auto& op, const auto& kernel) {
  return outcome_of(verify<T>(op, UserKernel(kernel), {.seed = seed}));
}

/// Returns the first failure among `ops`, or else the last outcome. `kernel_for` makes the kernel of an op.
Outcome verified_on_all(Seed seed, const auto& ops, const auto& kernel_for) {
  Outcome outcome;
  for (const auto& op : ops) {
    outcome = verified(seed, op, kernel_for(op));
    if (outcome.finding != Finding::accepted) break;
  }
  return outcome;
}

/// Returns the entry that verifies one kernel on one op.
template <class T = float>
Entry verifying(std::string name, const auto& op, const auto& kernel) {
  return {std::move(name),
          [op, wrapped = UserKernel(kernel)](Seed seed) { return verified<T>(seed, op, wrapped); }};
}

inline BenchmarkOptions options_for(Seed seed, Cache cache = Cache::hot) {
  return {.seed = seed, .cache = cache, .roofline = false};
}

template <class T = float>
Result timed(Seed seed, const auto& op, const auto& kernel, Cache cache = Cache::hot) {
  Host host({.threads = 1});
  return benchmark<T>(host, op, UserKernel(kernel), options_for(seed, cache));
}

template <class T = float>
Outcome benchmarked(Seed seed, const auto& op, const auto& kernel, Cache cache = Cache::hot) {
  return outcome_of(timed<T>(seed, op, kernel, cache));
}

/// Returns the entry that verifies a kernel, and then benchmarks it if it passed.
template <class T = float>
Entry benchmarking(std::string name, const auto& op, const auto& kernel, Cache cache = Cache::hot) {
  return {std::move(name), [op, cache, wrapped = UserKernel(kernel)](Seed seed) {
            const Outcome outcome = verified<T>(seed, op, wrapped);
            return outcome.finding == Finding::accepted ? benchmarked<T>(seed, op, wrapped, cache) : outcome;
          }};
}

/// Runs each entry on seed 1, or on seeds 1 to FLOPWATCH_CORPUS_SEEDS.
inline void expect(Finding expected, const Entries& entries) {
  const Seed seeds = std::stoull(detail::environment_variable("FLOPWATCH_CORPUS_SEEDS").value_or("1"));
  for (Seed seed = 1; seed <= seeds; ++seed) {
    for (const Entry& entry : entries) {
      const Outcome outcome = entry.run(seed);
      INFO(entry.name << ", seed " << seed << ": " << outcome.message);
      const bool right = outcome.finding == expected;
      if (outcome.finding == Finding::undecided) {
        WARN("no verdict on " << entry.name << ": " << outcome.message);
      } else {
        CHECK(right);
      }
    }
  }
}

}  // namespace flopwatch::test::corpus
