#pragma once

#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "flopwatch/io/google_json.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/io/machine_fields.hpp"
#include "flopwatch/io/result_json.hpp"

namespace flopwatch {

namespace detail {

FLOPWATCH_API std::string iso_time(std::chrono::system_clock::time_point moment) {
  const auto midnight = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day date(midnight);
  const std::int64_t second = std::chrono::floor<std::chrono::seconds>(moment - midnight).count();
  const auto two = [](std::int64_t value) { return concat(value / 10, value % 10); };
  return concat(int{date.year()}, '-', two(unsigned{date.month()}), '-', two(unsigned{date.day()}), 'T',
                two(second / 3600), ':', two(second / 60 % 60), ':', two(second % 60), "+00:00");
}

inline Json google_context(const Machine& machine) {
  Json context = Json::object();
  context["date"] = iso_time(std::chrono::system_clock::now());
  context["num_cpus"] = machine.cpus;
  context["caches"] = Json::array();
  context["library_build_type"] = machine.build.starts_with("unoptimized") ? "debug" : "release";
  context["json_schema_version"] = 1;
  context["note"] =
      "written by flopwatch: real_time is a median; cpu_time is a mean over all threads, or 0 if unknown";
  for (const auto& [name, value] : machine_fields(machine)) {
    if (!value.empty()) context[name] = value;
  }
  return context;
}

/// Google Benchmark's tools read the times of every run, so one that is unknown is 0, as they write it.
inline void add_google_figures(Json& entry, const Result& result) {
  entry["iterations"] = 0;
  entry["real_time"] = entry["cpu_time"] = 0.0;
  entry["time_unit"] = "ns";
  if (result.status == Status::failed) {
    entry["error_occurred"] = true;
    entry["error_message"] = result.reason;
    return;
  }
  if (result.status == Status::skipped || is_nan(result.seconds.median)) {
    entry["skipped"] = true;
    entry["skip_message"] = result.reason.empty() ? "not timed" : result.reason;
    return;
  }
  entry["iterations"] =
      result.laps.value_or(std::ssize(result.seconds.samples) * result.seconds.calls_per_sample);
  entry["real_time"] = 1e9 * result.seconds.median;
  entry["cpu_time"] = 1e9 * result.cpu_seconds.value_or(0);
  const auto counter = [&](const char* name, std::optional<double> value) {
    if (value) entry[name] = *value;
  };
  counter("items_per_second", result.items_per_second);
  counter("bytes_per_second", result.bytes_per_second);
  counter("flops_per_second", result.flops_per_second);
  if (result.roofline) counter("roofline_fraction", result.roofline->fraction);
  if (!result.implementation.empty()) entry["label"] = result.implementation;
}

}  // namespace detail

FLOPWATCH_API std::string results_google_json(const Machine& machine, std::span<const Result> results) {
  detail::Json file = detail::Json::object();
  file["context"] = detail::google_context(machine);
  detail::Json& list = file["benchmarks"] = detail::Json::array();
  std::map<std::string, std::pair<std::size_t, std::size_t>>
      families;  // Each one's index, and its size so far.
  for (const Result& result : results) {
    auto& [family, members] = families.try_emplace(result.name, families.size(), 0).first->second;
    detail::Json entry = detail::Json::object();
    entry["name"] = result.id;
    entry["family_index"] = family;
    entry["per_family_instance_index"] = members++;
    entry["run_name"] = result.id;
    entry["run_type"] = "iteration";
    entry["repetitions"] = 1;
    entry["repetition_index"] = 0;
    entry["threads"] = result.threads.value_or(1);
    detail::add_google_figures(entry, result);
    list.push_back(std::move(entry));
  }
  return detail::json_text(file);
}

}  // namespace flopwatch
