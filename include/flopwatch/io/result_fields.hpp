#pragma once

// The fields of a result file. Writing and reading both go through these lists, and docs/results.schema.json
// describes them.

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwatch/core/machine.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/io/warning_names.hpp"
#include "flopwatch/ops/fields.hpp"

namespace flopwatch::detail {

// clang-format off
template <> struct EnumNames<Status> { static constexpr std::array<std::string_view, 3> names{"ok", "failed", "skipped"}; };
template <> struct EnumNames<Bound> { static constexpr std::array<std::string_view, 2> names{"compute", "memory"}; };
template <> struct EnumNames<Verdict> {
  static constexpr std::array<std::string_view, 4> names{"unsure", "same", "faster", "slower"};
};
template <> struct EnumNames<StopReason> {
  static constexpr std::array<std::string_view, 4> names{"precise", "time-limit", "count", "interrupted"};
};
template <> struct EnumNames<RankOutcome> {
  static constexpr std::array<std::string_view, 7> names{"won", "slower", "tied", "out-of-time", "interrupted", "failed-check", "threw"};
};
// clang-format on

enum class Presence : std::uint8_t {
  usual,     ///< Written always, as null if it is unknown.
  required,  ///< A file without it is refused.
  if_any,    ///< Left out if it is unknown or empty.
};

template <class T, class Record>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Record>;

template <class Visitor>
void visit_fields(MaybeConst<Machine> auto& machine, Visitor& field) {
  field("cpu", machine.cpu);
  field("instruction_sets", machine.instruction_sets);
  field("cpus", machine.cpus);
  field("memory_bytes", machine.memory_bytes);
  field("os", machine.os);
  field("compiler", machine.compiler);
  field("compiler_flags", machine.compiler_flags);
  field("build", machine.build);
  field("flopwatch", machine.flopwatch);
  field("libraries", machine.libraries);
  field("environment", machine.environment);
}

template <class Visitor>
void visit_fields(MaybeConst<Timing> auto& timing, Visitor& field) {
  field("median", timing.median);
  field("low", timing.low);
  field("high", timing.high);
  field("mean", timing.mean);
  field("min", timing.min);
  field("p90", timing.p90);
  field("p99", timing.p99);
  field("max", timing.max);
  field("stopped", timing.stopped);
  field("calls_per_sample", timing.calls_per_sample);
  field("samples", timing.samples);
}

template <class Visitor>
void visit_fields(MaybeConst<Tolerance> auto& tolerance, Visitor& field) {
  field("absolute", tolerance.absolute);
  field("relative", tolerance.relative);
}

template <class Visitor>
void visit_fields(MaybeConst<Check> auto& check, Visitor& field) {
  field("passed", check.passed, Presence::required);
  field("error", check.error);
  field("elements", check.elements);
  field("message", check.message);
  field("tolerance", check.tolerance);
  field("timed_calls", check.timed_calls);
}

template <class Visitor>
void visit_fields(MaybeConst<Roofline> auto& roofline, Visitor& field) {
  field("flops_per_second", roofline.flops_per_second);
  field("bytes_per_second", roofline.bytes_per_second);
  field("fraction", roofline.fraction, Presence::required);
  field("bound", roofline.bound, Presence::required);
  field("in_cache", roofline.in_cache);
  field("peak_flops_per_second", roofline.peak_flops_per_second, Presence::if_any);
  field("peak_bytes_per_second", roofline.peak_bytes_per_second, Presence::if_any);
  field("memory_bytes_per_second", roofline.memory_bytes_per_second, Presence::if_any);
  field("memory_read_bytes_per_second", roofline.memory_read_bytes_per_second, Presence::if_any);
}

template <class Visitor>
void visit_fields(MaybeConst<Energy> auto& energy, Visitor& field) {
  field("joules", energy.joules, Presence::required);
  field("watts", energy.watts, Presence::required);
  field("source", energy.source);
  field("scope", energy.scope);
  field("assumed", energy.assumed);
  field("peak_watts", energy.peak_watts);
  field("joules_per_item", energy.joules_per_item);
  field("items_per_joule", energy.items_per_joule);
  field("watt_hours", energy.watt_hours);
  field("window_seconds", energy.window_seconds);
  field("idle_watts", energy.idle_watts);
  field("power_cap_watts", energy.power_cap_watts);
  field("clock_hertz", energy.clock_hertz);
  field("memory_clock_hertz", energy.memory_clock_hertz);
  field("celsius", energy.celsius);
}

template <class Visitor>
void visit_fields(MaybeConst<Ratio> auto& estimate, Visitor& field) {
  field("median", estimate.median);
  field("low", estimate.low);
  field("high", estimate.high);
}

template <class Visitor>
void visit_fields(MaybeConst<Versus> auto& versus, Visitor& field) {
  field("baseline", versus.baseline);
  field("verdict", versus.verdict);
  field("speedup", versus.speedup);
  field("paired", versus.paired);
}

template <class Visitor>
void visit_fields(MaybeConst<RejectedKernel> auto& kernel, Visitor& field) {
  field("op", kernel.op);
  field("implementation", kernel.implementation);
  field("reason", kernel.reason);
}

template <class Visitor>
void visit_fields(MaybeConst<ProfileRow> auto& row, Visitor& field) {
  field("layer", row.layer);
  field("pass", row.pass);
  field("op", row.op);
  field("implementation", row.implementation);
  field("maker", row.maker, Presence::if_any);
  field("flops", row.flops);
  field("bytes", row.bytes);
  field("seconds", row.seconds);
}

template <class Visitor>
void visit_fields(MaybeConst<ComputeRoof> auto& roof, Visitor& field) {
  field("dtype", roof.dtype, Presence::required);
  field("flops_per_second", roof.flops_per_second, Presence::required);
}

template <class Visitor>
void visit_fields(MaybeConst<Generation> auto& generation, Visitor& field) {
  field("prompt_tokens", generation.prompt_tokens);
  field("output_tokens", generation.output_tokens);
  field("cache_dtype", generation.cache_dtype);
  field("first_token_seconds", generation.first_token_seconds);
  field("output_token_seconds", generation.output_token_seconds);
  field("step_seconds", generation.step_seconds);
  field("decode_bytes_per_second", generation.decode_bytes_per_second);
  field("bandwidth_share", generation.bandwidth_share);
  field("prefill_roofline", generation.prefill_roofline);
  field("decode_roofline", generation.decode_roofline);
  field("weight_bytes", generation.weight_bytes);
  field("cache_bytes", generation.cache_bytes);
  field("other_bytes", generation.other_bytes);
  field("compute_roofs", generation.compute_roofs, Presence::if_any);
}

template <class Visitor>
void visit_fields(MaybeConst<Replay> auto& replay, Visitor& field) {
  field("total_seconds", replay.total_seconds);
  field("share", replay.share);
  field("seconds_to_win", replay.seconds_to_win);
  field("logged_total_seconds", replay.logged_total_seconds);
  field("logged_median_seconds", replay.logged_median_seconds);
  field("logged_share", replay.logged_share);
  field("changes", replay.changes);
}

template <class Visitor>
void visit_fields(MaybeConst<RankFigures> auto& rank, Visitor& field) {
  field("host", rank.host);
  field("device", rank.device);
  field("threads", rank.threads);
  field("peak_memory_bytes", rank.peak_memory_bytes);
  field("busy_seconds", rank.busy_seconds);
  field("items_per_second", rank.items_per_second);
}

template <class Visitor>
void visit_fields(MaybeConst<Parallel> auto& parallel, Visitor& field) {
  field("split", parallel.split);
  field("transport", parallel.transport);
  field("ranks", parallel.ranks);
  field("items_per_second_per_rank", parallel.items_per_second_per_rank);
  field("exposed_seconds", parallel.exposed_seconds);
  field("straggler", parallel.straggler);
  field("one_rank_items_per_second", parallel.one_rank_items_per_second);
  field("efficiency", parallel.efficiency);
  field("bus_bytes_per_second", parallel.bus_bytes_per_second);
}

template <class Visitor>
void visit_fields(MaybeConst<Busy> auto& busy, Visitor& field) {
  field("seconds", busy.seconds, Presence::required);
  field("share", busy.share, Presence::required);
  field("items_per_second", busy.items_per_second);
  field("flops_per_second", busy.flops_per_second);
  field("bytes_per_second", busy.bytes_per_second);
}

template <class Visitor>
void visit_fields(MaybeConst<CpuCounters> auto& counters, Visitor& field) {
  field("cycles", counters.cycles);
  field("instructions", counters.instructions);
  field("cache_misses", counters.cache_misses);
  field("branch_misses", counters.branch_misses);
  field("page_faults", counters.page_faults);
  field("calls", counters.calls);
  field("counted_share", counters.counted_share);
}

template <class Visitor>
void visit_fields(MaybeConst<GpuKernel> auto& kernel, Visitor& field) {
  field("name", kernel.name);
  field("launches", kernel.launches);
  field("blocks", kernel.blocks);
  field("block_threads", kernel.block_threads);
  field("registers", kernel.registers);
  field("local_bytes", kernel.local_bytes);
  field("shared_bytes", kernel.shared_bytes);
  field("occupancy", kernel.occupancy);
}

template <class Visitor>
void visit_fields(MaybeConst<Placing> auto& placing, Visitor& field) {
  field("outcome", placing.outcome, Presence::required);
  field("rounds", placing.rounds);
}

/// The codes are a list of their own, in the order of the sentences.
template <class Visitor>
void visit_warnings(const Warnings& warnings, Visitor& field) {
  field("warnings", static_cast<const std::vector<std::string>&>(warnings));
  field("warning_codes", code_names(warnings), Presence::if_any);
}

template <class Visitor>
void visit_warnings(Warnings& warnings, Visitor& field) {
  std::vector<std::string> sentences;
  std::vector<std::string> codes;
  field("warnings", sentences);
  field("warning_codes", codes);
  // Where someone has edited one of the two lists, no code can be trusted.
  if (codes.size() != sentences.size()) codes.assign(sentences.size(), "");
  for (std::size_t i = 0; i < sentences.size(); ++i) warnings.add(code_named(codes[i]), sentences[i]);
}

template <class Visitor>
void visit_fields(MaybeConst<Result> auto& result, Visitor& field) {
  field("id", result.id, Presence::required);
  field("name", result.name);
  field("status", result.status, Presence::required);
  field("reason", result.reason);
  field("backend", result.backend);
  field("device", result.device);
  field("dtype", result.dtype);
  field("threads", result.threads);
  field("threading", result.threading);
  field("implementation", result.implementation);
  field("arithmetic", result.arithmetic, Presence::if_any);
  field("fallback", result.fallback);
  field("emulated", result.emulated);
  field("batch", result.batch);
  field("item_unit", result.item_unit);
  field("settings", result.settings);
  field("cache", result.cache);
  field("fill", result.fill);
  field("flush_to_zero", result.flush_to_zero);
  field("clock", result.clock);
  field("seconds", result.seconds);
  field("repeats", result.repeats, Presence::if_any);
  field("cpu_seconds", result.cpu_seconds, Presence::if_any);
  field("preparation_seconds", result.preparation_seconds);
  field("items_per_second", result.items_per_second);
  field("flops", result.flops);
  field("bytes", result.bytes);
  field("flops_per_second", result.flops_per_second);
  field("bytes_per_second", result.bytes_per_second);
  field("peak_memory_bytes", result.peak_memory_bytes);
  field("probe_memory_bytes", result.probe_memory_bytes, Presence::if_any);
  field("roofline", result.roofline);
  field("roofline_reason", result.roofline_reason, Presence::if_any);
  field("counters", result.counters, Presence::if_any);
  field("gpu_kernels", result.gpu_kernels, Presence::if_any);
  field("counters_reason", result.counters_reason, Presence::if_any);
  field("check", result.check);
  field("rejected_kernels", result.rejected_kernels, Presence::if_any);
  field("energy", result.energy);
  field("energy_reason", result.energy_reason, Presence::if_any);
  visit_warnings(result.warnings, field);
  field("label", result.label, Presence::if_any);
  field("upper_bound", result.upper_bound);
  field("fits", result.fits, Presence::if_any);
  field("device_memory_bytes", result.device_memory_bytes, Presence::if_any);
  field("device_cache_bytes", result.device_cache_bytes, Presence::if_any);
  field("versus", result.versus, Presence::if_any);
  field("placing", result.placing, Presence::if_any);
  field("tuned_op", result.tuned_op, Presence::if_any);
  field("libraries", result.libraries, Presence::if_any);
  field("end_to_end_seconds", result.end_to_end_seconds, Presence::if_any);
  field("clock_hertz", result.clock_hertz, Presence::if_any);
  field("laps", result.laps, Presence::if_any);
  field("busy", result.busy, Presence::if_any);
  field("parameters", result.parameters, Presence::if_any);
  field("gpu_launches", result.gpu_launches, Presence::if_any);
  field("gpu_bytes", result.gpu_bytes, Presence::if_any);
  field("loop_seconds", result.loop_seconds, Presence::if_any);
  field("losses", result.losses, Presence::if_any);
  field("skipped_steps", result.skipped_steps, Presence::if_any);
  field("loss_scale", result.loss_scale, Presence::if_any);
  field("epochs_per_minute", result.epochs_per_minute, Presence::if_any);
  field("tokens", result.tokens, Presence::if_any);
  field("prefill_tokens_per_second", result.prefill_tokens_per_second, Presence::if_any);
  field("decode_tokens_per_second", result.decode_tokens_per_second, Presence::if_any);
  field("generation", result.generation, Presence::if_any);
  field("count", result.count, Presence::if_any);
  field("replay", result.replay, Presence::if_any);
  field("parallel", result.parallel, Presence::if_any);
  field("profile", result.profile, Presence::if_any);
}

inline constexpr int result_schema = 1;

}  // namespace flopwatch::detail
