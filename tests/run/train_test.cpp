#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "flopwatch/benchmark.hpp"
#include "models/fixtures.hpp"
#include "run/careless.hpp"
#include "support/backends.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::train_test {

using namespace fixtures;

void check_failed(const Result& result, const std::string& reason) {
  CHECK(result.status == Status::failed);
  CHECK_THAT(result.reason, ContainsSubstring(reason));
  CHECK(std::isnan(result.seconds.median));
  CHECK(result.seconds.samples.empty());
  CHECK_FALSE(result.items_per_second);
  CHECK_FALSE(result.flops_per_second);
}

NamedTensors weights_for(const Network& network) {
  AnyBackend device = reference_backend();
  return shaken(Model<AnyBackend, float>(device, network).weights());
}

TEST_CASE("train and infer give checked results whose figures agree with each other and with describe") {
  const Network network = small_resnet();
  const bool training = GENERATE(true, false);
  const Index batch = training ? 4 : 1;
  const Result counted = describe(network, training ? Mode::training : Mode::inference, DType::f32, {batch});
  CHECK(std::isnan(counted.seconds.median));
  CHECK_FALSE(counted.check);
  for (const AnyBackend& device : backends()) {
    INFO(device.info().backend);
    const RunOptions options{.steps = 7, .warmup = 1};
    const Result result =
        training ? train<float>(device, network, options) : infer<float>(device, network, options);
    REQUIRE(result.status == Status::ok);
    CHECK(result.name == (training ? "small training" : "small inference"));
    CHECK_THAT(result.id, StartsWith(counted.id + '/' + device.info().backend));
    CHECK(result.batch == batch);
    CHECK(result.item_unit == "images");
    CHECK(result.parameters == network.parameter_count());
    CHECK(result.flops == counted.flops);
    CHECK(result.bytes == counted.bytes);
    CHECK(result.seconds.samples.size() == 7);
    CHECK(result.seconds.stopped == StopReason::count);
    CHECK(result.items_per_second == static_cast<double>(batch) / result.seconds.median);
    CHECK(result.flops_per_second == counted.flops.value() / result.seconds.median);
    CHECK(result.check.value().passed);
    CHECK(result.profile.empty());
    REQUIRE(result.losses.size() == (training ? 7U : 0U));
    if (training) CHECK(result.losses.back() < result.losses.front());
    if (device.info().backend == "reference" || device.info().backend == "remote")
      CHECK(result.peak_memory_bytes.value() == Approx(counted.peak_memory_bytes.value()).margin(512));
  }
}

TEST_CASE("one step without warm-up makes exactly one update from the given weights and input") {
  const bool profile = GENERATE(false, true);
  const Network network = small_resnet();
  const NamedTensors weights = weights_for(network);
  const NamedTensors input{{"input", random_tensor({2, 2, 6, 5}, "image")},
                           {"labels", HostTensor({2}, std::vector<std::int64_t>{2, 0})}};
  const Numbers planes = numbers(input.at("input"));
  Numbers pixels(planes.size());
  for (std::size_t i = 0; i < planes.size(); ++i)
    pixels[(i / 60 * 60) + (i % 30 * 2) + (i / 30 % 2)] = planes[i];

  AnyBackend reference = reference_backend();
  Model<AnyBackend, double> model(reference, network, {.optimizer = {.learning_rate = 0.5}});
  model.load(weights);
  Plan plan = model.plan(Mode::training, 2);
  plan.set("input", HostTensor({2, 6, 5, 2}, pixels));
  plan.set("labels", input.at("labels"));
  plan.run();

  for (const AnyBackend& device : backends()) {
    INFO(device.info().backend);
    NamedTensors output;
    NamedTensors after;
    const Result result = train<float>(device, network,
                                       {.steps = 1,
                                        .warmup = 0,
                                        .optimizer = {.learning_rate = 0.5},
                                        .profile = profile,
                                        .tensors = {&weights, &input, &output, &after}});
    CHECK(result.batch == 2);
    CHECK(result.profile.empty() == !profile);
    CHECK(distance(result.losses, {plan.loss()}) < 1e-5);
    CHECK(distance(numbers(output.at("output")), numbers(plan.output())) < 1e-5);
    CHECK(distance(numbers(after), numbers(model.weights())) < 1e-5);
    CHECK(numbers(after.at("a_norm.num_batches_tracked")) == Numbers{1});
  }
}

TEST_CASE("an image goes into a run and comes out of it channels first") {
  Network net("net");
  net.add("pool", layers::Pool{Pooling::max, {1, 2}}, net.input({{2, 2, 2}}));
  const NamedTensors input{{"input", HostTensor({1, 2, 2, 2}, Numbers{1, 2, 3, 4, 5, 6, 7, 8})}};
  NamedTensors output;
  const Result result = infer<float>(
      remote_backend(), net, {.steps = 1, .warmup = 0, .tensors = {.input = &input, .output = &output}});
  CHECK(output.at("output") == HostTensor({1, 2, 2, 1}, std::vector<float>{2, 4, 6, 8}));
  CHECK_FALSE(result.flops);
}

TEST_CASE("each row of a profile is timed, and parses back to an op with its counts") {
  const Result result =
      train<float>(remote_backend(), small_resnet(), {.steps = 1, .warmup = 0, .profile = true});
  double flops = 0;
  std::set<std::string> passes;
  for (const ProfileRow& row : result.profile) {
    CHECK(row.seconds);
    CHECK(row.implementation == "reference");
    flops += static_cast<double>(row.flops.value_or(0));
    passes.insert(row.pass);
  }
  CHECK(flops == result.flops);
  CHECK(passes ==
        std::set<std::string>{"forward", "loss", "backward", "backward-data", "backward-weights", "update"});

  std::vector<ProfileRow> rows = result.profile;
  for (const std::string_view name : models::names()) {
    for (const Result& more :
         {describe(models::by_name(name)), describe(models::by_name(name), Mode::training, DType::bf16, {2})})
      rows.insert(rows.end(), more.profile.begin(), more.profile.end());
  }
  for (const ProfileRow& row : rows) {
    const Op op = parse_op(row.op);
    CHECK(op.text() == row.op);
    CHECK(op.flops() == row.flops);
    CHECK(op.bytes() == row.bytes);
  }
}

TEST_CASE("numbers that are not finite fail the run, which then hands out no tensors") {
  const Network network = small_mlp();
  NamedTensors weights = weights_for(network);
  for (auto& [name, tensor] : weights) tensor = random_tensor(tensor.shape(), name, {1e30, 2e30});
  NamedTensors output;
  NamedTensors after;
  RunOptions options{.batch = 8, .steps = 1, .warmup = 0, .tensors = {&weights, nullptr, &output, &after}};
  for (const AnyBackend& device : backends()) {
    INFO(device.info().backend);
    check_failed(train<float>(device, network, options), "loss is not finite at step 1");
    check_failed(infer<float>(device, network, options), "output is not finite");
  }
  options.warmup = 1;
  check_failed(train<float>(remote_backend(), network, options), "at warm-up step 1");

  // Here the one loss is finite, and the update after it overflows.
  for (auto& [name, tensor] : weights) tensor = random_tensor(tensor.shape(), name, {1e12, 2e12});
  options.warmup = 0;
  options.optimizer.learning_rate = 1e30;
  check_failed(train<float>(remote_backend(), network, options), "not finite after the last step");
  CHECK(output.empty());
  CHECK(after.empty());
}

TEST_CASE("a model with a wrong kernel fails with that kernel's check") {
  const Result result = infer<float>(Careless(), small_mlp());
  check_failed(result, "careless failed its check");
  const Result alone = benchmark(Careless(), parse_op(detail::split(result.reason, "(,").end()[-3]));
  CHECK_FALSE(result.check.value().passed);
  CHECK(result.check->error == alone.check.value().error);
  CHECK(result.check->elements == alone.check->elements);
}

TEST_CASE("progress is reported for each kernel and step, stage by stage") {
  std::vector<Stage> stages;
  Numbers losses;
  const auto note = [&](const Progress& progress) {
    stages.push_back(progress.stage);
    CHECK(progress.batch == 4);
    CHECK(progress.done <= progress.total);
    if (progress.stage != Stage::timing) return;
    CHECK(std::ssize(progress.step_seconds) == progress.done);
    losses.push_back(progress.loss.value());
  };
  const Result result = train<float>(remote_backend(), small_resnet(),
                                     {.steps = 3, .warmup = 2, .profile = true, .on_progress = note});
  CHECK(std::ranges::is_sorted(stages));
  CHECK(stages.front() == Stage::preparing);
  CHECK(std::ranges::count(stages, Stage::warming_up) == 2);
  CHECK(stages.back() == Stage::profiling);
  CHECK(losses == result.losses);
}

TEST_CASE("the stop flag keeps the timed steps so far, and throws if there are none") {
  std::atomic<bool> stop{false};
  NamedTensors after;
  const auto stopped_in = [&](Stage stage) {
    stop = false;
    const auto raise = [&](const Progress& progress) {
      if (progress.stage == stage && progress.done == 2) stop = true;
    };
    return train<float>(remote_backend(), small_resnet(),
                        {.steps = 9,
                         .warmup = 5,
                         .profile = true,
                         .tensors = {.final_weights = &after},
                         .stop = &stop,
                         .on_progress = raise});
  };
  const Result result = stopped_in(Stage::timing);
  CHECK(result.status == Status::ok);
  CHECK(result.seconds.samples.size() == 2);
  CHECK(result.seconds.stopped == StopReason::interrupted);
  CHECK(result.profile.empty());
  CHECK(after.empty());
  CHECK_THAT(refusal([&] { stopped_in(Stage::preparing); }, ErrorKind::stopped),
             ContainsSubstring("preparing"));
  CHECK_THAT(refusal([&] { stopped_in(Stage::warming_up); }, ErrorKind::stopped),
             ContainsSubstring("first timed step"));
}

TEST_CASE("a time limit leaves at least one step, and a warning in place of an interval") {
  const Result result = infer<float>(remote_backend(), small_resnet(), {.steps = 50, .max_seconds = 1e-9});
  CHECK(result.seconds.samples.size() == 1);
  CHECK(result.seconds.stopped == StopReason::time_limit);
  CHECK_FALSE(result.seconds.low);
  CHECK_THAT(result.warnings.at(0), StartsWith("too few samples"));
}

TEST_CASE("an emulated model says so, once") {
  const Result result = infer<Half>(remote_backend(), small_mlp(), {.steps = 1, .warmup = 0});
  CHECK(std::ranges::count(result.warnings, "f16 is emulated: stored in 16 bits and computed in f32") == 1);
}

TEST_CASE("subnormal weights give a warning, and the built-in ones do not") {
  NamedTensors weights = weights_for(small_mlp());
  std::ranges::fill(weights.rbegin()->second.elements<double>(), 1e-42);
  RunOptions options{.batch = 4, .steps = 20, .roofline = false};
  for (const AnyBackend& device : backends()) {
    if (!device.info().architecture.empty()) continue;  // A GPU has no flags, and subnormals do not slow it.
    options.tensors.weights = nullptr;
    CHECK_THAT(detail::join(train<float>(device, small_resnet(), options).warnings, "\n"),
               !ContainsSubstring("subnormal"));
    options.tensors.weights = &weights;
    CHECK_THAT(detail::join(infer<float>(device, small_mlp(), options).warnings, "\n"),
               ContainsSubstring("subnormal"));
  }
}

TEST_CASE("weights load as wrappers and casts leave them") {
  const std::string prefix = GENERATE("module.", "_orig_mod.module.");
  const NamedTensors plain = weights_for(small_resnet());
  NamedTensors saved;
  for (const auto& [name, tensor] : plain) saved[prefix + name] = tensor;
  saved[prefix + "a_norm.num_batches_tracked"] = HostTensor(Shape{}, std::vector{7.0F});
  const auto loaded = [](const NamedTensors& weights) {
    NamedTensors after;
    const RunOptions options{
        .steps = 1, .warmup = 0, .tensors = {.weights = &weights, .final_weights = &after}};
    CHECK(infer<float>(remote_backend(), small_resnet(), options).status == Status::ok);
    return after;
  };
  NamedTensors expected = loaded(plain);
  expected["a_norm.num_batches_tracked"] = HostTensor(Shape{}, std::vector<std::int64_t>{7});
  CHECK(loaded(saved) == expected);
}

TEST_CASE("a wrong request is refused before any allocation") {
  const Remote remote;
  const auto training = [&](const RunOptions& options) {
    return refusal([&] { static_cast<void>(train<float>(Remote(remote), small_resnet(), options)); });
  };
  CHECK_THAT(training({.batch = -1}), ContainsSubstring("the batch is -1"));
  CHECK_THAT(training({.batch = Index{1} << 62}), ContainsSubstring("overflow"));
  CHECK_THAT(training({.steps = 0}), ContainsSubstring("steps is 0"));
  CHECK_THAT(training({.warmup = -1}), ContainsSubstring("warm-up steps is -1"));
  CHECK_THAT(training({.max_seconds = std::nan("")}), ContainsSubstring("time limit"));
  CHECK_THAT(training({.optimizer = {.kind = OptimizerKind::adam, .momentum = 0.9}}),
             ContainsSubstring("belongs to SGD"));

  NamedTensors given;
  CHECK_THAT(training({.tensors = {.weights = &given}}), ContainsSubstring("'stem.weight' is missing"));
  const RunOptions with_input{.tensors = {.input = &given}};
  CHECK_THAT(training(with_input), ContainsSubstring("no tensor 'input'; it holds nothing"));
  given["input"] = HostTensor(DType::f32, {0, 2, 6, 5});
  CHECK_THAT(training(with_input), ContainsSubstring("no batch"));
  given["input"] = HostTensor(DType::f32, {2, 6, 5, 2});
  CHECK_THAT(training(with_input), ContainsSubstring("must have [2, 2, 6, 5]; files hold channels first"));
  given["input"] = HostTensor(DType::f32, {2, 2, 6, 5});
  CHECK_THAT(training(with_input), ContainsSubstring("no tensor 'labels'"));
  CHECK_THAT(training({.batch = 3, .tensors = with_input.tensors}), ContainsSubstring("holds 2 items"));
  given["labels"] = HostTensor(DType::f32, {2});
  CHECK_THAT(training(with_input), ContainsSubstring("must hold integers"));
  given["labels"] = HostTensor({2, 1}, std::vector<std::int64_t>{0, std::int64_t{1} << 32});
  CHECK_THAT(training(with_input), ContainsSubstring("holds 4294967296"));
  CHECK(remote.counts().allocations == 0);
}

}  // namespace flopwatch::test::train_test
