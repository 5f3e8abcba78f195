#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>

#include "flopwatch/harness/print.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/harness/print_counters.hpp"

namespace flopwatch::detail {

FLOPWATCH_API std::string result_line(const Result& result) {
  std::string line = printable(result.name);
  if (result.status != Status::ok) {
    const std::string& reason = result.reason.empty() && result.check ? result.check->message : result.reason;
    append_all(line, {result.status == Status::failed ? ": failed" : ": skipped"});
    append_printable(line, reason.empty() ? "" : ": ", reason);
    return line;
  }
  append_all(line, {": "});
  (result.upper_bound ? append_bound : append_figures)(line, result);
  if (result.fallback) append_all(line, {", fallback"});
  if (result.check) append_all(line, {result.check->passed ? ", check passed" : ", check failed"});
  if (const std::optional<Tolerance> own = result.check ? result.check->tolerance : std::nullopt)
    append_all(line,
               {" within its own tolerance of ", own->absolute, " + ", own->relative, " x |reference|"});
  const std::int64_t count = result.laps.value_or(static_cast<std::int64_t>(result.seconds.samples.size()));
  if (count == 0 && !result.laps) return line;
  append_all(line, {" (", count, result.laps ? " lap" : " sample", count == 1 ? "" : "s"});
  if (result.seconds.stopped) append_all(line, {", ", stop_reason_text(*result.seconds.stopped)});
  append_all(line, {")"});
  return line;
}

FLOPWATCH_API std::string result_lines(const Result& result) {
  std::string text = result_line(result);
  if (result.placing) append_all(text, {"; ", placing_text(*result.placing)});
  append_counters(text, result);
  return text;
}

FLOPWATCH_API std::ostream& print_with(std::ostream& stream, std::string& text, const Warnings& warnings) {
  for (const std::string& warning : warnings) append_printable(text, "\n  warning: ", warning);
  stream.width(0);
  return stream << text;
}

}  // namespace flopwatch::detail
