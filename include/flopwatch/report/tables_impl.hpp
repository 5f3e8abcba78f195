#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/core/shape.hpp"
#include "flopwatch/harness/print.hpp"
#include "flopwatch/io/machine_fields.hpp"
#include "flopwatch/report/cells.hpp"
#include "flopwatch/report/counter_tables.hpp"
#include "flopwatch/report/energy_table.hpp"
#include "flopwatch/report/estimate_table.hpp"
#include "flopwatch/report/generation_table.hpp"
#include "flopwatch/report/meter_table.hpp"
#include "flopwatch/report/ranks_table.hpp"
#include "flopwatch/report/replay_table.hpp"
#include "flopwatch/report/tables.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/report/text_table.hpp"

namespace flopwatch {

namespace detail {

inline TextTable table_of(std::span<const Result> results) {
  const auto varies = [&](auto member) {
    return std::ranges::adjacent_find(results, std::not_equal_to<>(), member) != results.end();
  };
  const bool backends = varies(&Result::backend);
  const bool dtypes = varies(&Result::dtype);
  const bool threads = varies(&Result::threads);
  TextTable table({"name", "backend", "type", ">threads", ">batch", ">median", ">95% interval", ">repeats",
                   ">end to end", ">throughput", ">epochs/min", ">arithmetic", ">of roof", ">memory", "check",
                   "kernel", "speedup", "baseline", "outcome"});
  for (const Result& result : results) {
    table.add(
        {name_cell(result), backends ? result.backend : "", dtypes ? result.dtype : "",
         threads && result.threads ? concat(*result.threads) : "", result.batch ? concat(*result.batch) : "",
         is_nan(result.seconds.median) ? "" : format_seconds(result.seconds.median),
         interval_cell(result.seconds), repeats_cell(result),
         result.end_to_end_seconds ? format_seconds(*result.end_to_end_seconds) : "", throughput_cell(result),
         result.epochs_per_minute ? format_short(*result.epochs_per_minute) : "",
         si_cell(result.flops_per_second, "FLOP/s"), roof_cell(result),
         si_cell(result.peak_memory_bytes, "B"), outcome_cell(result), kernel_cell(result),
         result.versus ? versus_text(*result.versus) : "", result.versus ? result.versus->baseline : "",
         result.placing ? placing_text(*result.placing) : ""});
  }
  return table;
}

inline Sections sections_of(std::span<const Result> results) {
  if (is_replay(results)) return replay_sections(results);
  if (are_collectives(results)) return {{collective_table(results)}, notes(results)};
  Sections sections{{table_of(results)}, notes(results)};
  for (const auto& tables : {counter_tables(results), generation_tables(results), meter_tables(results),
                             ranks_tables(results), energy_tables(results)})
    sections.tables.insert(sections.tables.end(), tables.begin(), tables.end());
  add_counter_notes(sections.notes, results);
  return sections;
}

inline std::vector<std::string> profile_cells(const ProfileRow& row, double all_seconds) {
  const double seconds = row.seconds.value_or(0);
  const auto rate = [&](std::optional<std::int64_t> amount, std::string_view unit) {
    return amount && seconds > 0 ? format_si(static_cast<double>(*amount) / seconds, unit) : "";
  };
  return {row.layer,
          row.pass,
          row.seconds ? format_seconds(seconds) : "",
          row.seconds && all_seconds > 0 ? format_fixed(100 * seconds / all_seconds, 1) + '%' : "",
          si_cell(row.flops, "FLOP"),
          rate(row.flops, "FLOP/s"),
          row.bytes > 0 ? format_bytes(row.bytes) : "",
          row.bytes > 0 ? rate(row.bytes, "B/s") : "",
          row.implementation,
          row.op};
}

inline void add_to_total(ProfileRow& total, const ProfileRow& row) {
  if (row.flops) total.flops = total.flops.value_or(0) + *row.flops;
  if (row.seconds) total.seconds = total.seconds.value_or(0) + *row.seconds;
  total.bytes += row.bytes;
}

}  // namespace detail

FLOPWATCH_API std::string results_table(std::span<const Result> all) {
  const auto [tables, notes] = detail::sections_of(detail::without_estimates(all));
  std::string text;
  for (const detail::TextTable& table : tables) text += (text.empty() ? "" : "\n") + table.text();
  for (const std::string& note : notes) text += note + '\n';
  return detail::with_estimates(text, all, false);
}

FLOPWATCH_API std::string results_markdown(const Machine& machine, std::span<const Result> all) {
  const auto [tables, notes] = detail::sections_of(detail::without_estimates(all));
  std::string text;
  for (const detail::TextTable& table : tables) text += table.markdown() + '\n';
  for (const std::string& note : notes) text += detail::concat("- ", detail::markdown_text(note), '\n');
  detail::TextTable table({"machine", "value"});
  for (const auto& [name, value] : detail::machine_fields(machine)) {
    if (!value.empty()) table.add({name, value});
  }
  return detail::with_estimates(text + (notes.empty() ? "" : "\n"), all, true) + table.markdown();
}

FLOPWATCH_API std::string profile_table(std::span<const ProfileRow> rows) {
  ProfileRow step{.layer = "total"};
  std::vector<ProfileRow> totals;
  for (const ProfileRow& row : rows) {
    const std::string group = "all " + row.op.substr(0, row.op.find(' '));
    auto total = std::ranges::find_if(
        totals, [&](const ProfileRow& other) { return other.layer == group && other.pass == row.pass; });
    if (total == totals.end()) total = totals.insert(total, {.layer = group, .pass = row.pass});
    detail::add_to_total(*total, row);
    detail::add_to_total(step, row);
  }
  totals.push_back(step);
  detail::TextTable table(
      {"layer", "pass", ">time", ">share", ">work", ">rate", ">bytes", ">traffic", "kernel", "op"});
  for (const ProfileRow& row : rows) table.add(detail::profile_cells(row, step.seconds.value_or(0)));
  table.add({});
  for (const ProfileRow& row : totals) table.add(detail::profile_cells(row, step.seconds.value_or(0)));
  return table.text();
}

}  // namespace flopwatch
