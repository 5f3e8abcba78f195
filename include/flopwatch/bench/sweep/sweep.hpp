#pragma once

// A list of benchmarks, each run at every point of its axes.

#include <concepts>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/bench/op/tuning.hpp"
#include "flopwatch/bench/sweep/axis.hpp"
#include "flopwatch/core/linkage.hpp"

namespace flopwatch {

struct SweepOptions {
  BenchmarkOptions benchmark{};
  /// If there are any, an id must contain one of them. `*` stands for any text.
  std::vector<std::string> filters{};
  std::map<std::string, std::vector<std::string>> axes{};  ///< Other values, by the axis's name.
  /// Called before each point, with its number from 0, their count and its id.
  std::function<void(Index number, Index count, const std::string& id)> on_point{};
};

namespace detail {

struct Case;

/// What a benchmark's function gives: one result, or several, such as a ranking.
template <class R>
concept PointResults =
    std::same_as<R, Result> || std::same_as<R, std::vector<Result>> || std::same_as<R, Tuning>;

FLOPWATCH_API std::vector<Result> results_of(Result result, const Result& header);

FLOPWATCH_API std::vector<Result> results_of(std::vector<Result> results, const Result& header);

FLOPWATCH_API std::vector<Result> results_of(Tuning tuning, const Result& header);

}  // namespace detail

class Sweep {
 public:
  static constexpr Index max_points = 100'000;

  /// `function` takes a Point. An exception from it fails that point alone, but after a device fault no
  /// further point runs on that device.
  template <std::invocable<const Point&> F>
    requires detail::PointResults<std::invoke_result_t<F, const Point&>>
  void add(std::string name, std::vector<Axis> axes, F function) {
    add_erased(std::move(name), std::move(axes),
               [function = std::move(function)](const Point& point, const Result& header) mutable {
                 return detail::results_of(function(point), header);
               });
  }

  /// With the axis "dtype" too: `add<float, double>(name, axes, []<class T>(const Point&) {...})`.
  template <Element T, Element... More, class F>
    requires requires(F function, const Point& point) {
      { function.template operator()<T>(point) } -> detail::PointResults;
    }
  void add(std::string name, std::vector<Axis> axes, F function) {
    axes.insert(axes.begin(), Axis::dtypes({dtype_of<T>, dtype_of<More>...}));
    add_erased(std::move(name), std::move(axes),
               [function = std::move(function)](const Point& point, const Result& header) mutable {
                 std::vector<Result> results;
                 const auto run_if_chosen = [&]<class E>() {
                   if (point.text("dtype") == name_of(dtype_of<E>))
                     results = detail::results_of(function.template operator()<E>(point), header);
                 };
                 run_if_chosen.template operator()<T>();
                 (run_if_chosen.template operator()<More>(), ...);
                 return results;
               });
  }

  /// The points that `run` would run, in order.
  [[nodiscard]] FLOPWATCH_API std::vector<std::string> ids(const SweepOptions& options = {}) const;

  /// Throws Error for bad options, before anything runs. The stop flag leaves the results so far.
  [[nodiscard]] FLOPWATCH_API std::vector<Result> run(const SweepOptions& options = {}) const;

  /// Names a library that result files should record. Those of the backends that ran are recorded anyway.
  void add_library(const std::string& name, const std::string& version) { libraries_[name] = version; }
  [[nodiscard]] const std::map<std::string, std::string>& libraries() const { return libraries_; }

  /// For `run_main`. The sweep must outlive them.
  [[nodiscard]] FLOPWATCH_API std::vector<detail::Case> cases(const SweepOptions& options) const;

 private:
  using Function = std::function<std::vector<Result>(const Point&, const Result& header)>;

  struct Entry {
    std::string name;
    std::vector<Axis> axes;
    Function function;
  };

  /// Mistakes are reported by `cases`, where a ready main catches them.
  FLOPWATCH_API void add_erased(std::string name, std::vector<Axis> axes, Function function);

  FLOPWATCH_API void require_known_values(const SweepOptions& options) const;

  FLOPWATCH_API static std::vector<Axis> axes_of(const Entry& entry, const SweepOptions& options);

  /// For a point that calls plain `measure`, which finds no sensor itself.
  FLOPWATCH_API static BenchmarkOptions with_sensor(BenchmarkOptions options, const DeviceInfo& device);

  /// The last axis changes fastest.
  FLOPWATCH_API static void add_cases(std::vector<detail::Case>& all, const Entry& entry,
                                      const SweepOptions& options, const AnyBackend& host);

  FLOPWATCH_API static std::vector<Result> run_point(const Entry& entry, const Result& header,
                                                     const Point& point);

  std::vector<Entry> entries_;
  std::map<std::string, std::string> libraries_;
};

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/bench/sweep/sweep_impl.hpp"
#endif
