#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/models/network.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API Node Network::input(Input input) {
  in_layer(input.name, [&] {
    require_new_name(input.name);
    if (input.name == "labels") detail::bad_input("that name is kept for the loss; choose another");
    for (const Index extent : input.shape) detail::require_positive("an extent", extent);
  });
  vertices_.push_back({.name = input.name, .shape = input.shape, .dtype = input.dtype});
  inputs_.push_back(std::move(input));
  return {vertices_.size() - 1};
}

FLOPWATCH_API std::vector<Parameter> Network::used_parameters() const {
  const std::optional<std::set<std::string>> in_inference = unused_names(Mode::inference);
  if (!in_inference || in_inference->empty()) return parameters_;
  const std::set<std::string> in_training = unused_names(Mode::training).value_or(*in_inference);
  std::vector<Parameter> used = parameters_;
  std::erase_if(used, [&](const Parameter& parameter) {
    return in_inference->contains(parameter.name) && in_training.contains(parameter.name);
  });
  return used;
}

FLOPWATCH_API Index Network::parameter_count() const {
  Index count = 0;
  for (const Parameter& parameter : used_parameters()) {
    if (parameter.role == Role::trained) count = detail::sum({count, element_count(parameter.shape)});
  }
  return count;
}

FLOPWATCH_API Value Network::lower(Lowering& lowering, const Values& inputs) const {
  if (vertices_.size() == inputs_.size()) detail::bad_input("the network has no layer");
  if (!vertices_.back().lower)
    detail::bad_input("the node added last is the output, and it is an input; add the inputs earlier");
  if (inputs.size() != inputs_.size())
    detail::bad_input("it takes ", inputs_.size(), " inputs, not ", inputs.size());
  Values values;
  auto input = inputs.begin();
  for (const Vertex& vertex : vertices_) {
    Values sources;
    for (const Node node : vertex.inputs) sources.push_back(values[node.index]);
    values.push_back(vertex.lower
                         ? in_layer(vertex.name, [&] { return lowering.call(vertex.name, vertex, sources); })
                         : *input++);
  }
  return values.back();
}

FLOPWATCH_API std::optional<std::set<std::string>> Network::unused_names(Mode mode) const {
  detail::Tape tape{.mode = mode};
  Value output;
  try {
    Values inputs;
    for (const Input& input : inputs_) {
      Shape batch = input.shape;
      batch.insert(batch.begin(), mode == Mode::training ? 2 : 1);  // Batch norm cannot train on one value.
      inputs.push_back(tape.add_value(batch, input.dtype.value_or(tape.dtype)));
    }
    Lowering lowering(tape);
    output = lower(lowering, inputs);
    if (mode == Mode::training)
      detail::lower_backward(tape, output, tape.add_value(output.shape, output.dtype));
  } catch (const Error&) {
    return std::nullopt;
  }
  const std::set<std::string> live = detail::live_layers(tape, output);
  std::set<std::string> unused;
  for (const detail::DeclaredParameter& declared : tape.parameters) {
    if (!live.contains(declared.layer)) unused.insert(declared.parameter.name);
  }
  return unused;
}

FLOPWATCH_API void Network::require_new_name(const std::string& name) const {
  if (std::ranges::count(vertices_, name, &Vertex::name) > 0)
    detail::bad_input("that name is taken; give each layer its own");
}

FLOPWATCH_API Node Network::add_vertex(Vertex vertex) {
  detail::Tape tape;
  in_layer(vertex.name, [&] {
    require_new_name(vertex.name);
    Values sources;
    for (const Node node : vertex.inputs) {
      Shape one_item = shape(node);
      one_item.insert(one_item.begin(), 1);
      sources.push_back(tape.add_value(one_item, vertices_[node.index].dtype.value_or(tape.dtype)));
    }
    const Value output = Lowering(tape).call(vertex.name, vertex, sources);
    if (output.shape.empty() || output.shape[0] != 1) {
      detail::bad_input("its output for one item is ", detail::format_shape(output.shape),
                        ", and must have the batch first");
    }
    vertex.shape.assign(output.shape.begin() + 1, output.shape.end());
    if (output.dtype != tape.dtype) vertex.dtype = output.dtype;
    for (const auto& [parameter, value, layer] : tape.parameters) {
      if (std::ranges::count(parameters_, parameter.name, &Parameter::name) > 0)
        detail::bad_input("the parameter ", detail::in_quotes(parameter.name), " is declared twice");
    }
  });
  for (const detail::DeclaredParameter& declared : tape.parameters) parameters_.push_back(declared.parameter);
  vertices_.push_back(std::move(vertex));
  return {vertices_.size() - 1};
}

}  // namespace flopwatch
