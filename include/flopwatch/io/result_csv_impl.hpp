#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwatch/core/finite.hpp"
#include "flopwatch/io/machine_fields.hpp"
#include "flopwatch/io/result_csv.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/io/result_fields.hpp"
#include "flopwatch/io/warning_names.hpp"

namespace flopwatch {

namespace detail {

/// Text that a spreadsheet would take for a formula gets an apostrophe in front. Control characters
/// are spelled out, since the file may be printed to a terminal; tabs and line breaks stay, in quotes.
inline std::string csv_cell(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string_view::npos &&
                       std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos;
  std::string cell = formula ? "'" : "";
  for (const char character : printable(text, "\t\r\n")) cell.append(character == '"' ? 2 : 1, character);
  // Some spreadsheets cut at semicolons and tabs.
  return cell.find_first_of(",\"\r\n;\t") == std::string::npos ? cell : concat('"', cell, '"');
}

struct CsvRow {
  template <class T>
  void add(std::string_view heading, const T& value) {
    headings.emplace_back(heading);
    if constexpr (std::is_enum_v<T>) {
      cells.emplace_back(enum_name(value));
    } else if constexpr (std::is_same_v<T, bool>) {
      cells.emplace_back(value ? "true" : "false");
    } else if constexpr (std::is_arithmetic_v<T>) {
      cells.push_back(is_finite(static_cast<double>(value)) ? concat(value) : "");
    } else {
      cells.push_back(csv_cell(value));
    }
  }

  template <class T>
  void add(std::string_view heading, const std::optional<T>& value) {
    if (value) {
      add(heading, *value);
    } else {
      add(heading, std::string());
    }
  }

  /// A member of a record that may be absent.
  template <class Record, class T>
  void add(std::string_view heading, const std::optional<Record>& record, T Record::* member) {
    add(heading, record ? std::optional<T>((*record).*member) : std::nullopt);
  }

  std::vector<std::string> headings;
  std::vector<std::string> cells;
};

inline CsvRow csv_row(const Machine& machine, const Result& result) {
  CsvRow row;
  row.add("id", result.id);
  row.add("name", result.name);
  row.add("status", result.status);
  row.add("reason", result.reason);
  row.add("backend", result.backend);
  row.add("device", result.device);
  row.add("dtype", result.dtype);
  row.add("threads", result.threads);
  row.add("batch", result.batch);
  row.add("settings", pairs_text(result.settings));
  row.add("cache", result.cache);
  row.add("fill", result.fill);
  row.add("implementation", result.implementation);
  row.add("fallback", result.fallback);
  row.add("emulated", result.emulated);
  row.add("skipped_steps", result.skipped_steps);
  row.add("loss_scale", result.loss_scale);
  row.add("epochs_per_minute", result.epochs_per_minute);
  row.add("clock", result.clock);
  row.add("clock_hertz", result.clock_hertz);
  row.add("median_seconds", result.seconds.median);
  row.add("low_seconds", result.seconds.low);
  row.add("high_seconds", result.seconds.high);
  row.add("mean_seconds", result.seconds.mean);
  row.add("min_seconds", result.seconds.min);
  row.add("p90_seconds", result.seconds.p90);
  row.add("p99_seconds", result.seconds.p99);
  row.add("max_seconds", result.seconds.max);
  row.add("end_to_end_seconds", result.end_to_end_seconds);
  row.add("sample_count", result.laps.value_or(std::ssize(result.seconds.samples)));
  row.add("stopped", result.seconds.stopped);
  row.add("item_unit", result.item_unit);
  row.add("items_per_second", result.items_per_second);
  row.add("prefill_tokens_per_second", result.prefill_tokens_per_second);
  row.add("decode_tokens_per_second", result.decode_tokens_per_second);
  const Generation generation = result.generation.value_or(Generation{});
  row.add("first_token_seconds", generation.first_token_seconds.median);
  row.add("output_token_seconds", generation.output_token_seconds);
  row.add("output_token_p99_seconds", generation.step_seconds.p99);
  row.add("bandwidth_share", generation.bandwidth_share);
  row.add("flops", result.flops);
  row.add("bytes", result.bytes);
  row.add("flops_per_second", result.flops_per_second);
  row.add("bytes_per_second", result.bytes_per_second);
  row.add("peak_memory_bytes", result.peak_memory_bytes);
  row.add("parameters", result.parameters);
  row.add("roofline_fraction", result.roofline, &Roofline::fraction);
  row.add("roofline_bound", result.roofline, &Roofline::bound);
  row.add("upper_bound", result.upper_bound);
  row.add("fits", result.fits);
  row.add("device_memory_bytes", result.device_memory_bytes);
  row.add("energy_source", result.energy, &Energy::source);
  row.add("energy_assumed", result.energy, &Energy::assumed);
  row.add("joules", result.energy, &Energy::joules);
  row.add("watts", result.energy, &Energy::watts);
  row.add("watt_hours", result.energy, &Energy::watt_hours);
  const Energy energy = result.energy.value_or(Energy{});
  row.add("peak_watts", energy.peak_watts);
  row.add("idle_watts", energy.idle_watts);
  row.add("power_cap_watts", energy.power_cap_watts);
  row.add("joules_per_item", energy.joules_per_item);
  row.add("items_per_joule", energy.items_per_joule);
  row.add("celsius", energy.celsius);
  row.add("energy_reason", result.energy_reason);
  row.add("check_passed", result.check, &Check::passed);
  row.add("check_error", result.check, &Check::error);
  row.add("baseline", result.versus, &Versus::baseline);
  row.add("verdict", result.versus, &Versus::verdict);
  const Ratio speedup = result.versus ? result.versus->speedup : Ratio{};
  row.add("speedup", speedup.median);
  row.add("speedup_low", speedup.low);
  row.add("speedup_high", speedup.high);
  row.add("count", result.count);
  const Replay replay = result.replay.value_or(Replay{});
  row.add("total_seconds", replay.total_seconds);
  row.add("share", replay.share);
  row.add("seconds_to_win", replay.seconds_to_win);
  row.add("logged_median_seconds", replay.logged_median_seconds);
  row.add("logged_share", replay.logged_share);
  row.add("changes", join(replay.changes, " | "));
  const Parallel parallel = result.parallel.value_or(Parallel{});
  row.add("ranks", result.parallel ? std::optional(std::ssize(parallel.ranks)) : std::nullopt);
  row.add("exposed_seconds", parallel.exposed_seconds);
  row.add("straggler", parallel.straggler);
  row.add("scaling_efficiency", parallel.efficiency);
  row.add("bus_bytes_per_second", parallel.bus_bytes_per_second);
  row.add("label", result.label);
  row.add("warnings", join(result.warnings, " | "));
  for (const auto& [name, value] : machine_fields(machine)) row.add(name, value);
  // A new column goes last, so that the others keep their places.
  const Busy busy = result.busy.value_or(Busy{});
  row.add("busy_share", result.busy, &Busy::share);
  row.add("busy_items_per_second", busy.items_per_second);
  row.add("busy_flops_per_second", busy.flops_per_second);
  row.add("busy_bytes_per_second", busy.bytes_per_second);
  row.add("cpu_seconds", result.cpu_seconds);
  row.add("roofline_reason", result.roofline_reason);
  std::vector<std::string> rejected;
  rejected.reserve(result.rejected_kernels.size());
  for (const RejectedKernel& kernel : result.rejected_kernels) rejected.push_back(kernel.implementation);
  row.add("rejected_kernels", join(rejected, " | "));
  row.add("warning_codes", join(code_names(result.warnings), " | "));
  row.add("arithmetic", result.arithmetic);
  return row;
}

}  // namespace detail

FLOPWATCH_API std::string results_csv(const Machine& machine, std::span<const Result> results) {
  std::string text = detail::join(detail::csv_row(machine, {}).headings, ",") + "\r\n";
  for (const Result& result : results)
    text += detail::join(detail::csv_row(machine, result).cells, ",") + "\r\n";
  return text;
}

}  // namespace flopwatch
