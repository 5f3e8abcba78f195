#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "flopwatch/bench/energy_choice.hpp"
#include "flopwatch/bench/op/tuning.hpp"
#include "flopwatch/bench/sweep/axis.hpp"
#include "flopwatch/bench/sweep/sweep.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/core/result_id.hpp"

namespace flopwatch {

namespace detail {

inline bool contains_pattern(std::string_view text, std::string_view pattern) {
  for (const std::string_view part : split(pattern, "*")) {
    const std::size_t at = text.find(part);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + part.size());
  }
  return true;
}

/// Gives a result the point's name and id. One of a list keeps its own behind those.
inline Result adopted(Result result, const Result& header, bool of_list) {
  std::string id = header.id;
  if (of_list) extend_id(id, result.id.empty() ? result.name : result.id);
  result.id = std::move(id);
  result.name = of_list ? concat(header.name, ": ", result.name) : header.name;
  if (result.dtype.empty()) result.dtype = header.dtype;
  for (const auto& [axis, label] : header.settings) result.settings[axis] = label;
  return result;
}

FLOPWATCH_API std::vector<Result> results_of(Result result, const Result& header) {
  return {adopted(std::move(result), header, false)};
}

FLOPWATCH_API std::vector<Result> results_of(std::vector<Result> results, const Result& header) {
  if (results.empty()) bad_input("it gave no result");
  std::set<std::string> ids;
  for (Result& result : results) {
    result = adopted(std::move(result), header, true);
    if (!ids.insert(result.id).second)
      bad_input("two of its results have the id ", in_quotes(result.id), "; give each a name of its own");
  }
  return results;
}

FLOPWATCH_API std::vector<Result> results_of(Tuning tuning, const Result& header) {
  tuning.ranking.push_back(std::move(tuning.best));
  return results_of(std::move(tuning.ranking), header);
}

}  // namespace detail

FLOPWATCH_API std::vector<std::string> Sweep::ids(const SweepOptions& options) const {
  std::vector<std::string> all;
  for (detail::Case& one : cases(options)) all.push_back(std::move(one.header.id));
  return all;
}

FLOPWATCH_API std::vector<Result> Sweep::run(const SweepOptions& options) const {
  const std::vector<detail::Case> all = cases(options);
  return detail::run_cases(all, options.benchmark.measure.stop, [&](std::size_t number) {
    if (options.on_point)
      options.on_point(static_cast<Index>(number), std::ssize(all), all[number].header.id);
  });
}

FLOPWATCH_API std::vector<detail::Case> Sweep::cases(const SweepOptions& options) const {
  detail::validate_options(options.benchmark.measure);
  if (entries_.empty()) detail::bad_input("no benchmark was added");
  require_known_values(options);
  const AnyBackend host = Host{};
  std::vector<detail::Case> all;
  for (const Entry& entry : entries_) add_cases(all, entry, options, host);
  detail::require_distinct(all);
  std::erase_if(all, [&](const detail::Case& one) {
    const auto matches = [&](const std::string& filter) {
      return detail::contains_pattern(one.header.id, filter);
    };
    return !options.filters.empty() && std::ranges::none_of(options.filters, matches);
  });
  if (all.empty())
    detail::bad_input("no benchmark matches ", detail::in_quotes(detail::join(options.filters, "' or '")));
  return all;
}

FLOPWATCH_API void Sweep::add_erased(std::string name, std::vector<Axis> axes, Function function) {
  entries_.push_back({std::move(name), std::move(axes), std::move(function)});
}

FLOPWATCH_API void Sweep::require_known_values(const SweepOptions& options) const {
  for (const auto& [name, texts] : options.axes) {
    std::vector<const Axis*> axes;
    for (const Entry& entry : entries_) {
      const auto found = std::ranges::find(entry.axes, name, &Axis::name);
      if (found != entry.axes.end()) axes.push_back(&*found);
    }
    if (axes.empty()) detail::bad_input("no benchmark has an axis ", detail::in_quotes(name));
    for (const std::string& text : texts) {
      if (std::ranges::any_of(axes, [&](const Axis* axis) { return !axis->with({text}).labels().empty(); }))
        continue;
      detail::bad_input("this program has no ", name, ' ', detail::in_quotes(text), "; it has ",
                        detail::join(axes.front()->labels(), ", "));
    }
  }
}

FLOPWATCH_API std::vector<Axis> Sweep::axes_of(const Entry& entry, const SweepOptions& options) {
  if (entry.name.empty()) detail::bad_input("a benchmark has no name");
  std::vector<Axis> axes;
  for (const Axis& axis : entry.axes) {
    if (axis.labels().empty())
      detail::bad_input(detail::in_quotes(entry.name), ": the axis ", detail::in_quotes(axis.name()),
                        " has no values");
    if (std::ranges::count(entry.axes, axis.name(), &Axis::name) > 1)
      detail::bad_input(detail::in_quotes(entry.name), " has two axes called ",
                        detail::in_quotes(axis.name()));
    const auto other = options.axes.find(axis.name());
    axes.push_back(other == options.axes.end() ? axis : axis.with(other->second));
  }
  return axes;
}

FLOPWATCH_API BenchmarkOptions Sweep::with_sensor(BenchmarkOptions options, const DeviceInfo& device) {
  const Sensor sensor = detail::chosen_sensor(options.energy, device, false);
  if (detail::SensorParts(sensor).gauge != nullptr || options.energy.enabled) options.measure.sensor = sensor;
  return options;
}

FLOPWATCH_API void Sweep::add_cases(std::vector<detail::Case>& all, const Entry& entry,
                                    const SweepOptions& options, const AnyBackend& host) {
  const std::vector<Axis> axes = axes_of(entry, options);
  Index points = 1;
  for (const Axis& axis : axes) {
    points *= std::ssize(axis.labels());
    if (points + std::ssize(all) > max_points)
      detail::bad_input("the sweep has more than ", max_points, " points; use fewer values");
  }
  std::map<const AnyBackend*, BenchmarkOptions> by_device;
  for (Index number = 0; number < points; ++number) {
    Result header{.id = entry.name, .name = entry.name};
    Settings values;
    const AnyBackend* device = &host;
    Index inner = points;
    for (const Axis& axis : axes) {
      inner /= std::ssize(axis.labels());
      const std::size_t i = detail::to_size(number / inner) % axis.labels().size();
      const std::string& label = values[axis.name()] = axis.labels()[i];
      detail::extend_id(header.id, axis.name(), label);
      if (!axis.devices().empty()) {
        device = &axis.devices()[i];
        detail::set_device(header, device->info());
      } else {
        (axis.name() == "dtype" ? header.dtype : header.settings[axis.name()]) = label;
      }
    }
    if (!by_device.contains(device)) by_device[device] = with_sensor(options.benchmark, device->info());
    Point point(entry.name, std::move(values), *device, by_device[device]);
    all.push_back(
        {header, [&entry, header, point = std::move(point)] { return run_point(entry, header, point); }});
  }
}

FLOPWATCH_API std::vector<Result> Sweep::run_point(const Entry& entry, const Result& header,
                                                   const Point& point) {
  Result failed = header;
  failed.status = Status::failed;
  try {
    return entry.function(point, header);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    failed.reason = error.what();
  } catch (const std::exception& error) {
    failed.reason = error.what();
  } catch (...) {
    failed.reason = "it threw something that is no std::exception";
  }
  return {failed};
}

}  // namespace flopwatch
