#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "flopwatch/core/sorting.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/report/batch_sweep.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/report/cells.hpp"
#include "flopwatch/report/tables.hpp"

namespace flopwatch {

namespace detail {

/// Results that differ only in their batch, by rising batch.
using BatchSeries = std::vector<const Result*>;

inline std::vector<BatchSeries> batch_series(std::span<const Result> results) {
  const auto key = [](const Result& result) {
    return std::tie(result.name, result.dtype, result.backend, result.device, result.threads,
                    result.settings);
  };
  std::vector<BatchSeries> all;
  std::map<decltype(key(results.front())), std::size_t> numbers;
  for (const Result& result : results) {
    if (!result.batch) continue;
    const auto [number, is_new] = numbers.emplace(key(result), all.size());
    if (is_new) all.emplace_back();
    all[number->second].push_back(&result);
  }
  for (BatchSeries& series : all) sort_by(series, [](const Result* result) { return result->batch; });
  return all;
}

inline double rate_of(const Result* result) { return result->items_per_second.value_or(0); }

/// "batch 32 (4.60 images/s, 3.00 GB)"
inline std::string batch_text(const Result& result) {
  return concat("batch ", result.batch.value_or(0), " (", throughput_cell(result),
                result.peak_memory_bytes ? ", " + si_cell(result.peak_memory_bytes, "B") : "", ')');
}

/// `timed` holds at least two. They were timed one after the other, so this names what was measured, and
/// gives no verdict.
inline std::string growth_text(const BatchSeries& timed) {
  constexpr double near_best = 0.95;
  const Result* const best = std::ranges::max(timed, {}, rate_of);
  const auto knee = std::ranges::find_if(
      timed, [&](const Result* result) { return rate_of(result) >= near_best * rate_of(best); });
  std::string text = "the highest rate was at " + batch_text(*best);
  if (*knee != best) text += "; the smallest within 5% of it was " + batch_text(**knee);
  return text + "; timed apart, so no verdict";
}

}  // namespace detail

FLOPWATCH_API std::string batch_sweep_summary(std::span<const Result> results) {
  std::string text;
  for (const detail::BatchSeries& series : detail::batch_series(results)) {
    detail::BatchSeries timed;
    std::vector<std::int64_t> skipped;
    for (const Result* const result : series) {
      if (result->status == Status::ok && detail::rate_of(result) > 0) timed.push_back(result);
      if (result->status == Status::skipped) skipped.push_back(result->batch.value_or(0));
    }
    if (timed.size() < 2) continue;
    const Result& first = *timed.front();
    std::string line = detail::concat(detail::name_cell(first), ", ", first.dtype);
    if (first.threads)
      line += detail::concat(", ", *first.threads, first.threads == 1 ? " thread" : " threads");
    line += ": " + detail::growth_text(timed);
    if (!skipped.empty()) line += "; skipped: batch " + detail::join(skipped, ", ");
    text += detail::printable(line) + '\n';
  }
  return text;
}

}  // namespace flopwatch
