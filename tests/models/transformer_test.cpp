#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "flopwatch/benchmark.hpp"
#include "layers/bench.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::transformer_test {

using namespace fixtures;
using Ids = std::vector<std::int32_t>;

TEST_CASE("worked example: each head of attention mixes its own values") {
  Bench<double> bench(reference_backend(), any_layer(layers::Attention{2}),
                      {{1, 1, 8}, {1, 2, 8}, {1, 2, 8}});
  // With the scale of 1/2, the first head's scores are 0 and log 3, and the second's are equal.
  bench.inputs() = {{2, 0, 0, 0, 0, 0, 0, 0},
                    {0, 0, 0, 0, 9, 9, 9, 9, std::log(3.0), 0, 0, 0, 5, 5, 5, 5},
                    {4, 0, 0, 0, 2, 0, 0, 0, 0, 4, 0, 0, 4, 0, 0, 6}};
  CHECK(distance(bench.forward(), {1, 3, 0, 0, 3, 0, 0, 3}) < 1e-14);
}

TEST_CASE("BERT's gradients agree with finite differences, with padding") {
  AnyBackend device = reference_backend();
  Model<AnyBackend, double> model(device, small_bert(GENERATE(true, false), 0));
  Plan plan = model.plan(Mode::training, 2);
  plan.set("input", HostTensor({2, 5}, Ids{3, 3, 1, 0, 0, 10, 2, 3, 4, 5}));
  plan.set("attention_mask", HostTensor({2, 5}, Ids{1, 1, 1, 0, 0, 1, 1, 1, 1, 1}));
  NamedTensors weights = shaken(model.weights());
  const auto objective = loss_with(model, plan, weights);
  objective();
  for (const auto& [name, gradient] : model.gradients()) {
    INFO(name);
    // The embeddings' gradients have passed through all the rest.
    if (name.find("embeddings") != std::string::npos ||
        name.find("0.attention.self.key") != std::string::npos)
      check_slopes(weights.at(name).elements<double>(), numbers(gradient), objective);
  }
}

TEST_CASE("tokens behind the padding mask change nothing") {
  for (AnyBackend& device : backends()) {
    INFO(device.info().backend);
    Model<AnyBackend, float> model(device, small_bert(false, 0.1));
    model.load(shaken(model.weights()));
    Plan plan = model.plan(Mode::inference, 1);
    const auto logits = [&](std::int32_t last) {
      plan.set("input", HostTensor({1, 5}, Ids{1, 2, 3, 4, last}));
      plan.run();
      return numbers(plan.output());
    };
    CHECK(logits(5) != logits(6));
    plan.set("attention_mask", HostTensor({1, 5}, Ids{1, 1, 1, 1, 0}));
    CHECK(logits(5) == logits(6));
  }
}

TEST_CASE("every backend makes the same steps with dropout, fused or not, and the seed decides the masks") {
  const auto trained = [](AnyBackend device, bool fuse, std::uint64_t seed) {
    Model<AnyBackend, float> model(device, small_bert(false, 0.3),
                                   {.optimizer = {.learning_rate = 0}, .seed = seed, .fuse = fuse});
    model.load(shaken(model.weights()));
    Plan plan = model.plan(Mode::training, 2);
    plan.set("input", HostTensor({2, 5}, Ids{3, 3, 1, 7, 8, 10, 2, 3, 4, 5}));
    plan.set("labels", HostTensor({2}, Ids{0, 1}));
    plan.run();
    const double first = plan.loss();
    plan.run();
    CHECK(plan.loss() != first);
    return numbers(model.gradients());
  };
  const Numbers expected = trained(reference_backend(), false, 1);
  CHECK(distance(trained(reference_backend(), false, 2), expected) > 0.1);
  for (const AnyBackend& device : backends()) {
    INFO(device.info().backend);
    CHECK(distance(trained(device, true, 1), expected) < 1e-5);
  }
}

TEST_CASE("dropout passes the gradient of just the elements that it kept, and only in training") {
  for (const AnyBackend& device : backends()) {
    Bench<float> bench(device, any_layer(layers::Dropout{0.5}), {{3, 40}});
    const Numbers x = bench.inputs()[0];
    const Numbers y = bench.forward();
    CHECK(std::ranges::count(y, 0) > 30);
    CHECK(bench.backward(x)[0] == y);
    CHECK(bench.forward() != y);
    CHECK(Bench<float>(device, any_layer(layers::Dropout{0.5}), {{3, 40}}, Mode::inference).forward() == x);
  }
}

TEST_CASE("a given input needs only the token ids, and bad ones are refused") {
  const Network network = small_bert(false, 0);
  const auto logits = [&](const NamedTensors& input) {
    NamedTensors output;
    const Result result = infer<float>(
        reference_backend(), network,
        {.steps = 1, .warmup = 0, .tensors = {.input = &input, .output = &output}, .roofline = false});
    REQUIRE(result.status == Status::ok);
    return numbers(output);
  };
  const HostTensor ids({1, 5}, std::vector<std::int64_t>{1, 2, 3, 4, 5});
  CHECK(logits({{"input", ids}}) == logits({{"input", ids},
                                            {"attention_mask", HostTensor({1, 5}, Ids{1, 1, 1, 1, 1})},
                                            {"token_type_ids", HostTensor({1, 5}, Ids{0, 0, 0, 0, 0})},
                                            {"position_ids", HostTensor({1, 5}, Ids{0, 1, 2, 3, 4})}}));
  CHECK(logits({{"input", ids}}) !=
        logits({{"input", ids}, {"token_type_ids", HostTensor({1, 5}, Ids{0, 0, 0, 1, 1})}}));
  CHECK_THAT(refusal([&] { logits({{"input", HostTensor({1, 5}, Ids{1, 2, 3, 4, 11})}}); }),
             ContainsSubstring("holds 11"));
  CHECK_THAT(refusal([&] { logits({{"input", HostTensor({1, 2}, Ids{1, 2})}}); }),
             ContainsSubstring("that sequence length"));
}

TEST_CASE("the layers of a transformer refuse inputs that do not fit") {
  Network net("net");
  const Node x = net.input({{3, 4}});
  const Node other = net.input({{2, 4}, "other"});
  CHECK_THAT(refusal([&] { net.add("a", layers::Attention{3}, {x, x, x}); }),
             ContainsSubstring("3 heads do not divide"));
  CHECK_THAT(refusal([&] { net.add("a", layers::Attention{}, {x, x, other}); }),
             ContainsSubstring("one shape"));
  CHECK_THAT(refusal([&] { net.add("a", layers::Attention{}, {x, x, x, x}); }),
             ContainsSubstring("mask must be i32"));
  CHECK_THAT(refusal([&] { net.add("a", layers::Embedding{5, 4}, x); }), ContainsSubstring("i32 ids"));
  CHECK_THAT(refusal([&] { net.add("a", layers::Concat{}, {x, other}); }),
             ContainsSubstring("only in the last axis"));
}

}  // namespace flopwatch::test::transformer_test
