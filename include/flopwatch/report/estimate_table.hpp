#pragma once

// Estimates as text for people. No figure in it is a measurement, and its headings say so.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/shape.hpp"
#include "flopwatch/harness/print.hpp"
#include "flopwatch/report/text_table.hpp"

namespace flopwatch::detail {

inline std::string bound_cell(std::optional<double> rate, const std::string& unit) {
  return rate ? concat(format_short(*rate), ' ', unit, "/s") : "";
}

inline std::string fit_cell(const Result& result) {
  if (!result.fits) return "n/a";
  return *result.fits ? "yes" : "no";
}

inline TextTable estimate_table(std::span<const Result> results) {
  TextTable table({"name", "device", "type", ">batch", ">upper bound", "roof", ">prefill bound",
                   ">decode bound", ">epochs/min bound", ">memory", ">has", "fits"});
  const auto bytes = [](std::optional<std::int64_t> count) { return count ? format_bytes(*count) : "n/a"; };
  const bool names =
      std::ranges::adjacent_find(results, std::not_equal_to<>(), &Result::name) != results.end();
  for (const Result& result : results) {
    table.add({names ? result.name : "", result.device, result.dtype,
               result.batch ? concat(*result.batch) : "",
               result.items_per_second ? bound_cell(result.items_per_second, result.item_unit) : "n/a",
               result.roofline ? std::string(roof_name(*result.roofline)) : "",
               bound_cell(result.prefill_tokens_per_second, result.item_unit),
               bound_cell(result.decode_tokens_per_second, result.item_unit),
               result.epochs_per_minute ? format_short(*result.epochs_per_minute) : "",
               bytes(result.peak_memory_bytes), bytes(result.device_memory_bytes), fit_cell(result)});
  }
  return table;
}

/// Each reason and warning once, after the devices that it is about, unless it is about all that have a
/// bound.
inline std::vector<std::string> estimate_notes(std::span<const Result> results) {
  struct Note {
    std::string text;
    std::vector<std::string> subjects{};
    bool of_bound = false;  ///< Only a result that has a bound can have it.
  };
  std::vector<Note> notes;
  std::map<std::string, std::size_t> places;
  std::set<std::string> devices;
  for (const Result& result : results) devices.insert(result.device);
  const auto add = [&](const Result& result, const std::string& text, bool of_bound = false) {
    const auto [place, is_new] = places.emplace(text, notes.size());
    if (is_new) notes.push_back({.text = printable(text), .of_bound = of_bound});
    notes[place->second].subjects.push_back(printable(
        devices.size() == results.size()
            ? result.device
            : concat(result.device, " (", result.dtype, ", batch ", result.batch.value_or(1), ')')));
  };
  std::size_t bounded = 0;
  for (const Result& result : results) {
    if (result.status == Status::ok) ++bounded;
    if (result.status != Status::ok) add(result, "no bound: " + result.reason);
    for (const std::string& warning : result.warnings)
      add(result, warning, result.warnings.code_of(warning) == WarningCode::winograd_bound);
  }
  std::vector<std::string> lines;
  for (const Note& note : notes) {
    const bool all =
        note.subjects.size() == results.size() || (note.subjects.size() == bounded && note.of_bound);
    lines.push_back(concat(all ? "note" : join(note.subjects, ", "), ": ", note.text));
  }
  lines.emplace_back("Nothing ran: each rate is an upper bound, not a prediction.");
  return lines;
}

inline std::vector<Result> without_estimates(std::span<const Result> results) {
  std::vector<Result> others;
  std::ranges::remove_copy_if(results, std::back_inserter(others), &Result::upper_bound);
  return others;
}

/// `text`, which is about the other results, and then the table and the notes of any estimates.
inline std::string with_estimates(std::string text, std::span<const Result> results, bool as_markdown) {
  std::vector<Result> estimates;
  std::ranges::copy_if(results, std::back_inserter(estimates), &Result::upper_bound);
  if (estimates.empty()) return text;
  if (estimates.size() == results.size()) text.clear();
  if (!text.empty() && !as_markdown) text += '\n';
  const TextTable table = estimate_table(estimates);
  text += as_markdown ? table.markdown() + '\n' : table.text();
  for (const std::string& note : estimate_notes(estimates))
    text += as_markdown ? concat("- ", markdown_text(note), '\n') : note + '\n';
  return as_markdown ? text + '\n' : text;
}

}  // namespace flopwatch::detail
