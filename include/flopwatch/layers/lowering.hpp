#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/layers/parameter.hpp"
#include "flopwatch/layers/program.hpp"
#include "flopwatch/ops/add.hpp"
#include "flopwatch/ops/dropout.hpp"

namespace flopwatch {

enum class Mode : std::uint8_t { inference, training };

/// A tensor while a network is being lowered. An activation's first axis is the batch.
struct Value {
  std::size_t slot = 0;
  Shape shape{};
  DType dtype = DType::f32;

  [[nodiscard]] Index count() const { return element_count(shape); }

  /// The same memory under another shape.
  [[nodiscard]] Value reshaped(Shape other) const {
    if (element_count(other) != count()) {
      detail::bad_input("a tensor of shape ", detail::format_shape(shape), " cannot be seen as ",
                        detail::format_shape(other));
    }
    return {slot, std::move(other), dtype};
  }
};

using Values = std::vector<Value>;

class Lowering;

/// A plain value whose `lower` turns its inputs into its output through a Lowering.
template <class L>
concept LayerDescription =
    std::copyable<L> && requires(const L& layer, Lowering& lowering, const Values& inputs) {
      { layer.lower(lowering, inputs) } -> std::same_as<Value>;
    };

namespace detail {

struct DeclaredParameter {
  Parameter parameter;  ///< Under its full name.
  Value value;
  std::string layer;  ///< That declared it.
};

/// All that a Lowering has recorded.
struct Tape {
  struct Entry {
    Value output;
    std::string layer;
    std::function<void(Lowering&, const Value&)> backward;
  };

  Mode mode = Mode::inference;
  DType dtype = DType::f32;
  Program program{};
  std::vector<DeclaredParameter> parameters{};
  std::vector<Entry> entries{};
  std::set<std::size_t> differentiable{};
  std::map<std::size_t, Value> gradients{};
  std::string layer{};
  std::string_view pass = "forward";
  std::optional<Value> random_counter{};

  Value add_value(Shape shape, DType type, Slot slot = {}) {
    slot.bytes = product({element_count(shape), size_of(type)});
    return {program.add_slot(slot), std::move(shape), type};
  }

  Value scalar(Scalar which, DType type) {
    return add_value({}, type, {.region = Region::optimizer, .offset = offset_of(which)});
  }
};

}  // namespace detail

/// What a layer description writes its ops to. Nothing runs here.
class Lowering {
 public:
  explicit Lowering(detail::Tape& tape) : tape_(&tape) {}

  [[nodiscard]] bool training() const { return tape_->mode == Mode::training; }

  /// The type of activations, which ops take if they leave theirs unset.
  [[nodiscard]] DType dtype() const { return tape_->dtype; }

  /// Declares a parameter of the current layer. Its type is the accumulator's.
  FLOPWATCH_API Value parameter(Parameter parameter);

  /// Adds a call of the op. `inputs` are the operands that it reads or updates, in order; it gives those it
  /// writes.
  template <OpDescription D>
  Values emit(const D& description, const Values& inputs) {
    return emit(Op(description, dtype()), inputs);
  }

  FLOPWATCH_API Values emit(const Op& op, const Values& inputs);

  /// `count` i32 keys, which are new in each training step and follow from the model's seed.
  FLOPWATCH_API Value random_keys(Index count);

  /// Lowers another layer as a part of this one. Its parameters get `name` and a dot in front.
  template <LayerDescription L>
  Value call(std::string_view name, const L& layer, const Values& inputs) {
    const std::string outer = std::exchange(tape_->layer, full_name(name));
    Value output = layer.lower(*this, inputs);
    tape_->layer = outer;
    return output;
  }

  /// In training, `backward(lowering, gradient)` is called later with the whole gradient of `output`. It
  /// emits the ops for the gradients of the inputs and parameters, and hands those to add_gradient.
  FLOPWATCH_API void on_backward(const Value& output, std::function<void(Lowering&, const Value&)> backward);

  /// False for whatever no trained parameter comes before, such as a network's input.
  [[nodiscard]] FLOPWATCH_API bool needs_gradient(const Value& value) const;

  /// Adds to the gradient of `value`, which may have several users.
  FLOPWATCH_API void add_gradient(const Value& value, const Value& gradient);

 private:
  static std::string describe(const Value& value) {
    return detail::concat(name_of(value.dtype), detail::format_shape(value.shape));
  }

  [[nodiscard]] std::string full_name(std::string_view name) const {
    return detail::concat(tape_->layer, tape_->layer.empty() || name.empty() ? "" : ".", name);
  }

  [[nodiscard]] bool is_constant(const Value& value) const {
    return tape_->program.slots.at(value.slot).constant;
  }

  FLOPWATCH_API void require_match(const Op& op, const Operand& operand, const Value& value) const;

  /// A call that gives one gradient and no other is named for it in the profile.
  FLOPWATCH_API void name_pass(const Value& value, const Value& gradient);

  detail::Tape* tape_;
};

namespace detail {

inline const Value& only_input(const Values& inputs) {
  if (inputs.size() != 1) bad_input("it takes one input, not ", inputs.size());
  return inputs.front();
}

inline const Value& only_image(const Values& inputs) {
  const Value& x = only_input(inputs);
  if (x.shape.size() != 4)
    bad_input("its input must be [batch, height, width, channels], not ", format_shape(x.shape));
  return x;
}

inline void require_sequence(const Value& x) {
  if (x.shape.size() != 3) bad_input("its input must be [batch, length, width], not ", format_shape(x.shape));
}

}  // namespace detail

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/layers/lowering_impl.hpp"
#endif
