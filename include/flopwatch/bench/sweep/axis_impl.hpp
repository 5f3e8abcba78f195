#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/bench/sweep/axis.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/bench/watched_measure.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/harness/measure.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/probes/device_roofline.hpp"

namespace flopwatch {

FLOPWATCH_API Axis Axis::backends(std::vector<AnyBackend> devices) {
  Axis axis("backend", std::vector<std::string>{});
  axis.kind_ = Kind::choice;
  for (const AnyBackend& device : devices) {
    const DeviceInfo info = device.info();
    const auto is_namesake = [&](const AnyBackend& other) { return other.info().backend == info.backend; };
    const bool twice = std::ranges::count_if(devices, is_namesake) > 1;
    axis.labels_.push_back(twice ? detail::concat(info.backend, '-', info.threads.value_or(0))
                                 : info.backend);
    for (const auto& setting : info.settings) axis.labels_.back() += twice ? '-' + setting.first : "";
  }
  axis.devices_ = std::move(devices);
  return axis;
}

FLOPWATCH_API Axis Axis::dtypes(const std::vector<DType>& types) {
  Axis axis("dtype", std::vector<std::string>{});
  axis.kind_ = Kind::choice;
  for (const DType type : types) axis.labels_.emplace_back(name_of(type));
  return axis;
}

FLOPWATCH_API Axis Axis::with(const std::vector<std::string>& texts) const {
  Axis changed(name_, std::vector<std::string>{});
  changed.kind_ = kind_;
  for (const std::string& given : texts) {
    const bool is_type = kind_ == Kind::choice && name_ == "dtype";
    const std::string text = is_type ? detail::canonical_dtype_name(given) : given;
    const auto found = kind_ == Kind::choice ? std::ranges::find(labels_, text) : labels_.end();
    if (kind_ == Kind::choice && found == labels_.end()) continue;
    changed.labels_.push_back(detail::in_context([&] { return "the axis " + detail::in_quotes(name_); },
                                                 [&] { return label_for(text); }));
    if (!devices_.empty()) changed.devices_.push_back(devices_[detail::to_size(found - labels_.begin())]);
  }
  return changed;
}

FLOPWATCH_API std::string Axis::label_for(const std::string& text) const {
  if (kind_ == Kind::integer) return detail::concat(detail::parse_number<Index>(text));
  return kind_ == Kind::number ? label_of(detail::parse_number<double>(text)) : text;
}

FLOPWATCH_API const std::string& Point::text(const std::string& axis) const {
  const auto found = values_.find(axis);
  if (found == values_.end())
    detail::bad_input(detail::in_quotes(name_), " has no axis ", detail::in_quotes(axis));
  return found->second;
}

FLOPWATCH_API Index Point::integer(const std::string& axis) const {
  return detail::parse_number<Index>(text(axis));
}

FLOPWATCH_API double Point::number(const std::string& axis) const {
  return detail::parse_number<double>(text(axis));
}

FLOPWATCH_API void Point::add_roofline(Result& result) const {
  const MeasureOptions& measuring = options_.measure;
  if (measuring.roofs || measuring.once || !options_.roofline || detail::is_raised(measuring.stop)) return;
  if (!result.flops_per_second && !result.bytes_per_second) return;
  const auto& types = detail::EnumNames<DType>::names;
  const bool typed = values_.contains("dtype") && std::ranges::count(types, text("dtype")) > 0;
  const DType dtype = typed ? detail::parse_enum<DType>(text("dtype")) : DType::f32;
  detail::FlopsByArithmetic work;
  if (is_floating(dtype)) work[{dtype, Math::ieee}] = result.flops.value_or(0);
  detail::set_roofline(result, detail::demand_of(result), device_, work);
}

}  // namespace flopwatch
