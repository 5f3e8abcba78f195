#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/layers/backward.hpp"
#include "flopwatch/layers/dead_layers.hpp"

namespace flopwatch {

enum class Loss : std::uint8_t {
  softmax_cross_entropy,  ///< Over the output's last axis, with a whole-number label per row.
  mean_absolute_error,    ///< With labels shaped as the output is.
};

struct NetworkOptions {
  Loss loss = Loss::softmax_cross_entropy;
  std::string item_unit = "items";
  Index default_batch = 32;  ///< For training.
  Settings settings{};       ///< What sets this network apart from others of its name. Results carry it.
  double learning_rate_factor = 1;  ///< Multiplies each optimizer's default learning rate.
};

/// What an input holds until it is set. Only a random one must be among a run's given tensors.
enum class InputFill : std::uint8_t {
  random,
  lowest,  ///< Of its range, as is the next.
  highest,
  counting,  ///< 0, 1, 2 and so on, in each item.
};

/// What a network is fed. Shapes leave the batch out, and an image is [height, width, channels].
struct Input {
  Shape shape{};
  std::string name = "input";
  std::optional<DType> dtype{};  ///< Unset, it is the model's type.
  ValueRange values{};           ///< For synthetic data. Integers outside it are refused.
  InputFill fill = InputFill::random;
};

/// The output of an input or a layer, within the network that gave it.
struct Node {
  std::size_t index = 0;
};

/// A graph of layer descriptions, for any batch, backend and element type. Its output is the node added last,
/// and a layer that the output does not depend on is left out of every step and count.
class Network {
 public:
  explicit Network(std::string name, NetworkOptions options = {})
      : name_(std::move(name)), options_(std::move(options)) {}

  FLOPWATCH_API Node input(Input input);

  /// `name` goes in front of the layer's parameter names. Throws at once if the layer does not fit its
  /// inputs.
  template <LayerDescription L>
  Node add(std::string name, L layer, std::vector<Node> inputs) {
    return add_vertex({std::move(name), std::move(inputs),
                       [layer = std::move(layer)](Lowering& lowering, const Values& values) {
                         return layer.lower(lowering, values);
                       }});
  }

  template <LayerDescription L>
  Node add(std::string name, L layer, Node input) {
    return add(std::move(name), std::move(layer), std::vector{input});
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const NetworkOptions& options() const { return options_; }
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }

  /// Of one item.
  [[nodiscard]] const Shape& shape(Node node) const {
    if (node.index >= vertices_.size()) detail::bad_input("node ", node.index, " is not of this network");
    return vertices_[node.index].shape;
  }

  /// All that the layers declare, under their full names.
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }

  /// Those of the layers that the output depends on, in inference or in training. A model holds only these.
  [[nodiscard]] FLOPWATCH_API std::vector<Parameter> used_parameters() const;

  /// The number of trained values among the used parameters.
  [[nodiscard]] FLOPWATCH_API Index parameter_count() const;

  /// Lowers every layer, given a value for each input. So a network can be a layer of another.
  FLOPWATCH_API Value lower(Lowering& lowering, const Values& inputs) const;

 private:
  struct Vertex {
    std::string name{};
    std::vector<Node> inputs{};
    std::function<Value(Lowering&, const Values&)> lower{};  ///< Empty for an input.
    Shape shape{};
    std::optional<DType> dtype{};
  };

  template <class Body>
  static auto in_layer(const std::string& name, const Body& body) -> decltype(body()) {
    return detail::in_context([&] { return name.empty() ? "the layer" : "layer " + detail::in_quotes(name); },
                              body);
  }

  /// Of the parameters that this mode has no use for. Absent if the network cannot be lowered in it, which
  /// whoever asks for that mode is told.
  [[nodiscard]] FLOPWATCH_API std::optional<std::set<std::string>> unused_names(Mode mode) const;

  FLOPWATCH_API void require_new_name(const std::string& name) const;

  /// Lowers the layer for one item, to learn its shape and parameters.
  FLOPWATCH_API Node add_vertex(Vertex vertex);

  std::string name_;
  NetworkOptions options_;
  std::vector<Input> inputs_;
  std::vector<Vertex> vertices_;
  std::vector<Parameter> parameters_;
};

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/models/network_impl.hpp"
#endif
