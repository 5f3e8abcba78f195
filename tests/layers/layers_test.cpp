#include <cmath>
#include <string>
#include <vector>

#include "layers/bench.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::layers_test {

using namespace fixtures;

struct Form {
  std::string name;
  AnyLayer layer;
  std::vector<Shape> inputs;
};

std::vector<Form> forms() {
  const Shape image{2, 5, 4, 4};
  std::vector<Form> all{
      {"1x1 conv", any_layer(layers::Conv{3}), {image}},
      {"padded conv with bias",
       any_layer(layers::Conv{.channels = 3, .kernel = {3}, .padding = {1}, .bias = true}),
       {image}},
      {"strided conv, padded unequally", any_layer(layers::Conv{2, {3, 2}, {2, 1}, {0, 1, 2, 0}}), {image}},
      {"conv that skips pixels", any_layer(layers::Conv{.channels = 2, .stride = {3}}), {image}},
      {"dilated conv", any_layer(layers::Conv{.channels = 2, .kernel = {2}, .dilation = {3, 2}}), {image}},
      {"grouped conv",
       any_layer(layers::Conv{.channels = 6, .kernel = {2}, .groups = 2, .bias = true}),
       {image}},
      {"depthwise conv",
       any_layer(layers::Conv{.channels = 4, .kernel = {3}, .padding = {1}, .groups = 4}),
       {image}},
      {"linear", any_layer(layers::Linear{3}), {{4, 5}}},
      {"linear on sequences, without bias", any_layer(layers::Linear{3, false}), {{2, 3, 5}}},
      {"linear on whole images", any_layer(layers::Linear{.features = 2, .flatten = true}), {image}},
      {"batch norm of images", any_layer(layers::BatchNorm{}), {image}},
      {"batch norm of rows", any_layer(layers::BatchNorm{.epsilon = 0.1, .momentum = 0.5}), {{5, 3}}},
      {"global average pool", any_layer(layers::GlobalAveragePool{}), {image}},
      {"add", any_layer(layers::Add{}), {image, image}},
      {"adaptive pool", any_layer(layers::AdaptivePool{{3, 6}}), {image}},
      {"concat", any_layer(layers::Concat{}), {image, {2, 5, 4, 1}}},
      {"concat of more than one op takes", any_layer(layers::Concat{}), std::vector<Shape>(10, {2, 3})},
      {"first token", any_layer(layers::FirstToken{}), {{2, 3, 5}}},
      {"layer norm", any_layer(layers::LayerNorm{}), {{2, 3, 5}}},
      {"attention", any_layer(layers::Attention{2}), {{2, 3, 4}, {2, 5, 4}, {2, 5, 4}}}};
  for (const Pooling mode : {Pooling::max, Pooling::average, Pooling::average_inside}) {
    const std::string name = detail::concat("pool ", static_cast<int>(mode));
    all.push_back({name, any_layer(layers::Pool{mode}), {image}});
    all.push_back(
        {name + ", overlapping", any_layer(layers::Pool{mode, {3}, Size2{2, 1}, {1, 0, 2, 1}}), {image}});
  }
  for (const Activation activation :
       {Activation::none, Activation::relu, Activation::relu6, Activation::sigmoid, Activation::tanh,
        Activation::gelu, Activation::silu, Activation::gelu_tanh}) {
    all.push_back({detail::concat("activation ", static_cast<int>(activation)),
                   any_layer(layers::Activate{activation}),
                   {{3, 21}}});
  }
  return all;
}

TEST_CASE("the gradients of every layer agree with finite differences") {
  for (const Form& form : forms()) {
    INFO(form.name);
    check_gradients(form.layer, form.inputs);
  }
}

TEST_CASE("every layer in float agrees with itself in double, on every backend") {
  for (const AnyBackend& device : backends()) {
    for (const Form& form : forms()) {
      INFO(form.name << " on " << device.info().backend);
      check_against_double(device, form.layer, form.inputs, Mode::training);
      check_against_double(device, form.layer, form.inputs, Mode::inference);
    }
  }
}

TEST_CASE("a batch norm layer follows PyTorch's rules for its statistics") {
  const NamedTensors weights{{"weight", HostTensor({1}, Numbers{2})},
                             {"bias", HostTensor({1}, Numbers{10})},
                             {"running_mean", HostTensor({1}, Numbers{1})},
                             {"running_var", HostTensor({1}, Numbers{15})}};
  const auto mode = GENERATE(Mode::training, Mode::inference);
  Bench<double> bench(remote_backend(), any_layer(layers::BatchNorm{.epsilon = 1, .momentum = 0.25}),
                      {{2, 1}}, mode);
  bench.weights() = weights;
  bench.inputs() = {{1, 5}};
  const bool training = mode == Mode::training;
  // The batch has a mean of 3, and a variance of 4, or 8 without bias.
  const double swing = 4 / std::sqrt(5.0);
  CHECK(distance(bench.forward(), training ? Numbers{10 - swing, 10 + swing} : Numbers{10, 12}) < 1e-14);
  const NamedTensors after = bench.layer().weights();
  CHECK(numbers(after.at("running_mean")) == Numbers{training ? 1.5 : 1});
  CHECK(numbers(after.at("running_var"))[0] == Approx(training ? 13.25 : 15));
  CHECK(numbers(after.at("num_batches_tracked")) == Numbers{training ? 1.0 : 0.0});
}

TEST_CASE("a layer refuses wrong shapes, buffers and orders of calls") {
  AnyBackend device = reference_backend();
  const auto made_for = [&](const std::vector<Shape>& shapes) {
    return refusal([&] { const Layer<AnyBackend, float> layer(device, any_layer(layers::Add{}), shapes); });
  };
  CHECK_THAT(made_for({}), ContainsSubstring("at least one input"));
  CHECK_THAT(made_for({Shape{}}), ContainsSubstring("batch as its first axis"));
  CHECK_THAT(made_for({{2, 3}, {4, 3}}), ContainsSubstring("the same batch"));
  CHECK_THAT(made_for({{0, 3}, {0, 3}}), ContainsSubstring("the batch is 0"));

  std::vector<float> x(2);
  std::vector<float> y(2);
  std::vector<float> dx(2);
  Layer<AnyBackend, float> layer(device, any_layer(layers::relu), {{1, 2}});
  const auto go_back = [&] { layer.backward(y.data(), dx.data()); };
  CHECK_THAT(refusal(go_back), ContainsSubstring("needs a forward pass"));
  CHECK_THAT(refusal([&] { layer.forward(x.data(), nullptr); }), ContainsSubstring("null"));
  CHECK_THAT(refusal([&] { layer.forward({x.data(), x.data()}, y.data()); }), ContainsSubstring("not 2"));
  layer.forward(x.data(), y.data());
  go_back();
  CHECK_THAT(refusal(go_back), ContainsSubstring("needs a forward pass"));

  layer = {device, any_layer(layers::relu), {{1, 2}}, {.mode = Mode::inference}};
  layer.forward(x.data(), y.data());
  CHECK_THAT(refusal(go_back), ContainsSubstring("made for training"));
}

}  // namespace flopwatch::test::layers_test
