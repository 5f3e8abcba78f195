#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/report/scaling.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

namespace detail {

FLOPWATCH_API void set_efficiency(Result& result, double one_rank_items_per_second) {
  if (!result.parallel || !result.parallel->items_per_second_per_rank) return;
  result.parallel->one_rank_items_per_second = one_rank_items_per_second;
  result.parallel->efficiency = *result.parallel->items_per_second_per_rank / one_rank_items_per_second;
}

FLOPWATCH_API const Result* one_rank_twin(const Result& result, std::span<const Result> candidates) {
  const auto work_of = [](const Result& one) {
    Settings settings = one.settings;
    settings.erase("ranks");
    settings.erase("parallel");
    return std::tuple(one.name, one.batch, one.dtype, one.backend, one.device, one.threads,
                      std::move(settings));
  };
  const auto found = std::ranges::find_if(candidates, [&](const Result& other) {
    return other.status == Status::ok && !other.parallel && !other.upper_bound &&
           other.items_per_second > 0.0 && work_of(other) == work_of(result);
  });
  return found == candidates.end() ? nullptr : &*found;
}

}  // namespace detail

FLOPWATCH_API bool add_scaling(Result& result, std::span<const Result> one_rank) {
  const Result* const twin = detail::one_rank_twin(result, one_rank);
  if (twin != nullptr) detail::set_efficiency(result, twin->items_per_second.value_or(0));
  return twin != nullptr;
}

}  // namespace flopwatch
