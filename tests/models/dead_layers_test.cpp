// Layers that the output does not depend on.

#include <algorithm>
#include <string>
#include <vector>

#include "flopwatch/benchmark.hpp"
#include "flopwatch/estimate/estimate.hpp"
#include "models/fixtures.hpp"
#include "support/backends.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::dead_layers_test {

using namespace fixtures;

/// With `head`, it has a second head that nothing reads.
Network classifier(bool head) {
  Network net("classifier", {.default_batch = 4});
  const Node x = net.add("stem", layers::Linear{6}, net.input({{5}}));
  if (head) {
    const Node wide = net.add("head_norm", layers::BatchNorm{}, net.add("head", layers::Linear{64}, x));
    net.add("head_drop", layers::Dropout{0.5}, wide);
  }
  net.add("fc", layers::Linear{3}, net.add("drop", layers::Dropout{0.5}, net.add("relu", layers::relu, x)));
  return net;
}

Network nested(bool head) {
  Network net("nested", {.default_batch = 4});
  net.add("inner", classifier(head), net.input({{5}}));
  return net;
}

/// With `head`, the last layer has a second input, which it ignores.
Network ignoring(bool head) {
  Network net("ignoring", {.default_batch = 4});
  std::vector<Node> nodes{net.input({{5}})};
  if (head) nodes.push_back(net.add("head", layers::Linear{64}, nodes[0]));
  const AnyLayer first{[](Lowering& lowering, const Values& inputs) {
    return lowering.call("", layers::Linear{3}, {inputs[0]});
  }};
  net.add("fc", first, nodes);
  return net;
}

void check_same_work(const Result& actual, const Result& expected) {
  REQUIRE(actual.status == Status::ok);
  CHECK(actual.flops == expected.flops);
  CHECK(actual.bytes == expected.bytes);
  CHECK(actual.parameters == expected.parameters);
  CHECK(actual.peak_memory_bytes == expected.peak_memory_bytes);
  CHECK(actual.profile.size() == expected.profile.size());
  CHECK(actual.losses == expected.losses);
}

TEST_CASE("a layer that the output does not depend on is neither run nor counted") {
  const Mode mode = GENERATE(Mode::training, Mode::inference);
  for (const auto make : {classifier, nested, ignoring}) {
    INFO(make(true).name());
    check_same_work(describe(make(true), mode), describe(make(false), mode));

    const DeviceSpec toy{.f32_flops_per_second = 1e12, .bytes_per_second = 1e11, .cache_bytes = 1};
    const Result bound = estimate({toy}, make(true), mode).at(0);
    const Result plain_bound = estimate({toy}, make(false), mode).at(0);
    check_same_work(bound, plain_bound);
    CHECK(bound.items_per_second == plain_bound.items_per_second);

    const auto run = [&](bool head) {
      const RunOptions options{.steps = 3, .warmup = 0, .profile = true, .roofline = false};
      return mode == Mode::training ? train<float>(reference_backend(), make(head), options)
                                    : infer<float>(reference_backend(), make(head), options);
    };
    check_same_work(run(true), run(false));
  }
}

TEST_CASE("the weights of a layer that is left out may be loaded, and come back unchanged") {
  AnyBackend device = reference_backend();
  const Network network = classifier(true);
  Model<AnyBackend, float> model(device, network, {.optimizer = {.weight_decay = 0.5}});
  NamedTensors weights = model.weights();
  CHECK(weights.size() == 4);
  CHECK(network.used_parameters().size() == 4);
  CHECK(network.parameters().size() == 11);
  model.load(weights);

  weights["head.weight"] = random_tensor({64, 6}, "head");
  model.load(weights);
  model.plan(Mode::training, 4).run();
  CHECK(model.weights().at("head.weight") == weights.at("head.weight"));
  CHECK(model.weights().at("fc.weight") != weights.at("fc.weight"));
  CHECK(model.gradients().size() == 4);

  weights["head.weight"] = random_tensor({6, 6}, "head");
  CHECK_THAT(refusal([&] { model.load(weights); }), ContainsSubstring("head.weight"));
}

TEST_CASE("a layer that only training reads keeps its weights, and inference does not run it") {
  Network net("auxiliary", {.default_batch = 4});
  const Node x = net.input({{5}});
  const AnyLayer join{[](Lowering& lowering, const Values& inputs) {
    return lowering.training() ? lowering.call("", layers::Add{}, inputs) : inputs[0];
  }};
  net.add("join", join, {net.add("fc", layers::Linear{3}, x), net.add("head", layers::Linear{3}, x)});
  CHECK(net.parameter_count() == 36);
  CHECK(describe(net, Mode::inference).flops == 2 * 15);
  CHECK(std::ranges::count(describe(net, Mode::training).profile, "head", &ProfileRow::layer) > 0);
  CHECK(train<float>(reference_backend(), net, {.steps = 1, .warmup = 0, .roofline = false}).status ==
        Status::ok);
}

}  // namespace flopwatch::test::dead_layers_test
