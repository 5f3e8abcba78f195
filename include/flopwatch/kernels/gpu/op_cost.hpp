#pragma once

// What an op of a model's size costs on a GPU, counted without one. This file is plain C++.

#include "flopwatch/kernels/gpu/library/library.hpp"
#include "flopwatch/ops/catalog.hpp"

namespace flopwatch::detail::gpu {

struct Cost {
  Index launches = 0;
  Index bytes = 0;  ///< Read and written by all of the launches, with no help from a cache.

  void add(const Cost& more) { *this = {launches + more.launches, sum({bytes, more.bytes})}; }
};

/// A library's product counts as one launch, which takes in a bias, a residual and the activations that
/// libraries fuse. Only a convolution takes in their derivatives.
inline Cost product_cost(const Op& op) {
  Cost cost{1, op.bytes()};
  const auto add_copy = [&](const Operand& operand) {
    cost.add({1, product({2, stored_elements(operand), size_of(op.dtype())})});
  };
  const Operand& second = op.operands()[1];
  const Operand& output = op.operands().back();
  if (second.dtype != op.dtype() && !second.constant) add_copy(second);
  const Epilogue& epilogue = *epilogue_of(op);
  const auto* const conv = op.as<Conv>();
  // cuBLASLt, which also takes a convolution of one pixel, writes f32. cuDNN does not.
  const bool widens =
      conv != nullptr && output.dtype != op.dtype() && (conv->kernel != Size2{1} || conv->stride != Size2{1});
  const auto is_left = [&](Activation activation, bool may_fuse) {
    return activation != Activation::none && !(may_fuse && library_fuses(activation, output.dtype));
  };
  if (widens || is_left(epilogue.activation, true) || is_left(epilogue.derivative, conv != nullptr))
    add_copy(output);
  if (epilogue.bias && op.dtype() != DType::f32 && output.dtype == op.dtype()) add_copy(op.operands()[2]);
  return cost;
}

inline Cost cost_of(const Op& op) {
  if (is_product(op)) return product_cost(op);
  const auto with_inputs_again = [&](Index launches, Index inputs) {
    return Cost{launches, sum({op.bytes(), product({inputs, stored_bytes(op.operands()[0])})})};
  };
  // Sums of slices, their totals, and a pass that uses them.
  if (const auto* const norm = op.as<BatchNorm>(); norm != nullptr && norm->training)
    return with_inputs_again(3, 1);
  if (op.as<BatchNormBackward>() != nullptr) return with_inputs_again(3, 2);
  // It stores which tap won each window, and reads that back.
  if (const auto* const pool = op.as<Pool>(); pool != nullptr && pool->backward && pool->mode == Pooling::max)
    return {2, sum({op.bytes(), product({2, stored_bytes(op.operands()[op.position("dy").value_or(0)])})})};
  // Many rows go through a float copy of the weights.
  if (const auto* const int4 = op.as<Int4Matmul>();
      int4 != nullptr && int4->m > (op.dtype() == DType::f32 ? 32 : 128))
    return {2, sum({op.bytes(), product({2, int4->n, int4->k, size_of(op.dtype())})})};
  if (const auto* const parts = op.as<Concat>()) return {std::ssize(parts->widths), op.bytes()};
  if (const auto* const table = op.as<Embedding>()) return {table->backward ? 3 : 1, op.bytes()};
  if (const auto* const norm = op.as<LayerNormBackward>()) return {norm->parameters ? 2 : 1, op.bytes()};
  if (const auto* const pick = op.as<PickToken>()) return {pick->vocabulary > 4096 ? 2 : 1, op.bytes()};
  const bool totals = op.as<BiasGradient>() != nullptr || op.as<SoftmaxCrossEntropy>() != nullptr ||
                      op.as<MeanAbsoluteError>() != nullptr || op.as<LossScale>() != nullptr;
  return {totals ? 2 : 1, op.bytes()};
}

}  // namespace flopwatch::detail::gpu
