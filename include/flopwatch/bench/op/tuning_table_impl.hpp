#pragma once

#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/tuning_table.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/core/error.hpp"

namespace flopwatch {

namespace detail {

inline std::string tuning_conditions(const Result& result) {
  return printable(concat(result.backend, " on ", result.device,
                          result.threads ? concat(", threads=", *result.threads) : "",
                          ", cache=", result.cache));
}

inline void require_same_conditions(const Result& earlier, const Result& later) {
  const auto conditions = [](const Result& one) {
    return std::tie(one.backend, one.device, one.threads, one.cache);
  };
  if (conditions(earlier) == conditions(later)) return;
  bad_input(in_quotes(later.tuned_op), " was tuned both for ", tuning_conditions(earlier), " and for ",
            tuning_conditions(later), "; keep a table for each");
}

}  // namespace detail

FLOPWATCH_API TuningTable::TuningTable(std::span<const Result> results) {
  for (const Result& result : results) add_winner(result);
}

FLOPWATCH_API bool TuningTable::add(const Tuning& tuning) { return add_winner(tuning.best); }

FLOPWATCH_API void TuningTable::merge(const TuningTable& later) {
  TuningTable both = *this;
  for (const auto& entry : later.winners_) both.add_winner(entry.second);
  *this = std::move(both);
}

FLOPWATCH_API std::optional<std::string> TuningTable::winner(const Op& op) const {
  const auto found = winners_.find(op.text());
  if (found == winners_.end()) return std::nullopt;
  return found->second.implementation;
}

FLOPWATCH_API std::vector<Result> TuningTable::results() const {
  std::vector<Result> all;
  all.reserve(winners_.size());
  for (const auto& entry : winners_) all.push_back(entry.second);
  return all;
}

FLOPWATCH_API bool TuningTable::add_winner(const Result& result) {
  if (result.tuned_op.empty() || result.status != Status::ok) return false;
  if (result.implementation.empty())
    detail::bad_input("the tuning of ", detail::in_quotes(result.tuned_op),
                      " names no winner; tune it again");
  if (result.check && !result.check->passed)
    detail::bad_input("the winner for ", detail::in_quotes(result.tuned_op),
                      " failed its check; tune it again");
  if (const auto earlier = winners_.find(result.tuned_op); earlier != winners_.end())
    detail::require_same_conditions(earlier->second, result);
  winners_.insert_or_assign(result.tuned_op, result);
  return true;
}

}  // namespace flopwatch
