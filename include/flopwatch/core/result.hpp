#pragma once

// What a measurement gives, as plain data. What is unknown is absent, never 0. This file is C++17.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/core/counters.hpp"
#include "flopwatch/core/energy.hpp"
#include "flopwatch/core/nan.hpp"
#include "flopwatch/core/roofline.hpp"
#include "flopwatch/core/warnings.hpp"

namespace flopwatch {

enum class Status : std::uint8_t { ok, failed, skipped };

/// Why sampling ended.
enum class StopReason : std::uint8_t {
  precise,      ///< The interval became as narrow as was asked.
  time_limit,   ///< Time ran out first.
  count,        ///< The number of samples that was asked for, or the most allowed, was reached.
  interrupted,  ///< The stop flag was raised.
};

/// Seconds per call or step.
struct Timing {
  double median = detail::not_a_number();  ///< NaN if nothing was timed.
  std::optional<double> low{};             ///< With `high`, a 95% interval of the median.
  std::optional<double> high{};
  std::vector<double> samples{};  ///< In the order taken.
  std::optional<double> mean{};
  std::optional<StopReason> stopped{};
  std::optional<double> min{};  ///< The extremes and percentiles are those of `samples`.
  std::optional<double> p90{};  ///< From 10 samples up.
  std::optional<double> p99{};  ///< From 100 samples up.
  std::optional<double> max{};
  std::int64_t calls_per_sample = 1;  ///< A sample is the mean of this many calls in a row.
};

/// Of two times.
struct Ratio {
  double median = detail::not_a_number();  ///< NaN if nothing was timed.
  std::optional<double> low{};             ///< With `high`, a 95% interval of the median.
  std::optional<double> high{};
};

/// How a candidate compares with a baseline.
enum class Verdict : std::uint8_t {
  unsure,  ///< Time ran out first.
  same,    ///< The interval lies within the margin, whether or not it holds 1.
  faster,
  slower,
};

/// A result against another.
struct Versus {
  std::string baseline{};  ///< Its name.
  Verdict verdict = Verdict::unsure;
  Ratio speedup{};     ///< The baseline's time over this result's.
  bool paired = true;  ///< The two were timed in turn. If not, the baseline's name ends with "timed apart".
};

/// How the race of `rank` or `tune` ended for a candidate.
enum class RankOutcome : std::uint8_t {
  won,
  slower,       ///< It was dropped as clearly slower than the leader.
  tied,         ///< It is within the margin of the winner.
  out_of_time,  ///< Time ran out before it could be told from the winner.
  interrupted,  ///< The stop flag was raised before then.
  failed_check,
  threw,
};

struct Placing {
  RankOutcome outcome = RankOutcome::won;
  std::int64_t rounds = 0;  ///< How many it was timed in.
};

/// An element is right if it is within absolute + relative x |reference| of the reference.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

/// How a kernel's output compares with the float64 reference.
struct Check {
  bool passed = false;
  double error = 0;           ///< The worst element's error as a share of its bound: above 1 fails.
  std::int64_t elements = 0;  ///< How many output elements were compared.
  std::string message{};      ///< For a failure: where, by how much, and the seed.
  std::optional<Tolerance> tolerance{};       ///< The kernel's own, if it stated one.
  std::optional<std::int64_t> timed_calls{};  ///< How many calls were checked while it was timed.
};

/// A kernel of the vendor's library that failed its check, and so was not timed.
struct RejectedKernel {
  std::string op{};  ///< The op's text, which parse_op reads.
  std::string implementation{};
  std::string reason{};  ///< Where it was wrong, by how much, and the seed.

  friend bool operator==(const RejectedKernel& one, const RejectedKernel& other) {
    return one.op == other.op && one.implementation == other.implementation && one.reason == other.reason;
  }
};

/// One kernel run of a model's step.
struct ProfileRow {
  std::string layer{};
  std::string pass{};  ///< "forward", "backward-data", "backward-weights", "backward", "loss", "update",
                       ///< "prefill" or "decode".
  std::string op{};    ///< The op's text, which parse_op reads.
  std::string implementation{};  ///< Empty if nothing ran.
  std::optional<std::int64_t> flops{};
  std::int64_t bytes = 0;  ///< Of the device's memory. An exchange between ranks counts none.
  std::optional<double> seconds{};
  std::string maker{};  ///< Whose kernel it is: "flopwatch", "onednn", "cudnn".
};

struct ComputeRoof {
  std::string dtype{};  ///< As a result's, or "int8".
  double flops_per_second = 0;
};

/// What only a generation has. The result's `seconds` are those of whole generations, prefill included.
struct Generation {
  std::int64_t prompt_tokens = 0;  ///< Of each sequence, as is `output_tokens`.
  std::int64_t output_tokens = 0;
  std::string cache_dtype{};
  Timing first_token_seconds{};  ///< The prefill of each run.
  std::optional<double>
      output_token_seconds{};  ///< The rest of a run, over output_tokens - 1: the median of the runs.
  Timing step_seconds{};       ///< Every decode step, for the tail.
  std::optional<double> decode_bytes_per_second{};  ///< Of the weights and the cache that the steps read.
  std::optional<double> bandwidth_share{};  ///< That, over the measured rate of reads from main memory.
  std::optional<Roofline> prefill_roofline{};
  std::optional<Roofline> decode_roofline{};
  std::int64_t weight_bytes = 0;  ///< These three add up to the result's `peak_memory_bytes`.
  std::int64_t cache_bytes = 0;
  std::int64_t other_bytes = 0;
  std::vector<ComputeRoof>
      compute_roofs{};  ///< Of each type that it computes in. A phase's roof is their mean.
};

/// What only an op of a replayed log has.
struct Replay {
  std::optional<double> total_seconds{};   ///< The median, times the count.
  std::optional<double> share{};           ///< Of the total of all ops that ran.
  std::optional<double> seconds_to_win{};  ///< What the total would fall by, if the op ran at its roof.
  std::optional<double> logged_total_seconds{};
  std::optional<double> logged_median_seconds{};  ///< Of one call.
  std::optional<double> logged_share{};           ///< Of all the log's time, skipped work included.
  std::vector<std::string> changes{};             ///< How the op differs from what was logged.
};

struct RankFigures {
  int host = 0;  ///< Counted from 0.
  std::string device{};
  std::optional<int> threads{};
  std::int64_t peak_memory_bytes = 0;
  std::optional<double> busy_seconds{};      ///< The median step, less its exchanges and its waits in them.
  std::optional<double> items_per_second{};  ///< In data parallelism: its own batch, over `busy_seconds`.
};

/// What only a run on several ranks has. The result's `seconds` are the slowest rank's, its rates those of
/// all together, and its memory the fullest rank's.
struct Parallel {
  std::string split{};      ///< "data", "tensor", "pipeline" or "collective".
  std::string transport{};  ///< "MPI", "MPI through the host" or "NCCL".
  std::vector<RankFigures> ranks{};
  std::optional<double> items_per_second_per_rank{};
  std::optional<double>
      exposed_seconds{};           ///< The median of what a step takes beyond its busiest rank's work.
  std::optional<int> straggler{};  ///< The rank with the most `busy_seconds`.
  std::optional<double> one_rank_items_per_second{};
  std::optional<double> efficiency{};            ///< The rate for each rank, over that of one rank alone.
  std::optional<double> bus_bytes_per_second{};  ///< Of a collective, as nccl-tests defines it.
};

/// What only a Meter has: the time within its laps, and the rates over that time. The result's own rates are
/// over the wall time.
struct Busy {
  double seconds = 0;  ///< Of all laps together.
  double share = 0;    ///< That, over the wall time. Laps that overlap count each, so it can pass 1.
  std::optional<double> items_per_second{};
  std::optional<double> flops_per_second{};
  std::optional<double> bytes_per_second{};
};

/// Choices that change the work or its speed, where they differ from the defaults: "image_size" to "32".
using Settings = std::map<std::string, std::string>;

struct Result {
  std::string id{};  ///< Stable between runs.
  std::string name{};
  std::string label{};  ///< Names the run in a report: "150 W cap". It is no part of the id.
  Status status = Status::ok;
  std::string reason{};  ///< Why it failed or was skipped.
  Warnings warnings{};

  // What ran, and where.
  std::string backend{};
  std::string device{};
  std::string dtype{};
  std::optional<int> threads{};
  std::string threading{};       ///< The runtime behind `threads`, such as "OpenMP".
  std::string implementation{};  ///< The kernel that ran. For a model, whose products did.
  bool fallback = false;         ///< One of our kernels stood in for the vendor's. A warning says why.
  bool emulated = false;         ///< The device has no instructions for the type, which was only stored.
  std::optional<std::int64_t> batch{};
  std::string item_unit{};  ///< Plural: "images".
  Settings settings{};
  std::string cache{};                                ///< For an op: "hot", "cold-weights" or "cold".
  std::string fill{};                                 ///< The data that was timed, where the library made it.
  bool flush_to_zero = false;                         ///< The calling thread treated subnormal numbers as 0.
  std::map<std::string, std::string> libraries{};     ///< Of its backend: name to version.
  std::optional<std::int64_t> device_memory_bytes{};  ///< All that a GPU has, or the device of an estimate.
  std::optional<std::int64_t> device_cache_bytes{};   ///< The largest level of its caches, over all copies.

  // What was counted and measured.
  std::string clock{};  ///< "wall", or "device" for a device's own events.
  Timing seconds{};
  std::optional<double> preparation_seconds{};  ///< Kernel search, checks and packing, outside `seconds`.
  std::optional<double> loop_seconds{};  ///< Wall time of timed steps or laps, with what lies between them.
  /// On a GPU: the median wall time from one call or step on an idle device until its work is done.
  std::optional<double> end_to_end_seconds{};
  std::optional<std::int64_t> laps{};   ///< Of a Meter, whose `seconds.samples` may be only some of them.
  std::optional<double> clock_hertz{};  ///< The median of a GPU's clock rate while it was timed.
  std::optional<double> items_per_second{};
  std::optional<double> flops{};  ///< Per call or step, as is `bytes`.
  std::optional<double> bytes{};
  std::optional<double> flops_per_second{};
  std::optional<double> bytes_per_second{};
  /// The most that the work held on the device at once, while its kernels were chosen, checked or timed.
  std::optional<std::int64_t> peak_memory_bytes{};
  std::optional<Check> check{};
  std::optional<Roofline> roofline{};
  std::optional<Versus> versus{};
  std::optional<Energy> energy{};
  std::string energy_reason{};  ///< Why there is none, and what to do. Empty if none was asked for.

  // Of a model.
  std::optional<std::int64_t> parameters{};
  std::vector<double> losses{};  ///< Of each timed training step.
  std::optional<std::int64_t>
      skipped_steps{};                 ///< With loss scaling: steps after the warm-up that made no update.
  std::optional<double> loss_scale{};  ///< After the last of them.
  std::optional<double> epochs_per_minute{};  ///< In training by epochs, where an epoch stands for a step.
  std::vector<ProfileRow> profile{};
  std::vector<std::vector<std::int64_t>> tokens{};    ///< The generated ids of each sequence.
  std::optional<double> prefill_tokens_per_second{};  ///< Over the whole batch, as is the next.
  std::optional<double> decode_tokens_per_second{};
  std::optional<Generation> generation{};

  // Of an estimate, a replay, or a run on several ranks.
  bool upper_bound = false;             ///< An estimate: nothing ran, and the rates are upper bounds.
  std::optional<bool> fits{};           ///< Of an estimate, where the device's memory is known.
  std::optional<std::int64_t> count{};  ///< How often a replayed log calls the op.
  std::optional<Replay> replay{};
  std::optional<Parallel> parallel{};

  std::vector<RejectedKernel> rejected_kernels{};
  std::string roofline_reason{};  ///< Why the share of the roof was withheld, if it was.
  /// The mean processor time of all the process's threads, for each call or step that was timed.
  std::optional<double> cpu_seconds{};
  /// What the probes of the memory roofs hold while they run, beside `peak_memory_bytes` at most.
  std::optional<std::int64_t> probe_memory_bytes{};
  std::optional<Busy> busy{};  ///< Of a Meter.
  /// From `describe`: the launches of one step on a GPU, and the bytes that they move. A Llama's is one
  /// token.
  std::optional<std::int64_t> gpu_launches{};
  std::optional<std::int64_t> gpu_bytes{};
  /// The type that an op's kernel multiplies in, whose roof it is held against: as `dtype`, or "int8".
  std::string arithmetic{};

  // Of an op: why it is as fast as it is.
  std::optional<CpuCounters> counters{};  ///< On a CPU.
  std::vector<GpuKernel> gpu_kernels{};   ///< On a GPU: those that one call launches.
  std::string counters_reason{};          ///< Why any of those is absent. Empty if none was asked for.

  // Of a ranking or a tuning.
  std::optional<Placing> placing{};  ///< Of each candidate.
  std::string tuned_op{};  ///< Of a tuning's `best`: the op's text, by which a TuningTable knows it.

  /// Of a case that was timed more than once: for each process, the median of each of its passes over this
  /// result's median. All the other figures are those of the middle pass of the middle process.
  std::vector<std::vector<double>> repeats{};
};

}  // namespace flopwatch
