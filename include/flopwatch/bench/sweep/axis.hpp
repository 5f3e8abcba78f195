#pragma once

// The axes of a sweep, and one point on them.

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
#include "flopwatch/bench/watched_measure.hpp"
#include "flopwatch/core/stop_flag.hpp"
#include "flopwatch/harness/measure.hpp"
#include "flopwatch/ops/fields.hpp"
#include "flopwatch/probes/device_roofline.hpp"

namespace flopwatch {

namespace detail {

template <class V>
concept AxisValue =
    (std::is_arithmetic_v<V> && !std::same_as<V, bool>) || std::convertible_to<V, std::string_view>;

}  // namespace detail

/// A name and its values: whole numbers, numbers, texts or backends. `{"n", {64, 256}}`
class Axis {
 public:
  template <detail::AxisValue V>
  Axis(std::string name, std::initializer_list<V> values) : Axis(std::move(name), std::vector<V>(values)) {}

  template <detail::AxisValue V>
  Axis(std::string name, const std::vector<V>& values) : name_(std::move(name)) {
    if (std::is_arithmetic_v<V>) kind_ = std::is_integral_v<V> ? Kind::integer : Kind::number;
    for (const V& value : values) labels_.push_back(label_of(value));
  }

  /// The axis "backend". Each is called by its backend's name, and by its threads and settings too where that
  /// comes twice.
  static Axis backends(std::vector<AnyBackend> devices) {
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

  /// The axis "dtype", which `Sweep::add` makes from its template arguments.
  static Axis dtypes(const std::vector<DType>& types) {
    Axis axis("dtype", std::vector<std::string>{});
    axis.kind_ = Kind::choice;
    for (const DType type : types) axis.labels_.emplace_back(name_of(type));
    return axis;
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<AnyBackend>& devices() const { return devices_; }

  /// With other values. Backends and types can only be narrowed: those that it lacks are ignored.
  [[nodiscard]] Axis with(const std::vector<std::string>& texts) const {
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

 private:
  enum class Kind : std::uint8_t { integer, number, text, choice };

  /// 1e5 is "100000", so that it reads as a whole number too.
  template <detail::AxisValue V>
  static std::string label_of(const V& value) {
    if constexpr (std::is_floating_point_v<V>) {
      if (std::trunc(value) == value && std::fabs(value) < V{1e15F})
        return detail::concat(static_cast<Index>(value));
    }
    return detail::concat(value);
  }

  /// So that 0.50 gives the same id as 0.5.
  [[nodiscard]] std::string label_for(const std::string& text) const {
    if (kind_ == Kind::integer) return detail::concat(detail::parse_number<Index>(text));
    return kind_ == Kind::number ? label_of(detail::parse_number<double>(text)) : text;
  }

  std::string name_;
  Kind kind_ = Kind::text;
  std::vector<std::string> labels_;
  std::vector<AnyBackend> devices_;
};

/// What a benchmark's function gets: a value of each axis, and the options from the command line.
class Point {
 public:
  Point(std::string name, Settings values, AnyBackend device, BenchmarkOptions options)
      : name_(std::move(name)),
        values_(std::move(values)),
        device_(std::move(device)),
        options_(std::move(options)) {}

  /// Each throws Error if there is no such axis, or its value is not of that kind.
  [[nodiscard]] const std::string& text(const std::string& axis) const {
    const auto found = values_.find(axis);
    if (found == values_.end())
      detail::bad_input(detail::in_quotes(name_), " has no axis ", detail::in_quotes(axis));
    return found->second;
  }
  [[nodiscard]] Index integer(const std::string& axis) const {
    return detail::parse_number<Index>(text(axis));
  }
  [[nodiscard]] double number(const std::string& axis) const {
    return detail::parse_number<double>(text(axis));
  }

  /// That of the axis "backend"; without one, the host on one thread.
  [[nodiscard]] const AnyBackend& device() const { return device_; }

  /// To hand on to `benchmark` or `tune`.
  [[nodiscard]] const BenchmarkOptions& options() const { return options_; }

  /// Times `body` on the device, under those options. With FLOPs or bytes in `work`, the result has a
  /// roofline: that of the axis "dtype", or else of f32.
  template <std::invocable Body>
  [[nodiscard]] Result measure(const Work& work, Body&& body, std::function<void()> setup = {}) const {
    MeasureOptions options = options_.measure;
    if (setup) options.setup = std::move(setup);
    AnyBackend device = device_;
    Result result = detail::watched_measure(device, name_, work, body, options);
    add_roofline(result);
    for (std::string& warning : device.info().warnings) result.warnings.push_back(std::move(warning));
    if (options_.cache != Cache::hot)
      result.warnings.emplace_back(
          "the cache mode is for ops; this body ran on its own data, which may be hot");
    return result;
  }

  /// The same under a name of its own, for one of several results.
  template <std::invocable Body>
  [[nodiscard]] Result measure(const std::string& name, const Work& work, Body&& body,
                               std::function<void()> setup = {}) const {
    Result result = measure(work, body, std::move(setup));
    result.id = result.name = name;
    return result;
  }

  /// Ends this point as skipped.
  [[noreturn]] static void skip(const std::string& reason) { throw Error(ErrorKind::cannot_run, reason); }

 private:
  void add_roofline(Result& result) const {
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

  std::string name_;
  Settings values_;
  AnyBackend device_;
  BenchmarkOptions options_;
};

}  // namespace flopwatch
