#pragma once

// Each op's counters, beside its share of the roof.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "flopwatch/harness/print_counters.hpp"
#include "flopwatch/report/cells.hpp"

namespace flopwatch::detail {

inline std::vector<std::string> event_cells(const std::string& name, const Result& result) {
  const auto cell = [](std::optional<double> count) { return count ? format_count(*count) : ""; };
  const CpuCounters& counters = *result.counters;
  return {name,
          roof_cell(result),
          cell(counters.cycles),
          cell(counters.instructions),
          cell(instructions_per_cycle(counters)),
          cell(counters.cache_misses),
          cell(counters.branch_misses),
          cell(counters.page_faults),
          counters.counted_share < 0.995 ? format_percent(counters.counted_share) : ""};
}

inline std::vector<std::string> gpu_kernel_cells(const std::string& name, const Result& result,
                                                 const GpuKernel& kernel) {
  const auto cell = [](std::optional<std::int64_t> figure, const char* unit = "") {
    return figure ? concat(*figure, unit) : "";
  };
  return {name,
          roof_cell(result),
          cell(kernel.launches),
          cell(kernel.blocks),
          cell(kernel.block_threads),
          cell(kernel.registers),
          cell(kernel.local_bytes, " B"),
          cell(kernel.shared_bytes, " B"),
          kernel.occupancy ? format_percent(*kernel.occupancy) : "",
          kernel.name};
}

/// One for the results from CPUs and one for those from GPUs, each only if there are any.
inline std::vector<TextTable> counter_tables(std::span<const Result> results) {
  TextTable events({"per call", ">of roof", ">cycles", ">instructions", ">per cycle", ">cache misses",
                    ">branch misses", ">page faults", ">scaled from"});
  TextTable kernels({"per call", ">of roof", ">launches", ">blocks", ">threads", ">registers", ">local",
                     ">shared", ">occupancy", "GPU kernel"});
  std::set<std::string> names;
  for (const Result& result : results) names.insert(name_cell(result));
  for (const Result& result : results) {
    const std::string name = names.size() == results.size() ? name_cell(result) : result.id;
    if (result.counters) events.add(event_cells(name, result));
    for (const GpuKernel& kernel : result.gpu_kernels) kernels.add(gpu_kernel_cells(name, result, kernel));
  }
  std::vector<TextTable> tables;
  if (std::ranges::any_of(results, [](const Result& one) { return one.counters.has_value(); }))
    tables.push_back(events);
  if (std::ranges::any_of(results, [](const Result& one) { return !one.gpu_kernels.empty(); }))
    tables.push_back(kernels);
  return tables;
}

/// Each reason stands once. It is given with its result's id, unless several share it.
inline void add_counter_notes(std::vector<std::string>& notes, std::span<const Result> results) {
  std::set<std::string> given;
  for (const Result& result : results) {
    const std::string& reason = result.counters_reason;
    if (reason.empty() || !given.insert(reason).second) continue;
    const bool own = results.size() > 1 && std::ranges::count(results, reason, &Result::counters_reason) == 1;
    notes.push_back(concat("not counted: ", own ? printable(result.id) + ": " : "", printable(reason)));
  }
}

}  // namespace flopwatch::detail
