#pragma once

// A result or a comparison as one line of text.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/harness/compare.hpp"

namespace flopwatch {

constexpr std::string_view name_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::same: return "same";
    case Verdict::faster: return "faster";
    case Verdict::slower: return "slower";
    case Verdict::unsure: break;
  }
  return "unsure";
}

namespace detail {

using Format = std::string (*)(double);

/// Appends nothing for a figure that is absent.
[[gnu::noinline]] inline void append_figure(std::string& line, const char* before,
                                            std::optional<double> value, Format format,
                                            const char* after = "") {
  if (value) append_all(line, {before, format(*value), after});
}

[[gnu::noinline]] inline void append_printable(std::string& line, const char* before, std::string_view text,
                                               const char* after = "") {
  append_all(line, {before, printable(text), after});
}

inline std::string format_ratio(double ratio) {
  return ratio >= 0.1 && ratio < 10 ? format_fixed(ratio, 3) : format_short(ratio);
}

/// "slower, 0.990x [0.988, 0.992]"
inline std::string speedup_text(Verdict verdict, const Ratio& speedup) {
  std::string text = concat(name_of(verdict));
  append_figure(text, ", ", speedup.median, format_ratio, "x");
  append_figure(text, " [", speedup.low, format_ratio);
  append_figure(text, ", ", speedup.high, format_ratio, "]");
  return text;
}

/// Results that were not timed in turn have only their ratio: "1.27x".
inline std::string versus_text(const Versus& versus) {
  return versus.paired ? speedup_text(versus.verdict, versus.speedup)
                       : concat(format_ratio(versus.speedup.median), 'x');
}

constexpr std::string_view roof_name(const Roofline& roofline) {
  if (roofline.bound == Bound::compute) return "compute";
  return roofline.in_cache ? "cache" : "memory";
}

constexpr std::string_view stop_reason_text(StopReason reason) {
  switch (reason) {
    case StopReason::precise: return "precise";
    case StopReason::time_limit: return "time limit";
    case StopReason::count: return "count reached";
    case StopReason::interrupted: break;
  }
  return "interrupted";
}

/// "dropped as slower after 12 rounds"
inline std::string placing_text(const Placing& placing) {
  const auto after_rounds = [&](const char* what) {
    return concat(what, " after ", placing.rounds, placing.rounds == 1 ? " round" : " rounds");
  };
  switch (placing.outcome) {
    case RankOutcome::won: return after_rounds("won");
    case RankOutcome::slower: return after_rounds("dropped as slower");
    case RankOutcome::tied: return after_rounds("tied");
    case RankOutcome::out_of_time: return after_rounds("time ran out");
    case RankOutcome::interrupted: return after_rounds("interrupted");
    case RankOutcome::failed_check: return concat("failed its check");
    case RankOutcome::threw: break;
  }
  return concat("threw");
}

inline std::string with_prefix(double amount) { return format_si(amount, ""); }

/// Those that a Result or a Busy has, with commas between them. Without any, it leaves out `before` too.
template <class Rates>
void append_rates(std::string& line, const char* before, const Rates& rates, std::string_view item_unit) {
  const std::size_t start = line.size();
  const auto separator = [&] { return line.size() == start ? before : ", "; };
  append_figure(line, before, rates.items_per_second, format_short);
  if (rates.items_per_second) append_printable(line, " ", item_unit.empty() ? "items" : item_unit, "/s");
  append_figure(line, separator(), rates.flops_per_second, with_prefix, "FLOP/s");
  append_figure(line, separator(), rates.bytes_per_second, with_prefix, "B/s");
}

inline void append_figures(std::string& line, const Result& result) {
  const Timing& timing = result.seconds;
  if (is_nan(timing.median)) {
    append_all(line, {"not timed"});
  } else {
    append_figure(line, "", timing.median, format_seconds);
  }
  append_figure(line, " [", timing.low, format_seconds);
  append_figure(line, ", ", timing.high, format_seconds, "]");
  append_figure(line, ", p99 ", timing.p99, format_seconds);
  append_figure(line, ", ", result.end_to_end_seconds, format_seconds, " end to end");
  if (result.busy) {
    append_rates(line, "; over wall time ", result, result.item_unit);
    append_rates(line, "; within laps ", *result.busy, result.item_unit);
    append_all(line, {"; busy ", format_percent(result.busy->share)});
  } else {
    append_rates(line, ", ", result, result.item_unit);
  }
  if (result.roofline)
    append_all(line, {", ", format_percent(result.roofline->fraction), " of the ",
                      roof_name(*result.roofline), " roof"});
  if (result.energy) {
    append_figure(line, ", ", result.energy->joules, with_prefix, "J each");
    append_figure(line, result.energy->assumed ? " at an assumed " : " at ", result.energy->watts,
                  with_prefix, "W");
  }
  if (result.versus) {
    append_printable(line, ", against ", result.versus->baseline, ": ");
    append_all(line, {versus_text(*result.versus)});
  }
}

inline void append_bound(std::string& line, const Result& result) {
  append_figure(line, "upper bound ", result.items_per_second, format_short);
  append_printable(line, " ", result.item_unit, "/s");
  append_printable(line, " on ", result.device);
  if (result.roofline) append_all(line, {", set by the ", roof_name(*result.roofline), " roof"});
  if (result.fits) append_all(line, {*result.fits ? ", fits" : ", does not fit"});
}

FLOPWATCH_API std::string result_line(const Result& result);

/// That line with the candidate's placing, and those for the counters.
FLOPWATCH_API std::string result_lines(const Result& result);

FLOPWATCH_API std::ostream& print_with(std::ostream& stream, std::string& text, const Warnings& warnings);

}  // namespace detail

/// One line, then those for counters, missing energy and each warning, with no newline at the end. The
/// stream's locale and format flags have no effect.
inline std::ostream& operator<<(std::ostream& stream, const Result& result) {
  std::string line = detail::result_lines(result);
  if (!result.energy_reason.empty()) detail::append_printable(line, "\n  no energy: ", result.energy_reason);
  return detail::print_with(stream, line, result.warnings);
}

inline std::ostream& operator<<(std::ostream& stream, const Comparison& comparison) {
  std::string line = detail::speedup_text(comparison.verdict, comparison.speedup);
  detail::append_figure(line, ": from ", comparison.baseline.median, detail::format_seconds);
  detail::append_figure(line, " to ", comparison.candidate.median, detail::format_seconds);
  detail::append_all(line, {" (", comparison.baseline.samples.size(), " pairs)"});
  return detail::print_with(stream, line, comparison.warnings);
}

inline std::ostream& operator<<(std::ostream& stream, Verdict verdict) { return stream << name_of(verdict); }

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/harness/print_impl.hpp"
#endif
