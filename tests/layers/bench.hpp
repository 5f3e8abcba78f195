#pragma once

// Runs a layer alone, from and to numbers on the host.

#include <cstddef>
#include <numeric>
#include <vector>

#include "flopwatch/device/tensor.hpp"
#include "models/fixtures.hpp"
#include "support/backends.hpp"

namespace flopwatch::test::fixtures {

template <class T>
class Bench {
 public:
  Bench(AnyBackend device, const AnyLayer& description, const std::vector<Shape>& shapes,
        Mode mode = Mode::training)
      : device_(std::move(device)),
        layer_(device_, description, shapes, {.mode = mode}),
        output_(device_, layer_.output_shape()),
        weights_(shaken(layer_.weights())) {
    for (const Shape& shape : shapes) {
      // The range reaches past the upper bend of relu6.
      values_.push_back(random_numbers(element_count(shape), detail::concat(values_.size()), {-7, 7}));
      inputs_.emplace_back(device_, shape);
    }
  }

  /// The next forward pass reads these two.
  [[nodiscard]] std::vector<Numbers>& inputs() { return values_; }
  [[nodiscard]] NamedTensors& weights() { return weights_; }

  [[nodiscard]] const Layer<AnyBackend, T>& layer() const { return layer_; }

  Numbers forward() {
    layer_.load(weights_);
    std::vector<const T*> pointers;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      inputs_[i].upload(narrowed(values_[i]));
      pointers.push_back(inputs_[i].data());
    }
    layer_.forward(pointers, output_.data());
    return widened(output_);
  }

  /// Gives the gradient of each input.
  std::vector<Numbers> backward(const Numbers& output_gradient) {
    const Tensor<T> given(device_, output_.shape(), narrowed(output_gradient));
    std::vector<Tensor<T>> gradients;
    std::vector<T*> pointers;
    pointers.reserve(inputs_.size());
    for (const Tensor<T>& input : inputs_)
      pointers.push_back(gradients.emplace_back(device_, input.shape()).data());
    layer_.backward(given.data(), pointers);
    std::vector<Numbers> all;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      all.push_back(widened(gradients[i]));
      CHECK(widened(inputs_[i]) == values_[i]);
    }
    CHECK(widened(given) == output_gradient);
    return all;
  }

 private:
  static std::vector<T> narrowed(const Numbers& values) {
    std::vector<T> all(values.size());
    std::ranges::transform(values, all.begin(), [](double value) { return static_cast<T>(value); });
    return all;
  }

  static Numbers widened(const Tensor<T>& tensor) {
    return numbers(HostTensor(tensor.shape(), tensor.download()));
  }

  AnyBackend device_;
  Layer<AnyBackend, T> layer_;
  Tensor<T> output_;
  NamedTensors weights_;
  std::vector<Numbers> values_;
  std::vector<Tensor<T>> inputs_;
};

/// Checks the gradient of each element of each input and parameter, in double.
inline void check_gradients(const AnyLayer& description, const std::vector<Shape>& shapes) {
  Bench<double> bench(reference_backend(), description, shapes);
  const Numbers direction = random_numbers(std::ssize(bench.forward()), "direction");
  const std::vector<Numbers> input_gradients = bench.backward(direction);
  const NamedTensors gradients = bench.layer().gradients();
  const auto objective = [&] {
    const Numbers output = bench.forward();
    return std::inner_product(output.begin(), output.end(), direction.begin(), 0.0);
  };
  for (std::size_t input = 0; input < shapes.size(); ++input) {
    CAPTURE(input);
    check_slopes(bench.inputs()[input], input_gradients[input], objective);
  }
  for (const auto& entry : gradients) {
    INFO(entry.first);
    check_slopes(bench.weights().at(entry.first).elements<double>(), numbers(entry.second), objective);
  }
}

/// Checks all that the layer computes in float on `device` against the same in double.
inline void check_against_double(const AnyBackend& device, const AnyLayer& description,
                                 const std::vector<Shape>& shapes, Mode mode) {
  Bench<double> wide(reference_backend(), description, shapes, mode);
  Bench<float> narrow(device, description, shapes, mode);
  const Numbers expected = wide.forward();
  CHECK(distance(narrow.forward(), expected) < 1e-5);
  CHECK(distance(numbers(narrow.layer().weights()), numbers(wide.layer().weights())) < 1e-5);
  REQUIRE(narrow.layer().check());
  CHECK(narrow.layer().check()->passed);
  if (mode == Mode::inference) return;
  const Numbers direction = random_numbers(std::ssize(expected), "direction");
  const std::vector<Numbers> gradients = narrow.backward(direction);
  const std::vector<Numbers> expected_gradients = wide.backward(direction);
  for (std::size_t i = 0; i < shapes.size(); ++i) CHECK(distance(gradients[i], expected_gradients[i]) < 1e-5);
  CHECK(distance(numbers(narrow.layer().gradients()), numbers(wide.layer().gradients())) < 1e-5);
}

}  // namespace flopwatch::test::fixtures
