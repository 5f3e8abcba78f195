#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "models/fixtures.hpp"
#include "support/backends.hpp"

namespace flopwatch::test::training_test {

using namespace fixtures;

TEST_CASE("a network's gradients agree with finite differences of its loss") {
  const Loss loss = GENERATE(Loss::softmax_cross_entropy, Loss::mean_absolute_error);
  const bool fuse = GENERATE(true, false);
  AnyBackend device = reference_backend();
  Model<AnyBackend, double> model(device, small_resnet(loss), {.fuse = fuse});
  Plan plan = model.plan(Mode::training, 3);
  NamedTensors weights = shaken(model.weights());
  const auto objective = loss_with(model, plan, weights);
  objective();
  const NamedTensors gradients = model.gradients();
  REQUIRE(gradients.size() == 12);
  for (const auto& entry : gradients) {
    INFO(entry.first);
    check_slopes(weights.at(entry.first).elements<double>(), numbers(entry.second), objective);
  }
}

TEST_CASE("the gradients of random networks agree with finite differences") {
  AnyBackend device = reference_backend();
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    Model<AnyBackend, double> model(device, random_network(seed));
    Plan plan = model.plan(Mode::training, 2);
    NamedTensors weights = shaken(model.weights());
    const auto objective = loss_with(model, plan, weights);
    objective();
    // The first layer's gradient has passed through all of the others.
    check_slopes(weights.at("first.weight").elements<double>(), numbers(model.gradients().at("first.weight")),
                 objective);
  }
}

TEST_CASE("the losses are means over the batch") {
  AnyBackend device = remote_backend();
  const Loss loss = GENERATE(Loss::softmax_cross_entropy, Loss::mean_absolute_error);
  Network net("identity", {.loss = loss});
  net.add("fc", layers::Linear{2, false}, net.input({{2}}));
  Model<AnyBackend, double> model(device, net);
  model.load({{"fc.weight", HostTensor({2, 2}, Numbers{1, 0, 0, 1})}});
  Plan plan = model.plan(Mode::training, 2);
  plan.set("input", HostTensor({2, 2}, Numbers{0, 0, 0, std::log(3.0)}));
  const bool classes = loss == Loss::softmax_cross_entropy;
  plan.set("labels", classes ? HostTensor({2}, std::vector<std::int64_t>{1, 0})
                             : HostTensor({2, 2}, Numbers{1, -2, 0, 0}));
  plan.run();
  CHECK_THAT(plan.loss(), WithinRel(classes ? std::log(8.0) / 2 : (3 + std::log(3.0)) / 4, 1e-12));
}

TEST_CASE("steps update the weights by the optimizer's rule") {
  const Optimizer optimizer =
      GENERATE(Optimizer{}, Optimizer{.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.01},
               Optimizer{.kind = OptimizerKind::adam});
  const bool adam = optimizer.kind == OptimizerKind::adam;
  AnyBackend device = remote_backend();
  Model<AnyBackend, double> model(device, small_mlp(), {.optimizer = optimizer});
  Plan plan = model.plan(Mode::training, 5);
  Numbers weights = numbers(model.weights());
  Numbers first(weights.size());
  Numbers second(weights.size());
  double rate = optimizer.learning_rate.value_or(adam ? 0.001 : 0.01);
  for (int step = 1; step <= 3; ++step) {
    plan.run();
    const Numbers gradients = numbers(model.gradients());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double slope = gradients[i] + (optimizer.weight_decay.value_or(0) * weights[i]);
      first[i] = adam ? (0.9 * first[i]) + (0.1 * slope) : (optimizer.momentum * first[i]) + slope;
      second[i] = (0.999 * second[i]) + (0.001 * slope * slope);
      const double deviation = std::sqrt(second[i] / (1 - std::pow(0.999, step))) + 1e-8;
      weights[i] -= rate * (adam ? first[i] / (1 - std::pow(0.9, step)) / deviation : first[i]);
    }
    CHECK(distance(numbers(model.weights()), weights) < 1e-12);
    rate /= 2;
    model.set_learning_rate(rate);
  }
}

/// Noisy 4 x 4 images with one bright line, which is a row for label 0 and a column for label 1.
NamedTensors lines(Index batch, std::string_view name) {
  detail::Random random(3, name);
  Numbers pixels = random_numbers(batch * 16, name, {-0.3, 0.3});
  std::vector<std::int32_t> labels;
  for (Index item = 0; item < batch; ++item) {
    labels.push_back(static_cast<std::int32_t>(random.between(0, 1)));
    const Index at = random.between(0, 3);
    for (Index i = 0; i < 4; ++i)
      pixels[detail::to_size((item * 16) + (labels.back() == 0 ? (4 * at) + i : (4 * i) + at))] += 1;
  }
  return {{"input", HostTensor({batch, 4, 4, 1}, pixels)}, {"labels", HostTensor({batch}, labels)}};
}

TEST_CASE("a small network learns to tell rows from columns in images that it has not seen") {
  const Optimizer optimizer = GENERATE(Optimizer{.learning_rate = 0.1, .momentum = 0.9},
                                       Optimizer{.kind = OptimizerKind::adam, .learning_rate = 0.03});
  Network net("lines");
  Node x = net.add("conv", layers::Conv{6, {3}, {1}, {1}}, net.input({{4, 4, 1}}));
  x = net.add("relu", layers::relu, net.add("norm", layers::BatchNorm{}, x));
  net.add("fc", layers::Linear{2}, net.add("mean", layers::GlobalAveragePool{}, x));
  for (AnyBackend& device : backends()) {
    INFO(device.info().backend);
    Model<AnyBackend, float> model(device, net, {.optimizer = optimizer});
    Plan training = model.plan(Mode::training, 16);
    Plan inference = model.plan(Mode::inference, 100);
    const NamedTensors unseen = lines(100, "unseen");
    inference.set("input", unseen.at("input"));
    const auto right_answers = [&] {
      inference.run();
      const Numbers logits = numbers(inference.output());
      const Numbers labels = numbers(unseen.at("labels"));
      int right = 0;
      for (std::size_t i = 0; i < labels.size(); ++i)
        right += (logits[(2 * i) + 1] > logits[2 * i]) == (labels[i] == 1) ? 1 : 0;
      return right;
    };
    CHECK(right_answers() < 75);
    for (int step = 0; step < 80; ++step) {
      for (const auto& [name, tensor] : lines(16, detail::concat(step))) training.set(name, tensor);
      training.run();
    }
    CHECK(training.loss() < 0.1);
    CHECK(right_answers() >= 98);
  }
}

}  // namespace flopwatch::test::training_test
