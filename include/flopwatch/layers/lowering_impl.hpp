#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "flopwatch/layers/lowering.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

FLOPWATCH_API Value Lowering::parameter(Parameter parameter) {
  parameter.name = full_name(parameter.name);
  const auto same_name = [&](const detail::DeclaredParameter& other) {
    return other.parameter.name == parameter.name;
  };
  if (std::ranges::any_of(tape_->parameters, same_name)) {
    detail::bad_input("the parameter ", detail::in_quotes(parameter.name), " is declared twice");
  }
  for (const Index extent : parameter.shape)
    detail::require_positive("an extent of the parameter " + detail::in_quotes(parameter.name), extent);
  if (parameter.shape.size() < 2 && (parameter.channels_last || parameter.flat_in_files)) {
    detail::bad_input("the parameter ", detail::in_quotes(parameter.name),
                      " needs two axes to have another layout in files");
  }
  const bool trained = parameter.role == Role::trained;
  const Value value = tape_->add_value(
      parameter.shape, accumulator_of(dtype()),
      {.region = trained ? detail::Region::parameters : detail::Region::statistics, .constant = !training()});
  if (trained && training()) tape_->differentiable.insert(value.slot);
  tape_->parameters.push_back({std::move(parameter), value, tape_->layer});
  return value;
}

FLOPWATCH_API Values Lowering::emit(const Op& op, const Values& inputs) {
  const Operands& operands = op.operands();
  const auto expected = std::ssize(operands) - std::ranges::count(operands, Access::write, &Operand::access);
  if (std::ssize(inputs) != expected)
    detail::bad_input(op.text(), " takes ", expected, " inputs, not ", inputs.size());
  const bool constant = std::ranges::all_of(inputs, [&](const Value& input) { return is_constant(input); });
  const bool differentiable =
      std::ranges::any_of(inputs, [&](const Value& input) { return needs_gradient(input); });
  detail::Call call{.op = op, .layer = tape_->layer, .pass = tape_->pass};
  Values outputs;
  auto input = inputs.begin();
  for (const Operand& operand : operands) {
    if (operand.access != Access::write) {
      require_match(op, operand, *input);
      call.slots.push_back((input++)->slot);
      continue;
    }
    if (operand.pitch != 0)
      detail::bad_input(op.text(), ": a layer's tensors are dense, and ", operand.name, " is not");
    outputs.push_back(tape_->add_value(operand.shape, operand.dtype, {.constant = constant && !training()}));
    call.slots.push_back(outputs.back().slot);
    if (differentiable) tape_->differentiable.insert(outputs.back().slot);
  }
  tape_->program.calls.push_back(std::move(call));
  return outputs;
}

FLOPWATCH_API Value Lowering::random_keys(Index count) {
  if (!training()) detail::bad_input("there are random keys only in training");
  if (!tape_->random_counter)
    tape_->random_counter = tape_->scalar(detail::Scalar::random_counter, DType::i64);
  return emit(DrawKeys{count}, {*tape_->random_counter})[0];
}

FLOPWATCH_API void Lowering::on_backward(const Value& output,
                                         std::function<void(Lowering&, const Value&)> backward) {
  if (needs_gradient(output)) tape_->entries.push_back({output, tape_->layer, std::move(backward)});
}

FLOPWATCH_API bool Lowering::needs_gradient(const Value& value) const {
  return tape_->differentiable.contains(value.slot);
}

FLOPWATCH_API void Lowering::add_gradient(const Value& value, const Value& gradient) {
  if (!needs_gradient(value)) return;
  if (gradient.count() != value.count() || gradient.dtype != value.dtype) {
    detail::bad_input("the gradient of ", describe(value), " cannot be ", describe(gradient));
  }
  name_pass(value, gradient);
  const auto [found, first] = tape_->gradients.try_emplace(value.slot, gradient);
  if (!first)
    found->second = emit(Add{.count = value.count(), .dtype = value.dtype}, {gradient, found->second})[0];
}

FLOPWATCH_API void Lowering::require_match(const Op& op, const Operand& operand, const Value& value) const {
  if (value.dtype != operand.dtype || value.count() != stored_elements(operand)) {
    detail::bad_input(op.text(), ": ", operand.name, " must be ", describe({0, operand.shape, operand.dtype}),
                      ", not ", describe(value));
  }
  if (operand.constant && !is_constant(value)) {
    detail::bad_input(op.text(), ": ", operand.name,
                      " is marked constant, which only parameters in inference are");
  }
  const bool is_state = tape_->program.slots.at(value.slot).region < detail::Region::arena;
  if (operand.access == Access::update && (!is_state || is_constant(value))) {
    detail::bad_input(op.text(), ": ", operand.name,
                      " is updated in place, which only a parameter in training may be");
  }
}

FLOPWATCH_API void Lowering::name_pass(const Value& value, const Value& gradient) {
  if (tape_->program.calls.empty()) return;
  detail::Call& last = tape_->program.calls.back();
  const bool alone = std::ranges::count(last.op.operands(), Access::write, &Operand::access) == 1;
  if (last.pass != "backward" || !alone || last.slots.back() != gradient.slot) return;
  last.pass = tape_->program.slots[value.slot].region == detail::Region::parameters ? "backward-weights"
                                                                                    : "backward-data";
}

}  // namespace flopwatch
