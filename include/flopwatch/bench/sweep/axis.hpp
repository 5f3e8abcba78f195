#pragma once

// The axes of a sweep, and one point on them.

#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/backends/host.hpp"
#include "flopwatch/bench/op/options.hpp"
#include "flopwatch/bench/watched_measure.hpp"
#include "flopwatch/core/linkage.hpp"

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
  FLOPWATCH_API static Axis backends(std::vector<AnyBackend> devices);

  /// The axis "dtype", which `Sweep::add` makes from its template arguments.
  FLOPWATCH_API static Axis dtypes(const std::vector<DType>& types);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<AnyBackend>& devices() const { return devices_; }

  /// With other values. Backends and types can only be narrowed: those that it lacks are ignored.
  [[nodiscard]] FLOPWATCH_API Axis with(const std::vector<std::string>& texts) const;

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
  [[nodiscard]] FLOPWATCH_API std::string label_for(const std::string& text) const;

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
  [[nodiscard]] FLOPWATCH_API const std::string& text(const std::string& axis) const;
  [[nodiscard]] FLOPWATCH_API Index integer(const std::string& axis) const;
  [[nodiscard]] FLOPWATCH_API double number(const std::string& axis) const;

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
    result.warnings.append(device.info().warnings);
    if (options_.cache != Cache::hot)
      result.warnings.add(WarningCode::cache_mode_ignored,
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
  FLOPWATCH_API void add_roofline(Result& result) const;

  std::string name_;
  Settings values_;
  AnyBackend device_;
  BenchmarkOptions options_;
};

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/sweep/axis_impl.hpp"
#endif
