#include "flopwatch/sweep.hpp"

#include <atomic>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "flopwatch/bench/cases.hpp"
#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::sweep_test {

using Ids = std::vector<std::string>;

/// Its "time" tells which values and which type it got.
Sweep sample() {
  Sweep sweep;
  sweep.add("copy", {{"n", {8, 64}}, {"how", {"a", "b"}}}, [](const Point& point) {
    return Result{.seconds = {static_cast<double>(point.integer("n")) + (point.text("how") == "b" ? 1 : 0)}};
  });
  sweep.add<float, double>("scale", {{"by", {0.5}}}, []<class T>(const Point& point) {
    return Result{.seconds = {point.number("by") * sizeof(T)}};
  });
  return sweep;
}

TEST_CASE("a sweep runs every point, with the last axis fastest") {
  CHECK(sample().ids() == Ids{"copy/n=8/how=a", "copy/n=8/how=b", "copy/n=64/how=a", "copy/n=64/how=b",
                              "scale/dtype=f32/by=0.5", "scale/dtype=f64/by=0.5"});
  std::vector<double> times;
  const std::vector<Result> results = sample().run();
  times.reserve(results.size());
  for (const Result& result : results) times.push_back(result.seconds.median);
  CHECK(times == std::vector<double>{8, 9, 64, 65, 2, 4});
  CHECK(results[1].id == "copy/n=8/how=b");
  CHECK(results[1].name == "copy");
  CHECK(results[1].settings == Settings{{"how", "b"}, {"n", "8"}});
  CHECK(results[5].dtype == "f64");
}

TEST_CASE("filters and other values choose the points") {
  CHECK(sample().ids({.filters = {"copy*=64*b", "f64"}}) == Ids{"copy/n=64/how=b", "scale/dtype=f64/by=0.5"});
  CHECK(sample().ids({.axes = {{"n", {"007"}}, {"how", {"c"}}, {"dtype", {"f64"}}, {"by", {"2.50"}}}}) ==
        Ids{"copy/n=7/how=c", "scale/dtype=f64/by=2.5"});
}

TEST_CASE("a wrong sweep is refused before anything runs") {
  const auto refused = [](const SweepOptions& options) {
    return refusal([&] { return sample().run(options); });
  };
  CHECK(refused({.filters = {"zzz"}}) == "no benchmark matches 'zzz'");
  CHECK(refused({.axes = {{"m", {"1"}}}}) == "no benchmark has an axis 'm'");
  CHECK(refused({.axes = {{"n", {"1.5"}}}}) == "the axis 'n': '1.5' is not a whole number");
  CHECK(refused({.axes = {{"dtype", {"f16"}}}}) == "this program has no dtype 'f16'; it has f32, f64");
  CHECK_THAT(refused({.axes = {{"n", {"1", "01"}}}}), EndsWith("is listed twice"));
  CHECK_THAT(refused({.axes = {{"n", Ids(1000, "1")}, {"how", Ids(1000, "a")}}}),
             ContainsSubstring("more than 100000 points"));
  CHECK(refusal([] { return Sweep().run(); }) == "no benchmark was added");
}

TEST_CASE(
    "a point that throws fails alone, one that cannot run is skipped, and the stop flag keeps the rest") {
  std::atomic<bool> stop{false};
  Sweep sweep;
  sweep.add("b", {{"i", {0, 1, 2, 3, 4, 5, 6}}}, [&](const Point& point) {
    const Index i = point.integer("i");
    if (i == 0) throw std::runtime_error("broken");
    if (i == 1) throw 1;  // NOLINT(hicpp-exception-baseclass)
    if (i == 2) static_cast<void>(point.integer("missing"));
    if (i == 3) Point::skip("not here");
    if (i == 4) return point.measure({}, [] { throw std::runtime_error("in the body"); });
    stop = true;
    return Result{};
  });
  Index shown = 0;
  const std::vector<Result> results =
      sweep.run({.benchmark = {.measure = {.stop = &stop}},
                 .on_point = [&](Index number, Index, const std::string&) { shown = number; }});
  Ids endings;
  for (const Result& result : results)
    endings.push_back(detail::concat(static_cast<int>(result.status), ' ', result.reason));
  CHECK(endings == Ids{"1 broken", "1 it threw something that is no std::exception",
                       "1 'b' has no axis 'missing'", "2 not here", "1 in the body", "0 "});
  CHECK(shown == 5);
}

TEST_CASE("a backend axis hands each point its device") {
  Sweep sweep;
  sweep.add(
      "b", {Axis::backends({Host(), Host({.threads = 2}), reference_backend()})},
      [](const Point& point) { return point.measure({.flops = 1}, [] { return std::string(100, 'x'); }); });
  CHECK(sweep.ids() == Ids{"b/backend=host-1", "b/backend=host-2", "b/backend=reference"});

  const MeasureOptions measuring{.max_seconds = 0.001, .roofs = Roofs{1e12}};
  const std::vector<Result> results =
      sweep.run({.benchmark = {measuring}, .axes = {{"backend", {"reference", "host-2"}}}});
  REQUIRE(results.size() == 2);
  CHECK(results[0].backend == "reference");
  CHECK(results[0].libraries.contains("Eigen"));
  CHECK(results[1].threads == 2);
}

TEST_CASE("several results of one point get ids of their own, by which that point is found") {
  Sweep sweep;
  sweep.add("r", {{"n", {1, 10}}},
            [](const Point&) { return std::vector{Result{.name = "x"}, Result{.name = "y"}}; });
  const std::vector<Result> results = sweep.run();
  CHECK(results.at(1).id == "r/n=1/y");
  Sweep more;
  more.add("one", {{"n", {1e5}}}, [](const Point&) {
    return Tuning{{.id = "op/tuned"}, {{.id = "op/a", .implementation = "varies"}}};
  });
  more.add("twice", {}, [](const Point&) { return std::vector<Result>(2, {.name = "x"}); });
  const std::vector<Result> others = more.run();
  CHECK((others.at(0).id == "one/n=100000/op/a" && others.at(1).id == "one/n=100000/op/tuned"));
  CHECK_THAT(others.at(2).reason, StartsWith("two of its results have the id 'twice/x'"));
  std::vector<detail::Case> cases = sweep.cases({});
  detail::keep_only(cases, "r/n=10/x");
  CHECK((cases.size() == 1 && cases[0].header.id == "r/n=10"));
  refusal([&] { detail::keep_only(cases, "r/n=1"); });
}

TEST_CASE("the axis of types takes their other usual spellings") {
  CHECK(Axis::dtypes({DType::f16, DType::f32}).with({"fp16"}).labels() == std::vector<std::string>{"f16"});
}

}  // namespace flopwatch::test::sweep_test
