#pragma once

// The names that result files give the codes of warnings.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/warnings.hpp"
#include "flopwatch/ops/fields.hpp"

namespace flopwatch::detail {

template <>
struct EnumNames<WarningCode> {
  static constexpr std::array<std::string_view, 51> names{
      "other",           "few-samples",   "few-rounds",        "wide-interval",
      "drift",           "work-removed",  "lazy-body",         "subnormals",
      "overflow",        "busy-machine",  "oversubscribed",    "unused-cpus",
      "host-bound",      "clock-dropped", "low-clock",         "no-graph",
      "device-fault",    "unoptimized",   "idle-matrix-units", "reference-backend",
      "kernel-note",     "fallback",      "kernel-rejected",   "kernel-not-tried",
      "unchecked",       "single-call",   "no-baseline",       "cache-mode-ignored",
      "skipped-flops",   "roof-withheld", "skipped-updates",   "no-profile",
      "no-efficiency",   "tokens-differ", "lost-laps",         "overlapping-laps",
      "wrong-sensor",    "energy-rate",   "winograd-bound",    "loose-bound",
      "doubtful-roofs",  "fits-narrowly", "does-not-fit",      "ops-left-out",
      "different-setup", "undecided",     "program-failed",    "reused-inputs",
      "slow-start",      "no-winner",     "missing-repeats"};
  static_assert(names.size() == static_cast<std::size_t>(WarningCode::missing_repeats) + 1);
};

/// Returns the name of each warning's code, in their order.
inline std::vector<std::string> code_names(const Warnings& warnings) {
  std::vector<std::string> names;
  for (const std::string& sentence : warnings) names.emplace_back(enum_name(warnings.code_of(sentence)));
  return names;
}

/// A code of a later release is `other`.
inline WarningCode code_named(std::string_view name) {
  const auto& names = EnumNames<WarningCode>::names;
  const auto place = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
  return place < names.size() ? static_cast<WarningCode>(place) : WarningCode::other;
}

}  // namespace flopwatch::detail
