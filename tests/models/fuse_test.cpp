#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "flopwatch/bench/train/describe.hpp"
#include "models/fixtures.hpp"
#include "support/backends.hpp"

namespace flopwatch::test::fuse_test {

using namespace fixtures;

struct Outcome {
  std::map<std::string, Numbers> values{};
  std::vector<ProfileRow> kernels{};
};

/// A training step between two passes of inference.
template <class T>
Outcome outcome(AnyBackend device, const Network& network, bool fuse) {
  Model<AnyBackend, T> model(device, network, {.fuse = fuse, .loss_scale = {.enabled = false}});
  model.load(shaken(model.weights()));
  Plan inference = model.plan(Mode::inference, 2);
  Plan training = model.plan(Mode::training, 2);
  Outcome all{.kernels = inference.profile(0)};
  for (const ProfileRow& row : training.profile(0)) all.kernels.push_back(row);
  inference.run();
  all.values["inference before"] = numbers(inference.output());
  training.run();
  all.values["training output"] = numbers(training.output());
  all.values["loss"] = {training.loss()};
  all.values["gradients"] = numbers(model.gradients());
  all.values["weights"] = numbers(model.weights());
  inference.run();
  all.values["inference after"] = numbers(inference.output());
  return all;
}

void check_alike(const Outcome& actual, const Outcome& expected, double tolerance) {
  for (const auto& entry : expected.values) {
    INFO(entry.first);
    CHECK(distance(actual.values.at(entry.first), entry.second) < tolerance);
  }
}

Index count(const std::vector<ProfileRow>& rows, const std::string& kind, const std::string& word = "") {
  return std::ranges::count_if(rows, [&](const ProfileRow& row) {
    return row.op.starts_with(kind + ' ') && row.op.find(word) != std::string::npos;
  });
}

TEST_CASE("fusion changes no result of a random network") {
  std::vector<ProfileRow> kernels;
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    CAPTURE(seed);
    const Network network = random_network(seed);
    const Outcome fused = outcome<double>(remote_backend(), network, true);
    check_alike(fused, outcome<double>(reference_backend(), network, false), 1e-10);
    kernels.insert(kernels.end(), fused.kernels.begin(), fused.kernels.end());
  }
  // The networks must have met each fusion.
  for (const char* const kind : {"conv", "matmul"}) {
    for (const char* const word : {"residual", "activation=", "derivative="})
      CHECK(count(kernels, kind, word) > 0);
  }
  CHECK(count(kernels, "batch-norm", "residual") > 0);
  CHECK(count(kernels, "batch-norm", "activation=") > 0);
  CHECK(count(kernels, "add", "activation=") > 0);
}

TEST_CASE("a fused network in float agrees with the unfused one in double, on every backend") {
  for (const Network& network : {small_resnet(), small_mlp(), random_network(4)}) {
    const Outcome expected = outcome<double>(reference_backend(), network, false);
    for (const AnyBackend& device : backends()) {
      INFO(network.name() << " on " << device.info().backend);
      check_alike(outcome<float>(device, network, true), expected, 2e-5);
    }
  }
}

TEST_CASE("16-bit activations stay near double") {
  const Outcome expected = outcome<double>(reference_backend(), small_resnet(), false);
  check_alike(outcome<Half>(remote_backend(), small_resnet(), true), expected, 0.02);
}

TEST_CASE("ResNet-50 for inference is left with its products and pools") {
  const std::vector<ProfileRow> rows = describe(models::resnet50()).profile;
  CHECK(rows.size() == 56);
  CHECK(count(rows, "conv", "bias") == 53);
  CHECK(count(rows, "conv", "residual") == 16);
  CHECK(count(rows, "conv", "activation=relu") == 49);
  CHECK(count(rows, "pool") == 2);
  CHECK(count(rows, "matmul") == 1);
}

TEST_CASE("ResNet-50 for training has no add or activation of its own") {
  const std::vector<ProfileRow> rows = describe(models::resnet50(), Mode::training, DType::f32, {2}).profile;
  CHECK(count(rows, "add") == 0);
  CHECK(count(rows, "activate") == 0);
  CHECK(count(rows, "batch-norm") == 53);
  // It follows a pool's backward pass, which has no epilogue, and its ReLU follows a residual.
  CHECK(count(rows, "activate-backward") == 1);
  CHECK(count(rows, "batch-norm-backward", "activation=relu") == 33);
}

TEST_CASE("only the fused forms that a backend supports are made") {
  const auto without_residuals = [](const Op& op) { return !op.position("residual"); };
  const std::vector<ProfileRow> rows = detail::profile_rows(
      detail::lower_step(models::resnet50(), DType::f32, Mode::inference, 1, {}, without_residuals).program);
  CHECK(count(rows, "conv", "residual") == 0);
  CHECK(count(rows, "add", "activation=relu") == 16);
  CHECK(count(rows, "batch-norm") == 0);
}

}  // namespace flopwatch::test::fuse_test
