#pragma once

// A layer run alone, as a model of one node whose inputs and outputs are the caller's.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/models/model.hpp"

namespace flopwatch {

struct LayerOptions {
  Mode mode = Mode::training;  ///< Inference has no backward pass, and uses running statistics.
  std::uint64_t seed = 1;
};

namespace detail {

class LayerCore {
 public:
  FLOPWATCH_API LayerCore(const AnyBackend& device, const Network& network, Index batch, DType dtype,
                          const LayerOptions& options);

  template <LayerDescription L>
  static Network one_node(L layer, const std::vector<Shape>& inputs) {
    Network network("the layer");
    std::vector<Node> nodes;
    for (const Shape& shape : inputs) {
      if (shape.empty() || shape[0] != inputs[0][0])
        bad_input("each input of a layer must have the same batch as its first axis");
      nodes.push_back(network.input({Shape(shape.begin() + 1, shape.end()), concat("input ", nodes.size())}));
    }
    if (nodes.empty()) bad_input("a layer needs the shape of at least one input");
    network.add("", std::move(layer), nodes);
    return network;
  }

  template <class T>
  void forward(std::span<const T* const> inputs, T* output) {
    require_count("inputs", inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) bind(ends_.feeds[i].value, inputs[i]);
    bind(ends_.output, output);
    executable_.refresh();
    executable_.run(executable_.first_step_call(), first_backward_);
    if (mode_ == Mode::training) state().count_training_step();
    can_go_back_ = mode_ == Mode::training;
  }

  template <class T>
  void backward(const T* output_gradient, std::span<T* const> input_gradients) {
    if (!can_go_back_)
      bad_input("each backward pass needs a forward pass before it, of a layer made for training");
    require_count("input gradients", input_gradients.size());
    bind(ends_.output_gradient, output_gradient);
    for (std::size_t i = 0; i < input_gradients.size(); ++i)
      bind(ends_.input_gradients[i], input_gradients[i]);
    executable_.run(first_backward_, executable_.program().calls.size());
    can_go_back_ = false;
  }

  [[nodiscard]] State& state() const { return executable_.state(); }
  [[nodiscard]] const Shape& output_shape() const { return ends_.output.shape; }
  [[nodiscard]] const Verdicts& verdicts() const { return verdicts_; }

 private:
  FLOPWATCH_API static Lowered admit(const AnyBackend& device, const Network& network, Index batch,
                                     DType dtype, Mode mode);

  void require_count(std::string_view what, std::size_t count) const {
    if (count != ends_.feeds.size())
      bad_input("the layer takes ", ends_.feeds.size(), ' ', what, ", not ", count);
  }

  void bind(const Value& value, const void* address) {
    if (address == nullptr) bad_input("a layer's buffer is a null pointer");
    executable_.bind(value.slot,
                     const_cast<void*>(address));  // no call writes to an input
  }

  Mode mode_;
  Lowered ends_;
  ModelCore model_;
  Verdicts verdicts_;
  Executable executable_;
  std::size_t first_backward_ = 0;
  bool can_go_back_ = false;
};

}  // namespace detail

/// One layer with its parameters, prepared for inputs of fixed shapes. The buffers are the caller's: dense,
/// channels last, in the backend's memory, and apart from each other. Both passes only enqueue their work.
template <Backend B, FloatElement T>
class Layer {
 public:
  /// Each shape has the batch first.
  template <LayerDescription L>
  Layer(B& device, L description, const std::vector<Shape>& inputs, const LayerOptions& options = {})
      : Layer(options, device, detail::LayerCore::one_node(std::move(description), inputs), inputs) {}

  [[nodiscard]] const Shape& output_shape() const { return core_.output_shape(); }

  void forward(const std::vector<const T*>& inputs, T* output) { core_.forward<T>(inputs, output); }
  void forward(const T* input, T* output) { core_.forward<T>({&input, 1}, output); }

  /// Writes the gradients of the inputs and the parameters. The last forward pass's buffers must be as it
  /// left them.
  void backward(const T* output_gradient, const std::vector<T*>& input_gradients) {
    core_.backward<T>(output_gradient, input_gradients);
  }
  void backward(const T* output_gradient, T* input_gradient) {
    core_.backward<T>(output_gradient, {&input_gradient, 1});
  }

  /// These three use PyTorch's names and layouts.
  void load(const NamedTensors& weights) { core_.state().load(weights); }
  [[nodiscard]] NamedTensors weights() const { return core_.state().weights(); }
  [[nodiscard]] NamedTensors gradients() const { return core_.state().gradients(); }

  /// As those of a Plan.
  [[nodiscard]] const std::optional<Check>& check() const { return core_.verdicts().check; }
  [[nodiscard]] const Warnings& warnings() const { return core_.verdicts().warnings; }

 private:
  Layer(const LayerOptions& options, B& device, const Network& network, const std::vector<Shape>& inputs)
      : core_(device, network, inputs[0][0], dtype_of<T>, options) {}

  detail::LayerCore core_;
};

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/models/layer_impl.hpp"
#endif
