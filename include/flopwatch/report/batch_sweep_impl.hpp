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

/// Whether the intervals allow that `slower` is in truth as fast as `faster`, or are unknown.
inline bool may_match(const Result& slower, const Result& faster) {
  if (!slower.seconds.low || !faster.seconds.high) return true;
  return rate_of(&slower) * slower.seconds.median / *slower.seconds.low >=
         rate_of(&faster) * faster.seconds.median / *faster.seconds.high;
}

/// `timed` holds at least two.
inline std::string growth_text(const BatchSeries& timed) {
  constexpr double near_best = 0.95;
  const Result* const best = std::ranges::max(timed, {}, rate_of);
  const auto knee = std::ranges::find_if(
      timed, [&](const Result* result) { return rate_of(result) >= near_best * rate_of(best); });
  std::string text =
      concat(*knee == timed.back() ? "throughput still grows at " : "throughput stops growing at ",
             batch_text(**knee));
  if (*knee != best) text += "; the best, within 5% of that, is " + batch_text(*best);
  const auto rival =
      std::find_if(timed.begin(), knee, [&](const Result* result) { return may_match(*result, **knee); });
  if (rival != knee)
    text += concat("; the samples do not rule out that batch ", (*rival)->batch.value_or(0), " is as fast");
  return text;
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
