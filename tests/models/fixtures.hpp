#pragma once

// What the tests of layers, models and runs share.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/models.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::fixtures {

using Numbers = std::vector<double>;

inline Numbers numbers(const HostTensor& tensor) {
  const HostTensor wide = tensor.to(DType::f64);
  return {wide.elements<double>().begin(), wide.elements<double>().end()};
}

/// All of the tensors in a row.
inline Numbers numbers(const NamedTensors& tensors) {
  Numbers all;
  for (const auto& entry : tensors) {
    const Numbers some = numbers(entry.second);
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

/// Each is exact in float, so that both types start from the same values.
inline Numbers random_numbers(Index count, std::string_view name, ValueRange range = {}) {
  detail::Random random(7, name);
  Numbers all(detail::to_size(count));
  for (double& value : all) value = static_cast<float>(random.uniform(range.low, range.high));
  return all;
}

inline HostTensor random_tensor(const Shape& shape, std::string_view name, ValueRange range = {}) {
  return {shape, random_numbers(element_count(shape), name, range)};
}

/// Other values for all weights. A new batch norm's ones and zeros would hide most of its faults.
inline NamedTensors shaken(NamedTensors weights) {
  for (auto& [name, tensor] : weights) {
    if (!is_floating(tensor.dtype())) continue;
    const bool scales =
        name.ends_with("running_var") || (name.ends_with("weight") && tensor.shape().size() == 1);
    tensor = random_tensor(tensor.shape(), name, scales ? ValueRange{0.5, 1.5} : ValueRange{-0.4, 0.4});
  }
  return weights;
}

/// Relative, in the L2 norm. It is NaN if either holds a NaN.
inline double distance(const Numbers& actual, const Numbers& expected) {
  REQUIRE(actual.size() == expected.size());
  double error = 0;
  double size = 1e-20;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    size += expected[i] * expected[i];
  }
  return std::sqrt(error / size);
}

/// Compares `gradient` with central differences of `objective`, which must read `values`.
inline void check_slopes(std::span<double> values, const Numbers& gradient,
                         const std::function<double()>& objective) {
  REQUIRE(values.size() == gradient.size());
  constexpr double step = 1e-6;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double middle = values[i];
    values[i] = middle + step;
    const double above = objective();
    values[i] = middle - step;
    const double below = objective();
    values[i] = middle;
    CAPTURE(i);
    REQUIRE_THAT((above - below) / (2 * step), WithinAbs(gradient[i], 1e-7 * (1 + std::fabs(gradient[i]))));
  }
}

/// Runs `plan` with what `weights` hold at the time of the call. All three must outlive it.
inline std::function<double()> loss_with(Model<AnyBackend, double>& model, Plan& plan,
                                         const NamedTensors& weights) {
  return [&] {
    model.load(weights);
    plan.run();
    return plan.loss();
  };
}

/// A layer description made of a function.
struct AnyLayer {
  std::function<Value(Lowering&, const Values&)> lower;
};

template <LayerDescription L>
AnyLayer any_layer(L layer) {
  return {[layer = std::move(layer)](Lowering& lowering, const Values& inputs) {
    return layer.lower(lowering, inputs);
  }};
}

/// ResNet in small, on 6 x 5 x 2 images and with 3 outputs: a stem, a plain block and one that strides.
inline Network small_resnet(Loss loss = Loss::softmax_cross_entropy) {
  Network net("small", {.loss = loss, .item_unit = "images", .default_batch = 4});
  Node x = net.input({{6, 5, 2}});
  x = net.add("stem", layers::Conv{.channels = 3, .kernel = {3}, .padding = {1}}, x);
  x = net.add("stem_relu", layers::relu, net.add("stem_norm", layers::BatchNorm{}, x));
  Node y = net.add("a_norm", layers::BatchNorm{}, net.add("a", layers::Conv{.channels = 3}, x));
  x = net.add("a_relu", layers::relu, net.add("a_add", layers::Add{}, {y, x}));
  y = net.add("b", layers::Conv{.channels = 4, .stride = {2}, .bias = true}, x);
  x = net.add("b_pool", layers::Pool{Pooling::max, {3}, Size2{2}, {1}}, x);
  x = net.add("b_add", layers::Add{}, {y, net.add("b_skip", layers::Linear{4}, x)});
  net.add("fc", layers::Linear{3}, net.add("mean", layers::GlobalAveragePool{}, x));
  return net;
}

/// The real architecture, with narrow layers, 11 words and 5 tokens.
inline Network small_bert(bool distilled, double dropout) {
  return detail::BertBuilder("small bert", {distilled, distilled ? 1 : 2, 8, 2, 11, 6}, {2, 5, dropout})
      .build();
}

inline Network small_mlp() { return models::mlp({.inputs = 5, .widths = {8}, .outputs = 1}); }

/// Layers wired at random on 3 x 3 x 2 images. A value may have several readers or none, or be added to
/// itself, and the output may be a value that later layers read. It always depends on the layer "first".
inline Network random_network(std::uint64_t seed) {
  detail::Random random(seed);
  Network net("random", {.loss = seed % 2 == 0 ? Loss::mean_absolute_error : Loss::softmax_cross_entropy});
  std::vector<Node> nodes{net.input({{3, 3, 2}})};
  const auto any = [&] { return nodes[detail::to_size(random.between(0, std::ssize(nodes) - 1))]; };
  const auto recent = [&] { return random.between(0, 5) == 0 ? any() : nodes.back(); };
  const auto coin = [&] { return random.between(0, 1) == 1; };
  nodes.push_back(net.add("first", layers::Conv{.channels = 2}, nodes[0]));
  for (Index left = random.between(4, 12); left > 0; --left) {
    const std::string name = detail::concat("n", left);
    const Node x = recent();
    const Index kind = random.between(0, 11);
    if (kind < 2) {
      const Index side = coin() ? 3 : 1;
      nodes.push_back(net.add(
          name, layers::Conv{.channels = 2, .kernel = {side}, .padding = {side / 2}, .bias = coin()}, x));
    } else if (kind < 3) {
      nodes.push_back(net.add(name, layers::Linear{2, coin()}, x));
    } else if (kind < 5) {
      nodes.push_back(net.add(name, layers::BatchNorm{}, x));
    } else if (kind < 8) {
      const auto activation = coin() ? Activation::relu : static_cast<Activation>(random.between(0, 7));
      nodes.push_back(net.add(name, layers::Activate{activation}, x));
    } else if (kind < 11) {
      const Node other = any();
      nodes.push_back(net.add(name, layers::Add{}, coin() ? std::vector{x, other} : std::vector{other, x}));
    } else {
      nodes.push_back(net.add(name, layers::Pool{Pooling::average, {3}, Size2{1}, {1}}, x));
    }
  }
  if (seed % 3 == 0)
    nodes.push_back(net.add("last", layers::Activate{Activation::none}, nodes[nodes.size() - 2]));
  if (std::ranges::count(net.used_parameters(), "first.weight", &Parameter::name) == 0)
    net.add("join", layers::Add{}, {nodes.back(), nodes[1]});
  return net;
}

}  // namespace flopwatch::test::fixtures
