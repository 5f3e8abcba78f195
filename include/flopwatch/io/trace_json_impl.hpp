#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <utility>

#include "flopwatch/core/text.hpp"
#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/io/result_json.hpp"
#include "flopwatch/io/trace_json.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

namespace detail {

FLOPWATCH_API bool has_timeline(const Result& result) {
  return !result.profile.empty() &&
         std::ranges::all_of(result.profile, [](const ProfileRow& row) { return row.seconds.has_value(); });
}

inline Json trace_label(const char* kind, int process, const std::string& name) {
  return {{"ph", "M"}, {"name", kind}, {"pid", process}, {"tid", process}, {"args", {{"name", name}}}};
}

inline Json trace_details(const ProfileRow& row, double seconds) {
  Json details{{"pass", row.pass}, {"op", row.op}, {"kernel", row.implementation}, {"bytes", row.bytes}};
  if (row.flops) details["flops"] = *row.flops;
  if (seconds <= 0) return details;
  details["bytes_per_second"] = static_cast<double>(row.bytes) / seconds;
  if (row.flops) details["flops_per_second"] = static_cast<double>(*row.flops) / seconds;
  return details;
}

inline void add_timeline(Json& events, const Result& result, int process) {
  events.push_back(trace_label("process_name", process, result.id.empty() ? result.name : result.id));
  events.push_back(trace_label("thread_name", process, "kernels, at their median times"));
  // The format counts microseconds. Viewers keep whole nanoseconds, and would nest two kernels that overlap
  // by a rounding.
  double nanoseconds = 0;
  for (const ProfileRow& row : result.profile) {
    const double seconds = row.seconds.value_or(0);
    if (!is_finite(seconds) || seconds < 0)
      bad_input("the time of layer ", in_quotes(row.layer), " is ", seconds, ", which no timeline can show");
    const double length = std::round(seconds * 1e9);
    events.push_back({{"ph", "X"},
                      {"name", row.layer.empty() ? row.pass : row.layer},
                      {"cat", row.pass},
                      {"pid", process},
                      {"tid", process},
                      {"ts", nanoseconds / 1e3},
                      {"dur", length / 1e3},
                      {"args", trace_details(row, seconds)}});
    nanoseconds += length;
  }
}

}  // namespace detail

FLOPWATCH_API std::string results_trace_json(std::span<const Result> results) {
  detail::Json events = detail::Json::array();
  int process = 0;
  for (const Result& result : results) {
    if (detail::has_timeline(result)) detail::add_timeline(events, result, ++process);
  }
  if (process == 0) detail::bad_input("a trace needs a timed profile; run the model with `.profile = true`");
  return detail::json_text({{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}});
}

FLOPWATCH_API std::string results_trace_json(const Result& result) {
  return results_trace_json({&result, 1});
}

}  // namespace flopwatch
