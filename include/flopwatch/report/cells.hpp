#pragma once

// The cells and notes that the tables of results share.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/result.hpp"
#include "flopwatch/harness/print.hpp"
#include "flopwatch/io/machine_fields.hpp"
#include "flopwatch/report/energy_table.hpp"
#include "flopwatch/report/text_table.hpp"

namespace flopwatch::detail {

/// Tables, and the lines that follow them.
struct Sections {
  std::vector<TextTable> tables{};
  std::vector<std::string> notes{};
};

template <class Number>
std::string si_cell(const std::optional<Number>& value, std::string_view unit) {
  return value ? format_si(static_cast<double>(*value), unit) : "";
}

inline std::string interval_cell(const Timing& timing) {
  if (is_nan(timing.median)) return "";
  if (!timing.low || !timing.high) return "n/a";
  const auto percent = [&](double end) {
    return format_fixed(100 * std::fabs((end / timing.median) - 1), 1);
  };
  return concat('-', percent(*timing.low), "% +", percent(*timing.high), '%');
}

/// "-1.2% +8.0% in 8"
inline std::string repeats_cell(const Result& result) {
  std::vector<double> passes;
  for (const std::vector<double>& process : result.repeats)
    passes.insert(passes.end(), process.begin(), process.end());
  if (passes.empty()) return "";
  const auto [least, most] = std::ranges::minmax(passes);
  return concat(interval_cell({.median = 1, .low = least, .high = most}), " in ", passes.size());
}

inline std::string name_cell(const Result& result) {
  const std::string& name = result.name;
  return result.settings.empty() ? name : concat(name, ' ', pairs_text(result.settings));
}

inline std::string outcome_cell(const Result& result) {
  if (result.status != Status::ok) return result.status == Status::failed ? "FAILED" : "skipped";
  if (result.check) return "passed";
  return result.backend.empty() || result.backend == "host" ? "" : "n/a";
}

/// The warnings that every result has, not counting those that were skipped.
inline std::set<std::string_view> shared_warnings(std::span<const Result> results) {
  std::map<std::string_view, std::size_t> holders;
  std::size_t ran = 0;
  for (const Result& result : results) {
    const std::size_t weight = result.status == Status::skipped ? 0 : 1;
    ran += weight;
    for (const std::string_view warning :
         std::set<std::string_view>(result.warnings.begin(), result.warnings.end()))
      holders[warning] += weight;
  }
  std::set<std::string_view> shared;
  for (const auto& [warning, count] : holders) {
    if (count == ran) shared.insert(warning);
  }
  return shared;
}

/// Reasons and warnings. A warning that every result has stands once.
inline std::vector<std::string> notes(std::span<const Result> results) {
  std::vector<std::string> own;
  std::vector<std::string> common;
  const std::set<std::string_view> shared = shared_warnings(results);
  std::set<std::string_view> given;
  for (const Result& result : results) {
    if (result.status != Status::ok)
      own.push_back(concat(outcome_cell(result), ": ", printable(result.id), ": ", printable(result.reason)));
    if (result.seconds.stopped == StopReason::interrupted)
      own.push_back(
          concat("interrupted: ", printable(result.id), ": the figures are of the samples until then"));
    for (const std::string& warning : result.warnings) {
      if (!shared.contains(warning)) {
        own.push_back(concat("warning: ", printable(result.id), ": ", printable(warning)));
      } else if (given.insert(warning).second) {
        common.push_back("warning: " + printable(warning));
      }
    }
  }
  own.insert(own.end(), common.begin(), common.end());
  add_energy_notes(own, results);
  const auto is_unpaired = [](const Result& result) { return result.versus && !result.versus->paired; };
  if (std::ranges::any_of(results, is_unpaired)) {
    own.emplace_back(
        "note: the types were timed one after the other, so their ratios have no verdict; `fw::compare` "
        "times in turn");
  }
  return own;
}

inline std::string throughput_cell(const Result& result) {
  if (result.items_per_second)
    return concat(format_short(*result.items_per_second), ' ',
                  result.item_unit.empty() ? "items" : result.item_unit, "/s");
  const bool moves = !result.flops || (result.roofline && result.roofline->bound == Bound::memory);
  return moves ? si_cell(result.bytes_per_second, "B/s") : "";
}

inline std::string kernel_cell(const Result& result) {
  return concat(result.implementation, result.fallback ? " (FALLBACK)" : "",
                result.emulated ? " (emulated)" : "");
}

inline std::string roof_cell(const Result& result) {
  return result.roofline ? concat(format_percent(result.roofline->fraction), ' ', roof_name(*result.roofline))
                         : "";
}

}  // namespace flopwatch::detail
