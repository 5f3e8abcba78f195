#pragma once

// A network as a program: for inference, for a training step, or alone on the caller's buffers.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/layers/backward.hpp"
#include "flopwatch/models/optimizer.hpp"
#include "flopwatch/models/state_layout.hpp"
#include "flopwatch/ops/accumulate.hpp"
#include "flopwatch/ops/loss_scale.hpp"
#include "flopwatch/ops/mean_absolute_error.hpp"
#include "flopwatch/ops/softmax_cross_entropy.hpp"

namespace flopwatch::detail {

struct Feed {
  std::string name;
  Value value;
  ValueRange values;
  InputFill fill = InputFill::random;
};

/// What a training step does for an epoch that it is part of.
struct EpochPart {
  double share = 0;  ///< Of the table's rows, which weighs its loss and its gradient. 0 outside an epoch.
  bool accumulates = false;  ///< It adds its gradient to a total, which an update then uses.
  bool updates = true;
};

struct Lowered {
  Program program{};
  std::vector<Feed> feeds{};  ///< The inputs, and last the labels if there is a loss.
  Value output{};
  std::optional<Value> loss{};
  std::optional<Value> gradient_total{};
  Value output_gradient{};  ///< This and the next are for a layer that runs alone.
  Values input_gradients{};
};

class NetworkLowerer {
 public:
  NetworkLowerer(const Network& network, DType dtype, Mode mode, Index batch)
      : network_(&network),
        layout_(network, dtype),
        tape_{.mode = mode, .dtype = float_type(dtype)},
        batch_(batch) {
    require_positive("the batch", batch);
  }

  /// With inputs and output in the arena. Training adds the loss, the backward pass and the update.
  Lowered step(const Optimizer& optimizer, const LossScaling& scaling = {}, const EpochPart& part = {}) && {
    lowered_.output = forward({.kept = true});
    tape_.program.slots[lowered_.output.slot].kept = true;
    if (tape_.mode == Mode::training) {
      if (layout_.trained_bytes() == 0)
        bad_input("the network has no parameter to train that its output depends on");
      backward(add_loss(part));
      add_update(optimizer, scaling, part);
    }
    return finish();
  }

  /// With inputs, output and their gradients in the caller's memory, and no loss or update.
  Lowered alone() && {
    lowered_.output = place(tape_, forward({.region = Region::caller}), Region::caller);
    if (tape_.mode == Mode::inference) return finish();
    lowered_.output_gradient =
        tape_.add_value(inner_output_.shape, inner_output_.dtype, {.region = Region::caller});
    backward(lowered_.output_gradient);
    for (const Feed& feed : lowered_.feeds) {
      const auto found = tape_.gradients.find(feed.value.slot);
      if (found == tape_.gradients.end()) bad_input("the layer gives no gradient for its ", feed.name);
      lowered_.input_gradients.push_back(place(tape_, found->second, Region::caller));
    }
    return finish();
  }

 private:
  Value forward(const Slot& input_slot) {
    Values inputs;
    for (const Input& input : network_->inputs()) {
      Shape shape = input.shape;
      shape.insert(shape.begin(), batch_);
      inputs.push_back(tape_.add_value(shape, input.dtype.value_or(tape_.dtype), input_slot));
      lowered_.feeds.push_back({input.name, inputs.back(), input.values, input.fill});
      if (input_slot.region == Region::caller && tape_.mode == Mode::training)
        tape_.differentiable.insert(inputs.back().slot);
    }
    Lowering lowering(tape_);
    inner_output_ = network_->lower(lowering, inputs);
    return inner_output_;
  }

  /// Gives the gradient of the network's output.
  Value add_loss(const EpochPart& part) {
    const Value& output = inner_output_;
    Shape label_shape = output.shape;
    Op op(MeanAbsoluteError{output.count()}, output.dtype);
    if (network_->options().loss == Loss::softmax_cross_entropy) {
      if (label_shape.size() < 2) bad_input("the output needs an axis of classes");
      label_shape.pop_back();
      op = Op(SoftmaxCrossEntropy{element_count(label_shape), output.shape.back()}, output.dtype);
    }
    const Operand& label = op.operands()[1];
    const Value labels = tape_.add_value(label_shape, label.dtype, {.kept = true});
    lowered_.feeds.push_back({"labels", labels, label.values});
    const Value scale = tape_.scalar(Scalar::loss_scale, layout_.dtype());
    tape_.layer = tape_.pass = "loss";
    const Values results = Lowering(tape_).emit(op, {output, labels, scale});
    lowered_.loss = results[0];
    tape_.program.slots[results[0].slot].kept = true;
    if (part.share > 0) {
      Lowering(tape_).emit(Accumulate{1, part.share, layout_.dtype()},
                           {results[0], tape_.scalar(Scalar::epoch_loss, layout_.dtype())});
    }
    return results[1];
  }

  void backward(const Value& gradient) {
    lower_backward(tape_, inner_output_, gradient);
    for (const auto& [parameter, value, layer] : tape_.parameters) {
      const auto found = tape_.gradients.find(value.slot);
      if (found != tape_.gradients.end())
        place(tape_, found->second, Region::gradients, layout_.offset(parameter));
    }
  }

  void add_update(const Optimizer& optimizer, const LossScaling& scaling, const EpochPart& part) {
    const DType type = layout_.dtype();
    const Index count = layout_.trained_bytes() / size_of(type);
    const bool scaled = is_scaled(scaling, tape_.dtype);
    const Op op = update_op(optimizer, count, type, scaled);
    std::map<std::string_view, Value> named{
        {"gradient", tape_.add_value({count}, type, {.region = Region::gradients})},
        {"parameters", tape_.add_value({count}, type, {.region = Region::parameters})},
        {"learning_rate", tape_.scalar(Scalar::learning_rate, type)},
        {"unscale", {}}};
    Index end = offset_of(Scalar::end);
    const auto keep = [&](const Operand& operand) {
      const Index offset = std::exchange(end, sum({end, round_up(stored_bytes(operand), tensor_alignment)}));
      return tape_.add_value(operand.shape, operand.dtype, {.region = Region::optimizer, .offset = offset});
    };
    for (const Operand& operand : op.operands()) {
      if (!named.contains(operand.name)) named[operand.name] = keep(operand);
    }
    tape_.layer = "optimizer";
    tape_.pass = "update";
    Lowering lowering(tape_);
    if (part.accumulates) {
      const Value total = lowered_.gradient_total.emplace(keep(op.operands().front()));
      lowering.emit(Accumulate{count, part.share, type}, {std::exchange(named["gradient"], total), total});
    }
    if (!part.updates) return;
    if (scaled) {
      // A dynamic scale may change next, while the gradients keep the one that they were made with.
      if (!scaling.fixed)
        place(tape_, tape_.scalar(Scalar::loss_scale, type), Region::optimizer,
              offset_of(Scalar::gradient_scale));
      named["unscale"] = lowering.emit(LossScale{count, scaling.fixed ? 0 : scale_growth_interval, type},
                                       {named["gradient"], tape_.scalar(Scalar::loss_scale, type),
                                        tape_.scalar(Scalar::clean_steps, DType::i64),
                                        tape_.scalar(Scalar::skipped_steps, DType::i64)})[0];
    }
    Values operands;
    for (const Operand& operand : op.operands()) operands.push_back(named[operand.name]);
    lowering.emit(op, operands);
  }

  /// Takes out the layers that the output does not depend on, and places the parameters.
  Lowered finish() {
    const std::set<std::string> live = live_layers(tape_, lowered_.output);
    std::erase_if(tape_.program.calls,
                  [&](const Call& call) { return call.pass == "forward" && !live.contains(call.layer); });
    for (const auto& [parameter, value, layer] : tape_.parameters) {
      Slot& slot = tape_.program.slots[value.slot];
      if (live.contains(layer) || layout_.holds(parameter)) {
        slot.offset = layout_.offset(parameter);
      } else {
        slot = {};
      }
    }
    lowered_.program = std::move(tape_.program);
    return std::move(lowered_);
  }

  const Network* network_;
  StateLayout layout_;
  Tape tape_;
  Index batch_;
  Value inner_output_;
  Lowered lowered_;
};

}  // namespace flopwatch::detail
