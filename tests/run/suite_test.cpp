#include "flopwatch/suite.hpp"

#include <algorithm>
#include <atomic>
#include <string>
#include <vector>

#include "support/backends.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::suite_test {

/// A tiny network and a tiny product, in two types that the reference backend has and one that it lacks.
Suite tiny_suite(SuiteOptions options) {
  const auto contents = [](detail::Precision precision, bool quick) {
    return detail::SuiteContents{
        {{models::mlp({.inputs = 3, .widths = {4}}), {.batch = 2, .steps = quick ? 2 : 3, .warmup = 0}}},
        {detail::with_math(Op(Matmul{2, 3, 4}, precision.dtype), precision.math)}};
  };
  options.max_seconds = options.max_seconds.value_or(0.01);
  options.roofline = false;
  return {reference_backend(), {"tiny", {"f32", "f64", "tf32"}, contents}, options};
}

TEST_CASE("a suite writes its file after each case, and sets each type against the first") {
  const Scratch folder;
  std::vector<std::size_t> written;
  const auto count = [&](const Result&) { written.push_back(read_results(folder / "r").results.size()); };
  const std::vector<Result> results =
      tiny_suite({.quick = true, .file = folder / "r", .on_result = count}).run();
  CHECK(written == std::vector<std::size_t>{1, 2, 3, 4, 5, 6});
  REQUIRE(results.size() == 6);
  for (const Result& result : results) CHECK(result.settings.at("quick") == "true");
  CHECK_FALSE(results[1].versus);
  CHECK(results[3].versus.value().speedup.median == results[1].seconds.median / results[3].seconds.median);
  CHECK(read_results(folder / "r").results[2].versus.value().baseline == "f32, timed apart");
  CHECK(results[4].status == Status::skipped);
  CHECK_FALSE(results[4].versus);
}

TEST_CASE("a resumed suite keeps what was finished, and runs again the case that was cut short") {
  const Scratch folder;
  std::atomic<bool> stop = false;
  std::vector<std::string> started;
  SuiteOptions options{.file = folder / "r", .stop = &stop};
  options.on_case = [&](const SuiteCase& one) { started.push_back(one.header.id); };
  options.on_progress = [&](const Progress& now) {
    stop = started.size() == 3 && now.stage == Stage::timing;
  };
  const std::vector<Result> first = tiny_suite(options).run();
  REQUIRE(first.size() == 3);
  CHECK(first[2].seconds.stopped == StopReason::interrupted);

  stop = false;
  Suite resumed = tiny_suite(options);
  CHECK(std::ranges::count(resumed.cases(), true, &SuiteCase::finished) == 2);
  const std::vector<Result> all = resumed.run();
  REQUIRE(all.size() == 6);
  REQUIRE(started.size() == 7);
  CHECK(started[3] == first[2].id);
  CHECK(all[0].seconds.samples == first[0].seconds.samples);
  CHECK(all[2].seconds.stopped != StopReason::interrupted);
  CHECK(all[2].versus.value().speedup.median == first[0].seconds.median / all[2].seconds.median);
  CHECK(resumed.expected_seconds() == 0);
}

TEST_CASE("a resumed suite runs again a case that was stopped while its power was read") {
  const Scratch folder;
  std::atomic<bool> stop = false;
  SuiteOptions options{.file = folder / "r", .dtypes = {"f32"}, .stop = &stop};
  options.energy.sensor = make_sensor([] { return 50.0; }, {.window_seconds = 0.1});
  options.on_progress = [&](const Progress& now) { stop = now.stage == Stage::reading_power; };
  const std::vector<Result> first = tiny_suite(options).run();
  REQUIRE(first.size() == 1);
  REQUIRE(first[0].seconds.stopped != StopReason::interrupted);
  CHECK_FALSE(first[0].energy);

  stop = false;
  options.on_progress = {};
  CHECK(tiny_suite(options).run().at(0).energy);
}

TEST_CASE("a suite reads the idle power before it probes the roofs for its durations") {
  std::atomic<double> watts = 20;
  SuiteOptions options{.dtypes = {"f32"}};
  options.energy.sensor = make_sensor([&] { return watts.load(); }, {.window_seconds = 0.1});
  Suite suite = tiny_suite(options);
  static_cast<void>(suite.expected_seconds());
  watts = 90;
  CHECK(suite.run().at(0).energy.value().idle_watts.value() == Approx(20));
}

TEST_CASE("running one case of a suite keeps the others' results") {
  const Scratch folder;
  const std::vector<SuiteCase> cases = tiny_suite({}).cases();
  CHECK(tiny_suite({.file = folder / "r", .only = cases.at(2).header.id}).run().size() == 1);
  tiny_suite({.file = folder / "r", .only = cases.at(0).header.id}).run();
  const std::vector<Result> results = read_results(folder / "r").results;
  REQUIRE(results.size() == 2);
  CHECK(results[0].id == cases[0].header.id);
  CHECK(results[1].versus);
  CHECK_THAT(refusal([] { tiny_suite({.only = "other"}); }), ContainsSubstring("no benchmark has the id"));
}

TEST_CASE(
    "of two suites with one file, the second is refused while the first runs, and loses nothing afterwards") {
  const Scratch folder;
  const std::vector<SuiteCase> cases = tiny_suite({}).cases();
  Suite second = tiny_suite({.file = folder / "r", .only = cases.at(1).header.id});
  std::string message;
  const auto intrude = [&](const SuiteCase&) { message = refusal([&] { second.run(); }); };
  tiny_suite({.file = folder / "r", .only = cases.at(0).header.id, .on_case = intrude}).run();
  CHECK_THAT(message, ContainsSubstring("another run is writing it"));
  second.run();
  CHECK(read_results(folder / "r").results.size() == 2);
}

TEST_CASE("a suite goes on while its file cannot be written, and catches up or says so at the end") {
  const Scratch folder;
  const bool returns = GENERATE(false, true);
  std::filesystem::create_directory(folder / "away");
  int started = 0;
  const auto take_away = [&](const SuiteCase&) {
    if (++started == 2) std::filesystem::remove_all(folder / "away");
    if (started == 5 && returns) std::filesystem::create_directory(folder / "away");
  };
  Suite suite = tiny_suite({.file = folder / "away" / "r", .on_case = take_away});
  if (returns) {
    suite.run();
    CHECK(read_results(folder / "away" / "r").results.size() == 6);
  } else {
    CHECK_THAT(refusal([&] { suite.run(); }, ErrorKind::cannot_run), StartsWith("cannot write"));
  }
  CHECK(suite.results().size() == 6);
}

TEST_CASE("a suite refuses a file from other settings") {
  const Scratch folder;
  tiny_suite({.file = folder / "r", .dtypes = {"f32"}}).run();
  const std::string before = folder.read("r");
  for (SuiteOptions other :
       std::vector<SuiteOptions>{{.quick = true}, {.dtypes = {"f64"}}, {.seed = 2}, {.max_seconds = 0.02}}) {
    other.file = folder / "r";
    CHECK_THAT(refusal([&] { tiny_suite(other); }), StartsWith("cannot resume from"));
  }
  CHECK(folder.read("r") == before);
}

TEST_CASE("the suites have the settings of their studies") {
  const detail::SuiteContents cnn = detail::cnn_suite({DType::f16}, false);
  std::vector<Index> parameters;
  for (const auto& [network, options] : cnn.trainings) {
    parameters.push_back(network.parameter_count());
    CHECK((options.batch == 32 && options.warmup == 10 && options.steps == 100));
    CHECK((options.optimizer.weight_decay == 4e-5 && options.loss_scale.fixed == 128));
  }
  CHECK(parameters == std::vector<Index>{25'559'081, 60'194'857, 23'819'401, 138'357'544 + 4097, 61'842'345});

  const detail::SuiteTraining bert = detail::mixed_suite({}, false).trainings.at(3);
  CHECK(bert.network.parameter_count() == 335'143'938 + (6 * 1025));
  CHECK((bert.options.batch == 16 && bert.options.optimizer.kind == OptimizerKind::adam));

  const RunOptions mlp = detail::mlp_suite({}, false).trainings.at(0).options;
  CHECK((mlp.steps == 100 && mlp.table.value().rows == 2'000'000));
}

TEST_CASE("ResNet-50 has 23 distinct convolutions, and its first needs no data gradient") {
  const std::vector<Conv> convs = detail::distinct_convolutions(models::resnet50(), 32);
  CHECK(std::ranges::count(convs, ConvPass::forward, &Conv::pass) == 23);
  CHECK(std::ranges::count(convs, ConvPass::backward_data, &Conv::pass) == 22);
  CHECK(std::ranges::count(convs, ConvPass::backward_weights, &Conv::pass) == 23);
}

TEST_CASE("the expected time follows the steps, the rows of a table and the time limit") {
  const detail::UsualRates rates{.flops_per_second = 1e9, .bytes_per_second = 1e3};
  const Result step{.batch = 10,
                    .profile = {{.op = "a", .flops = 2'000'000'000, .bytes = 1}, {.op = "b", .bytes = 1000}}};
  const auto seconds = [&](const RunOptions& options) {
    return detail::expected_seconds(rates, step, options) -
           detail::expected_seconds(rates, step, {.steps = 0, .warmup = 0});
  };
  CHECK(seconds({.steps = 100, .warmup = 10}) == Approx(330));
  CHECK(seconds({.steps = 100, .warmup = 0, .max_seconds = 30}) == Approx(33));
  RunOptions epochs{.steps = 2, .warmup = 0};
  epochs.table = Table{.rows = 50};
  CHECK(seconds(epochs) == Approx(30));
}

}  // namespace flopwatch::test::suite_test
